//! No part of `--fast` hides from another what that one has to see.

use std::collections::BTreeMap;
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
/// The thing's read ends only once the large resource has been read ahead.
const GATE: &str =
    "ReadResource/framework_rules:touch=../read;ReadResource/framework_thing:wait=../read";
const PROVISIONED: &str = r#"
resource "framework_thing" "script" {
  name = "script"
  provisioner "local-exec" { command = "true" }
}
"#;

#[test]
#[ignore = "long: many runs of core"]
fn every_pair_refuses_an_invalid_successor_and_applies_a_valid_one() {
    let rules = |size, most| {
        let arguments = format!("most = {most}\n depends_on = [framework_thing.first]");
        Rules::sized("framework_rules", &arguments, size)
    };
    let mut project = rules(1, SIZE).project(Core::Terraform);
    project.write("others.tf", OTHERS).direct(APPLY).success();
    project.direct("taint framework_rules.large").success();
    let tainted = project.snapshot();

    let mut direct_runs = BTreeMap::new();
    let pairs =
        (0..PARTS.len()).flat_map(|one| (0..one).map(move |other| [PARTS[one], PARTS[other]]));
    for options in pairs.map(|pair| pair.join(" ")).chain(["--fast".into()]) {
        let reads_ahead = options.contains("--read-ahead") || options == "--fast";
        let gate = if reads_ahead { GATE } else { "" };
        project.env("FIXTURE_RULES", gate);
        // A large set takes seconds to plan whole, and only splitting looks at the size.
        let splits = options.contains("--split-sets") || options == "--fast";
        let size = if splits { SIZE } else { 5 };
        project.restore(&tainted);
        rules(size, size - 1).save(&project);
        for command in [APPLY, PLAN] {
            let _ = fs::remove_file(project.root().join("read"));
            let refused = project.relayed_with(&options, command);
            refused.failure().says(&format!("{size} are too many"));
            assert_eq!(
                project.journal().count("ApplyResourceChange"),
                0,
                "{options}"
            );
        }
        let _ = fs::remove_file(project.path("saved"));
        rules(size, SIZE).save(&project);
        let has_script = options.contains("provisioners");
        if has_script {
            project.write("script.tf", PROVISIONED);
        }
        project.unset("FIXTURE_RULES");
        let direct = direct_runs
            .entry((size, has_script))
            .or_insert_with(|| project.record_direct(APPLY));
        let run = project
            .overlap("ReadResource", if reads_ahead { 2 } else { 0 })
            .compare_to(direct.clone(), &options, APPLY);
        assert!(run.profile.was_relayed(), "{options}");
        run.relayed.success().says("1 destroyed");
    }
}
