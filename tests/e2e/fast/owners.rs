//! An object is read through the configuration that owns it, and no other. The same names exist in
//! every region, with different values.

use std::fs;

use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN, compare, served};

const REGIONS: [&str; 3] = ["home", "east", "west"];

/// A chain of three things, from the first on which the others wait.
fn things(label: &str, inside: &str) -> String {
    let thing = |n: usize| {
        let after = n
            .checked_sub(1)
            .map(|n| format!("sdk_thing.{label}{n}"))
            .unwrap_or_default();
        format!(
            "resource \"sdk_thing\" \"{label}{n}\" {{\n name = \"{label}{n}\"\n depends_on = [{after}]\n {inside}\n}}\n"
        )
    };
    (0..3).map(thing).collect()
}

fn regional(core: Core, configuration: &str) -> Project {
    let mut project = Project::new(core);
    let required =
        "terraform {\n required_providers {\n sdk = { source = \"hashicorp/sdk\" }\n }\n}\n";
    project.write("inner/main.tf", format!("{required}{}", things("m", "")));
    project.write(
        "outer/main.tf",
        format!("{required}module \"inner\" {{ source = \"../inner\" }}"),
    );
    project
        .env("FIXTURE_REGIONAL", "1")
        .write("main.tf", configuration)
        .init();
    project.direct(APPLY).success();
    for region in REGIONS {
        for name in ["a", "b", "m"]
            .iter()
            .flat_map(|label| (0..3).map(move |n| format!("{label}{n}")))
        {
            project.write(
                project.thing(&format!("{region}/{name}")),
                format!("{name} in {region}"),
            );
        }
    }
    project.env("FIXTURE_RULES", "ReadResource:sleep=150ms");
    project
}

const ALIASES: &str = r#"
provider "sdk" { region = "home" }
provider "sdk" {
  alias  = "east"
  region = "east"
}
provider "sdk" {
  alias  = "west"
  region = "west"
}
module "inherits" { source = "./outer" }
module "passed" {
  source    = "./outer"
  providers = { sdk = sdk.east }
}
"#;

#[test]
#[ignore = "long: many runs of core"]
fn aliases_in_the_root_and_passed_into_modules() {
    for core in Core::current() {
        let configuration = [
            ALIASES,
            &things("a", "provider = sdk.west"),
            &things("b", "provider = sdk.east"),
        ];
        let project = regional(core, &configuration.concat());
        // Core makes four of them, one for each chain.
        let run = compare(project.overlap("ReadResource", 8), PLAN);
        run.relayed
            .says("m2 in east")
            .says("m2 in home")
            .says("a2 in west");
        assert!(served(&run.profile) >= 4, "{core:?}");

        // The first thing of a chain changes hands, so that its read is a connection's first.
        let changed =
            project
                .read("main.tf")
                .replacen("provider = sdk.west", "provider = sdk.east", 1);
        project.write(
            "main.tf",
            changed.replace("sdk = sdk.east", "sdk = sdk.west"),
        );
        let run = compare(&project, PLAN);
        run.relayed
            .says("a0 in east")
            .says("a1 in west")
            .says("m2 in west");
        project
            .tfrelay("report")
            .says("the provider argument has changed");
    }
}

#[test]
fn equal_objects_of_two_aliases_identify_neither() {
    let configuration = [
        ALIASES,
        &things("a", "provider = sdk.west"),
        &things("b", "provider = sdk.east"),
    ];
    let project = regional(Core::Terraform, &configuration.concat());
    // Now the state doesn't tell the modules' things apart, and the first reads are of those.
    let state = project
        .read("terraform.tfstate")
        .replace("\"region\": \"home\"", "\"region\": \"east\"");
    let main = project.read("main.tf").replace(
        "\"b0\"\n depends_on = []",
        "\"b0\"\n depends_on = [module.passed]",
    );
    project
        .write("terraform.tfstate", state)
        .write("main.tf", main);
    compare(&project, PLAN).relayed.says("b2 in east");
}

#[test]
#[ignore = "long: many runs of core"]
fn instances_of_a_provider_with_for_each() {
    let keyed = |key: &str| {
        let inside = format!("for_each = toset(local.regions)\n provider = sdk.by_region[{key}]");
        format!(
            r#"
locals {{
  regions = ["east", "west"]
  other   = {{ east = "west", west = "east" }}
}}
provider "sdk" {{
  alias    = "by_region"
  for_each = toset(["home", "east", "west"])
  region   = each.key
}}
module "keyed" {{
  source    = "./outer"
  for_each  = toset(local.regions)
  providers = {{ sdk = sdk.by_region[{key}] }}
}}
{}{}"#,
            things("a", &inside),
            things("b", "provider = sdk.by_region[\"home\"]")
        )
    };
    let project = regional(Core::Tofu, &keyed("each.key"));
    let run = compare(
        project.overlap("ReadResource", 15),
        &format!("{PLAN} -parallelism=20"),
    );
    run.relayed
        .says("a2 in east")
        .says("m2 in west")
        .says("b2 in home");
    let own = run.profile.records("own_call");
    let connections =
        std::collections::BTreeSet::from_iter(own.iter().map(|call| call["connection"].as_u64()));
    assert_eq!(connections.len(), 3);

    project.write("main.tf", keyed("local.other[each.key]"));
    fs::remove_file(project.thing("east/a1")).unwrap();
    assert!(served(&compare(&project, PLAN).profile) <= 2);
}

/// `compare` would notice a read that went to another region's process.
#[test]
fn a_key_that_has_moved_or_is_written_in_json_misleads_no_connection() {
    let provider =
        |repeated: &str| format!("provider \"sdk\" {{\n alias = \"by\"\n {repeated}\n}}\n");
    let repeated = provider("for_each = toset([\"east\", \"west\"])\n region = each.key");
    let keyed = |key: &str| {
        format!(
            r#"{repeated}
resource "sdk_thing" "first" {{
  for_each = toset(["{key}"])
  provider = sdk.by[each.key]
  name     = "a0"
}}
resource "sdk_thing" "later" {{
  provider   = sdk.by["east"]
  name       = "a1"
  depends_on = [sdk_thing.first]
}}
"#
        )
    };
    let project = regional(Core::Tofu, &keyed("east"));
    let moved = "moved {\n from = sdk_thing.first[\"east\"]\n to = sdk_thing.first[\"west\"]\n}\n";
    project.write("main.tf", keyed("west") + moved);
    compare(&project, PLAN).relayed.says("moved from");

    let in_json = |reference: &str| {
        let thing = serde_json::json!({"for_each": {"east": 0, "west": 1}, "provider": reference, "name": "a${each.value}"});
        serde_json::json!({"resource": {"sdk_thing": {"x": thing}}}).to_string()
    };
    let project = regional(Core::Tofu, &provider("region = \"east\""));
    for name in ["east/a0", "east/a1"] {
        fs::remove_file(project.thing(name)).unwrap();
    }
    project
        .write("x.tf.json", in_json("sdk.by"))
        .direct(super::APPLY)
        .success();
    project
        .write("main.tf", &repeated)
        .write("x.tf.json", in_json("sdk.by[each.key]"));
    assert!(
        super::outcomes(&compare(&project, "plan -no-color -parallelism=1").profile).is_empty()
    );
}
