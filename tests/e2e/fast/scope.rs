//! Nothing is read ahead that core wouldn't read.

use serde_json::json;
use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN, chain, compare, deployed, served};

const COUNTED: &str = r#"
resource "sdk_thing" "counted" {
  count      = 3
  name       = "counted-${count.index}"
  depends_on = [sdk_thing.t1]
}
"#;

#[test]
#[ignore = "long: many runs of core"]
fn flags_that_narrow_the_refresh() {
    for core in Core::current() {
        let project = deployed(core, &(chain(4) + COUNTED));
        let targeted = compare(
            project.overlap("ReadResource/sdk_thing", 2),
            "plan -no-color -target=sdk_thing.counted[1] -target=sdk_thing.t2",
        );
        assert!((1..=2).contains(&served(&targeted.profile)), "{core:?}");
        assert_eq!(
            compare(&project, "plan -no-color -refresh=false")
                .journal
                .count("ReadResource"),
            0
        );
        if core == Core::Tofu {
            compare(&project, "plan -no-color -exclude=sdk_thing.t2")
                .relayed
                .success();
            project
                .tfrelay("report")
                .says("-exclude decides what is refreshed");
        }
        project
            .write(project.thing("sdk-3-"), "drifted")
            .direct(PLAN)
            .success();
        assert_eq!(
            compare(&project, "apply -no-color saved")
                .journal
                .count("ReadResource"),
            0
        );
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn moved_removed_imported_tainted_and_deposed_objects() {
    let thing = |label: &str, inside: &str| {
        format!(
            "resource \"sdk_thing\" \"{label}\" {{\n name = \"{label}\"\n depends_on = [sdk_thing.t1]\n {inside}\n}}\n"
        )
    };
    let east = "provider \"sdk\" {\n alias = \"east\"\n region = \"east\"\n}\n";
    for core in Core::current() {
        let before = ["forgotten", "orphan", "tainted", "deposed"].map(|label| thing(label, ""));
        let project = deployed(core, &[&chain(3), COUNTED, east, &before.concat()].concat());
        project.direct("taint sdk_thing.tainted").success();
        let mut state = project.state();
        let resources = state["resources"].as_array_mut().unwrap();
        let deposed = resources
            .iter_mut()
            .find(|resource| resource["name"] == "deposed")
            .unwrap();
        let mut old = deposed["instances"][0].clone();
        (old["deposed"], old["attributes"]["id"]) = (json!("00000001"), json!("older"));
        deposed["instances"].as_array_mut().unwrap().push(old);
        project.write("terraform.tfstate", state.to_string());
        project
            .write(project.thing("older"), "")
            .write(project.thing("imported"), "");

        // One instance moves to a block of another alias, while its old block stays.
        let moves = r#"
moved {
  from = sdk_thing.counted[2]
  to   = sdk_thing.arrived
}
removed {
  from = sdk_thing.forgotten
  lifecycle { destroy = false }
}
import {
  to = sdk_thing.imported
  id = "imported"
}
"#;
        let blocks = [
            thing("arrived", "provider = sdk.east"),
            thing("imported", ""),
            before[2..].concat(),
        ];
        let counted = COUNTED.replace("= 3", "= 2");
        project.write(
            "main.tf",
            [&chain(3), &counted, east, moves, &blocks.concat()].concat(),
        );
        let run = compare(project.overlap("ReadResource/framework_thing", 2), PLAN);
        run.relayed
            .success()
            .says("1 to import")
            .says("deposed object")
            .says("is tainted");
        assert!(served(&run.profile) > 0);
    }
}

#[test]
fn objects_with_an_attribute_that_the_provider_has_dropped() {
    for core in Core::current() {
        let mut project = deployed(core, &chain(3));
        let mut state = project.state();
        for resource in state["resources"].as_array_mut().unwrap() {
            resource["instances"][0]["attributes"]["dropped"] = json!("old");
        }
        project.write("terraform.tfstate", state.to_string());
        project.env("FIXTURE_RULES", super::ways::GATED);
        project
            .relayed_with("--fast", PLAN)
            .success()
            .says("No changes");
        assert_eq!(served(&project.profile()), 4, "{core:?}");
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn an_encrypted_state_means_a_normal_run_and_the_report_says_why() {
    let encryption = r#"
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase for the test"
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
  }
}
"#;
    let project = Project::with(Core::Tofu, &(chain(2) + encryption));
    project.direct(APPLY).success();
    assert_eq!(
        compare(&project, "plan -no-color")
            .profile
            .records("own_call")
            .len(),
        0
    );
    project
        .tfrelay("report")
        .says("Nothing was read ahead: the state or the plan is encrypted");
    project
        .tfrelay("doctor tofu")
        .says("can't be read ahead: the state or the plan is encrypted");
}
