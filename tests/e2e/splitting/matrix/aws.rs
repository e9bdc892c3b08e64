//! The real AWS provider, which speaks protocol 5, against moto.

use serde_json::Value;
use tfrelay_tests::{Core, Project, Server, Zone, normalize_json};

use crate::splitting::{PLAN, plans, upgrades, validations};

/// Three zones go through the same changes: all direct, planned in pieces and applied direct, and
/// all with `--fast`.
#[test]
#[ignore = "run by scripts/test --matrix"]
fn route_53_records_end_in_a_direct_runs_state() {
    let moto = Server::moto();
    let ways = [(false, false), (true, false), (true, true)];
    let steps = ["range(90)", "concat(range(1, 90), [100])"];
    let [direct, others @ ..] = ways.map(|(plans_fast, applies_fast)| {
        let zone = Zone::create(&moto);
        let project = Project::on_moto(Core::Terraform, &moto, "");
        let run = |is_fast, arguments: &str| match is_fast {
            true => project.relayed_with("--fast", arguments),
            false => project.direct(arguments),
        };
        let comparable = |json: &str| -> Value {
            normalize_json(serde_json::from_str(&json.replace(&zone.id, "ZONE")).unwrap())
        };
        let mut seen = Vec::new();
        for (step, numbers) in [steps[0], steps[1], steps[1]].into_iter().enumerate() {
            project.write("main.tf", zone.configuration(numbers));
            run(plans_fast, PLAN)
                .success()
                .says(["1 to add", "1 to change", "No changes"][step]);
            if plans_fast {
                assert_eq!(plans(&project.profile()), ["joined"]);
                assert_eq!(upgrades(&project.profile()), &["joined"][..step.min(1)]);
            }
            seen.push(comparable(
                &project.relayed("show -json saved").success().stdout,
            ));
            if step < 2 {
                run(applies_fast, "apply saved").success();
                seen.push(comparable(&project.read("terraform.tfstate")));
            }
        }
        seen
    });
    others.iter().for_each(|other| assert!(*other == direct));
}

#[test]
#[ignore = "run by scripts/test --matrix"]
fn other_framework_resources_are_planned_as_they_are_direct() {
    let main = r#"
resource "aws_cloudfrontkeyvaluestore_keys_exclusive" "blocks" {
  key_value_store_arn = "arn:aws:cloudfront::123456789012:key-value-store/example"
  dynamic "resource_key_value_pair" {
    for_each = range(150)
    content {
      key   = "key${resource_key_value_pair.value}"
      value = "value"
    }
  }
}
resource "aws_auditmanager_control" "computed_in_elements" {
  name = "control"
  tags = { team = "a" }
  dynamic "control_mapping_sources" {
    for_each = range(100)
    content {
      source_name          = "source${control_mapping_sources.value}"
      source_set_up_option = "Procedural_Controls_Mapping"
      source_type          = "MANUAL"
    }
  }
}
resource "aws_route53_cidr_location" "strings" {
  cidr_collection_id = "collection"
  name               = "location"
  cidr_blocks        = [for n in range(400) : cidrsubnet("10.0.0.0/8", 16, n)]
}
"#;
    let moto = Server::moto();
    let planned = Project::on_moto(Core::Tofu, &moto, main).compare_with("--fast", PLAN);
    planned.relayed.says("3 to add");
    assert_eq!(plans(&planned.profile), ["joined"; 3]);
    assert_eq!(validations(&planned.profile), ["joined"; 6]);
}
