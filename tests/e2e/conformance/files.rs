//! The shapes that a configuration's files can take.

use tfrelay_tests::{Core, Project};

use super::steps::{APPLY, DESTROY, PLAN, Steps};

pub fn modules_overrides_and_json(core: Core) {
    let root = r#"
provider "sdk" { region = "north" }
provider "sdk" {
  alias  = "other"
  region = "replaced"
}
module "outer" {
  source = "./my modules/outér"
  count  = 2
  name   = "n${count.index}"
}
output "region" { value = module.outer[1].region }
"#;
    let overrides = r#"{
  "provider": {"sdk": {"alias": "other", "region": "south"}},
  "module": {"outer": {"providers": {"sdk": "sdk.other"}}}
}"#;
    let outer = r#"
terraform {
  required_providers {
    sdk = { source = "hashicorp/sdk", version = "< 1" }
  }
}
variable "name" {}
module "inner" {
  source = "../inner"
  name   = var.name
}
output "region" { value = module.inner.region }
"#;
    let inner = r#"{
  "//": "JSON may repeat a key, and put any level in an array",
  "terraform": {"required_providers": {"renamed": {"source": "hashicorp/sdk"}}},
  "variable": {"name": {}},
  "resource": {"sdk_thing": {"x": {"provider": "renamed", "name": "${var.name}"}}},
  "resource": [{"framework_set": [{"y": {"item": [{"key": "${sdk_thing.x.id}"}]}}]}],
  "output": {"region": {"value": "${sdk_thing.x.region}"}}
}"#;
    let project = Project::new(core);
    project.write("main.tf", format!("\u{feff}{}", root.replace('\n', "\r\n")));
    project
        .write("override.tf.json", overrides)
        .write(".draft.tf", "{");
    project.write("my modules/outér/main.tf", outer);
    project.write("my modules/outér/a_override.tf", requiring("~> 1.0"));
    project.write("my modules/inner/main.tf.json", inner).init();
    project
        .trimmed("plan -no-color -out=saved")
        .says("4 to add");
    project.trimmed("apply -no-color saved").success();
    assert_eq!(project.output("region"), "south");
    project.trimmed(DESTROY).says("4 destroyed");
}

fn requiring(constraint: &str) -> String {
    format!(
        "terraform {{\n required_providers {{\n sdk = {{ version = \"{constraint}\" }}\n }}\n}}\n"
    )
}

/// Each core is installed under the other's name.
pub fn dialects(core: Core) {
    let project = Project::with(core, "resource \"sdk_thing\" \"x\" { name = \"x\" }\n");
    project.write("main.tofu", "resource \"sdk_set\" \"x\" {}\n");
    let (alias, expected) = match core.name() {
        "tofu" => ("terraform", "sdk_set.x"),
        _ => ("tofu", "sdk_thing.x"),
    };
    let direct = project.trimmed("plan -no-color");
    std::os::unix::fs::symlink(core.path(), project.path(alias)).unwrap();
    let profile = project.profile_path();
    let profile = profile.to_str().unwrap();
    let program = format!("./{alias}");
    let relayed = project.tfrelay(&[
        "--profile",
        profile,
        "run",
        "--",
        &program,
        "plan",
        "-no-color",
    ]);
    assert_eq!(relayed.says(expected).stdout, direct.stdout);
    assert!(project.profile().was_trimmed());
}

/// Core is the judge of each constraint: tfrelay relays exactly those that core accepts.
pub fn constraints(core: Core) {
    let main = "resource \"sdk_thing\" \"x\" { name = \"x\" }\nmodule \"child\" { source = \"./child\" }\n";
    let project = Project::new(core);
    project
        .write("main.tf", main)
        .write("child/main.tf", requiring("1.0.0"))
        .init();
    for met in [
        "1",
        "~> 1",
        ">=1.0, != 1.0.1",
        "> 1.0.0-beta",
        "<= 1.0.0+build",
    ] {
        project
            .write("child/main.tf", requiring(met))
            .trimmed(PLAN)
            .says("1 to add");
    }
    for unmet in [
        "2",
        "~> 0.9",
        "!= 1",
        "1.0.0+build",
        "1.0.0-beta",
        "v1.0.0",
        ">=  1",
    ] {
        project
            .write("child/main.tf", requiring(unmet))
            .unrelayed(PLAN, "constraint")
            .failure();
        assert_eq!(project.journal().starts(), 0, "{unmet}");
    }
}

pub fn nested_core(core: Core) {
    let name = core.name();
    let main = format!(
        r#"
resource "sdk_thing" "outer" {{
  name = "outer"
  provisioner "local-exec" {{
    working_dir = "nested"
    command     = "{name} init >/dev/null && {name} apply -auto-approve >/dev/null"
  }}
}}
"#
    );
    let nested =
        "data \"sdk_echo\" \"here\" {}\noutput \"directory\" { value = data.sdk_echo.here.cwd }\n";
    let project = Project::with(core, &main);
    project.write("nested/main.tf", nested);
    project.trimmed("plan -out=saved").success();
    // The provisioner is now in the saved plan alone.
    project.write("main.tf", "provider \"sdk\" {}\n");
    let apply = |arguments: &str| project.unrelayed(arguments, "local-exec");
    apply("apply -no-color saved").says("1 added");
    assert!(
        project
            .read("nested/terraform.tfstate")
            .contains("/work/nested\"")
    );
    project.write("main.tf", &main);
    apply(&format!("{APPLY} -replace=sdk_thing.outer")).says("1 added");
}
