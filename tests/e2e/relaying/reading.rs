//! tfrelay reads a configuration and a command line as core does.

use tfrelay_tests::{Core, Project};

use super::{APPLY, PLAN, THINGS};

/// `blocks` between two heredocs, where a reader that misses the first one's end loses them.
fn between_heredocs(first: &str, blocks: &str) -> String {
    format!("locals {{\na = <<-EOT\n{first}\n}}\n{blocks}\nlocals {{\nb = <<-EOT\ntext\nEOT\n}}\n")
}

const ENDINGS: [&str; 2] = ["EOT", "text\n\u{a0}EOT"];

#[test]
fn a_constraint_after_an_odd_heredoc_stops_the_apply() {
    let constraint = "terraform {\nrequired_providers {\nsdk = { version = \"~> 1.0\" }\n}\n}";
    for core in Core::current() {
        let project = Project::with(core, THINGS);
        for ending in ENDINGS {
            project.write("versions.tf", between_heredocs(ending, constraint));
            let refused = project.compare_unrelayed("", APPLY);
            refused
                .relayed
                .failure()
                .says("Inconsistent dependency lock file");
            assert!(
                refused
                    .profile
                    .direct_reason()
                    .unwrap()
                    .contains("constraints")
            );
            assert_eq!(refused.journal.starts(), 0);
        }
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn resources_aliases_and_provisioners_after_an_odd_heredoc_count() {
    let blocks = r#"
provider "sdk" { alias = "other" }
resource "sdk_set" "hidden" {
  provider = sdk.other
  name     = "hidden"
  provisioner "local-exec" { command = "echo \"<$TF_REATTACH_PROVIDERS>\" >inherited" }
}"#;
    for (core, ending) in Core::CURRENT.into_iter().zip(ENDINGS) {
        let project = Project::with(
            core,
            &format!("{THINGS}{}", between_heredocs(ending, blocks)),
        );
        let planned = project.compare(PLAN);
        planned.relayed.success().says("3 to add");
        assert!(planned.profile.was_trimmed());
        project.relayed(APPLY).success();
        assert_eq!(project.read("inherited"), "<>\n");
    }
}

#[test]
fn a_test_that_prints_schemas_gets_them_whole() {
    for core in Core::current() {
        let project = Project::with(core, r#"resource "sdk_thing" "a" { name = "a" }"#);
        project.write("a.tftest.hcl", "run \"a\" { command = plan }\n");
        let printed = project.compare("test -json -verbose");
        assert!(!printed.profile.was_trimmed());
        if core == Core::Terraform {
            printed.relayed.success().says("sdk_checked");
        }
        for command in ["test -no-color -verbose", "test -json"] {
            assert!(project.compare(command).profile.was_trimmed(), "{command}");
        }
    }
}
