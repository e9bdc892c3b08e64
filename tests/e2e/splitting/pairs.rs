//! No part of `--fast` hides from another what that one has to see.

use std::fs;

use tfrelay_tests::Core;

use super::{PLAN, Rules, SIZE};

const PARTS: [&str; 5] = [
    "--read-ahead",
    "--merge-reads=*",
    "--split-sets=*",
    "--relay-provisioners",
    "--trust-cache=*",
];
const APPLY: &str = "apply -no-color -auto-approve";

/// The thing comes first, so the large resource is upgraded and read ahead while core reads that.
const OTHERS: &str = r#"
resource "framework_thing" "first" { name = "first" }
data "framework_echo" "equal" {
  count = 2
  input = framework_thing.first.name
}
"#;
const PROVISIONED: &str = r#"
resource "framework_thing" "script" {
  name = "script"
  provisioner "local-exec" { command = "true" }
}
"#;

#[test]
fn every_pair_refuses_an_invalid_successor_and_applies_a_valid_one() {
    let rules = |most| {
        let arguments = format!("most = {most}\n depends_on = [framework_thing.first]");
        Rules::new("framework_rules", &arguments)
    };
    let mut old = rules(SIZE);
    old.rules.truncate(1);
    let mut project = old.project(Core::Terraform);
    project.write("others.tf", OTHERS).direct(APPLY).success();
    project.direct("taint framework_rules.large").success();
    project.env("FIXTURE_RULES", "ReadResource/framework_thing:sleep=200ms");
    let tainted = project.snapshot();

    let pairs =
        (0..PARTS.len()).flat_map(|one| (0..one).map(move |other| [PARTS[one], PARTS[other]]));
    for options in pairs.map(|pair| pair.join(" ")).chain(["--fast".into()]) {
        project.restore(&tainted);
        rules(SIZE - 1).save(&project);
        for command in [APPLY, PLAN] {
            let refused = project.relayed_with(&options, command);
            refused.failure().says("150 are too many");
            assert_eq!(
                project.journal().count("ApplyResourceChange"),
                0,
                "{options}"
            );
        }
        let _ = fs::remove_file(project.path("saved"));
        rules(SIZE).save(&project);
        if options.contains("provisioners") {
            project.write("script.tf", PROVISIONED);
        }
        let run = project.compare_with(&options, APPLY);
        run.relayed.success().says("1 destroyed");
    }
}
