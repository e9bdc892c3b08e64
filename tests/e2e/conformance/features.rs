//! What only newer cores, or only one of them, can do.

use std::fs;

use tfrelay_tests::{Core, HttpBackend, Project};

use super::life_cycle::{SETS, THINGS};
use super::steps::{APPLY, DESTROY, PLAN, Steps};

const REQUIRED: &str = r#"
terraform {
  required_providers {
    framework = { source = "hashicorp/framework" }
  }
}
"#;

pub fn functions(core: Core) {
    let output = "output \"loud\" { value = provider::framework::upper(\"quiet\") }\n";
    let project = Project::with(core, &format!("{REQUIRED}{output}"));
    project.trimmed("validate").success();
    project.trimmed(PLAN).says("QUIET");
    let thing = r#"
resource "framework_thing" "x" { name = provider::framework::upper("x") }
output "late" { value = provider::framework::upper("${framework_thing.x.id}y") }
"#;
    project.write("thing.tf", thing).trimmed(APPLY).success();
    assert_eq!(project.output("late"), "XY");
}

pub fn ephemeral_and_write_only(core: Core) {
    let main = r#"
ephemeral "framework_secret" "key" { input = "sesame" }
provider "sdk" { token = ephemeral.framework_secret.key.value }
resource "sdk_thing" "a" { name = "a" }
resource "framework_thing" "b" {
  name      = "b"
  secret_wo = ephemeral.framework_secret.key.value
}
"#;
    let project = Project::with(core, main);
    project
        .trimmed("plan -no-color -out=saved")
        .says("write-only attribute");
    project.trimmed("apply -no-color saved").says("2 added");
    let journal = project.journal();
    assert_eq!(journal.count("OpenEphemeralResource"), 1);
    assert_eq!(journal.count("CloseEphemeralResource"), 1);
    assert!(!project.read("terraform.tfstate").contains("opened-sesame"));
    project.trimmed(DESTROY).says("2 destroyed");
}

pub fn actions_and_queries(core: Core) {
    let main = r#"
action "framework_announce" "news" {
  config { steps = 3 }
}
resource "framework_thing" "a" {
  name = "a"
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.framework_announce.news]
    }
  }
}
"#;
    let project = Project::with(core, &format!("{REQUIRED}{main}"));
    for arguments in [
        APPLY,
        &format!("{APPLY} -invoke=action.framework_announce.news"),
    ] {
        project.trimmed(arguments).success();
        assert_eq!(project.journal().count("InvokeAction"), 1);
    }

    fs::write(project.thing("stray"), "found").unwrap();
    let query = "list \"framework_thing\" \"all\" { provider = framework }\n";
    project
        .write("main.tf", REQUIRED)
        .write("all.tfquery.hcl", query);
    project.trimmed("validate -query").success();
    project
        .whole("query -no-color -generate-config-out=found.tf", "query")
        .says("stray");
}

pub fn provider_for_each(core: Core) {
    let main = r#"
locals { regions = toset(["north", "south", "east"]) }
provider "sdk" {
  alias    = "each"
  for_each = setunion(local.regions, ["spare"])
  region   = each.key
}
resource "sdk_thing" "x" {
  for_each = local.regions
  provider = sdk.each[each.key]
  name     = each.key
}
output "misplaced" { value = length([for key, thing in sdk_thing.x : key if thing.region != key]) }
"#;
    let project = Project::with(core, main);
    project.trimmed(APPLY).says("3 added");
    assert_eq!(project.output("misplaced"), 0);
    project.trimmed(DESTROY).says("3 destroyed");
}

pub fn encryption(core: Core) {
    let encryption = r#"
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase for this test"
      iterations = 200000
    }
    method "aes_gcm" "seal" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.seal }
    plan { method = method.aes_gcm.seal }
  }
}
"#;
    for remote in [false, true] {
        let project = Project::new(core);
        let _backend = remote.then(|| HttpBackend::start(&project));
        project
            .write("main.tf", format!("{encryption}{THINGS}"))
            .write("sets.tf", SETS);
        project.init().direct(APPLY).success();
        project.write("sets.tf", "");
        project
            .whole("plan -no-color -out=saved", "encrypted")
            .says("2 to destroy");
        if !remote {
            project
                .whole("show -json saved", "couldn't be read")
                .says("sdk_set.y");
            project
                .unrelayed("apply -no-color saved", "encrypted")
                .says("2 destroyed");
        }
    }
}
