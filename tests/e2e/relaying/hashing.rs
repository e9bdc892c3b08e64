//! Commands that call no provider, for which tfrelay checks the packages in core's place.

use std::fs;

use tfrelay_tests::{Comparison, Core, HttpBackend, Project};

use super::APPLY;
use super::checks::own_package;

/// Of one provider, since core lists several in no fixed order.
const THINGS: &str = "resource \"sdk_thing\" \"b\" { name = \"b\" }\n";
const OUTPUT: &str = "output -json";

fn applied(core: Core) -> Project {
    let project = Project::with(core, &format!("{THINGS}output \"o\" {{ value = 1 }}"));
    project.direct(APPLY).success();
    project
}

#[track_caller]
fn assert_skipped_hashing(compared: &Comparison) {
    assert_eq!(compared.profile.direct_reason(), None);
    assert_eq!(compared.profile.records("package_check").len(), 1);
    assert_eq!(compared.journal.starts(), 0);
    assert_eq!(compared.relayed.stderr, compared.direct.stderr);
}

#[test]
#[ignore = "long: eleven commands, twice"]
fn each_gives_a_direct_runs_result_and_starts_no_provider() {
    for core in Core::all() {
        let project = applied(core);
        for command in [
            OUTPUT,
            "output missing",
            "state list",
            "state pull",
            "state mv -dry-run sdk_thing.b sdk_thing.c",
            "providers",
            "taint sdk_thing.b",
            "untaint sdk_thing.b",
            "force-unlock -force 1",
            "workspace list",
            "workspace select default",
        ] {
            let options = "--summary always --limit nothing=1";
            assert_skipped_hashing(&project.compare_any(options, command));
        }
    }
}

#[test]
fn a_remote_state_needs_no_provider_either() {
    let project = Project::new(Core::Terraform);
    let _backend = HttpBackend::start(&project);
    project.write("main.tf", THINGS).init();
    assert_skipped_hashing(&project.compare_any("", OUTPUT));
}

#[test]
fn whatever_core_would_refuse_it_still_refuses() {
    let refused = |project: &Project| {
        let compared = project.compare_any("", OUTPUT);
        assert!(compared.profile.direct_reason().is_some());
        compared.relayed
    };
    for core in Core::current() {
        let project = applied(core);
        let package = own_package(&project);
        assert_skipped_hashing(&project.compare_any("", OUTPUT));

        let newer = r#"terraform {
  required_providers {
    sdk = { version = "> 2" }
  }
}"#;
        refused(project.write("newer.tf", newer));
        project.write("newer.tf", "");

        fs::write(package.join("extra"), "").unwrap();
        refused(&project).failure().says("checksums");
        fs::remove_dir_all(package).unwrap();
        refused(&project).failure().says("no package for");
        fs::remove_dir_all(project.path(".terraform")).unwrap();
        refused(&project).failure();
    }
}

#[test]
fn a_mistake_in_the_settings_file_leaves_them_to_core() {
    let project = applied(Core::Terraform);
    project.write(".tfrelay.toml", "fast = ");
    for command in [OUTPUT, "init -no-color"] {
        let compared = project.compare_any("--fast", command);
        compared.relayed.success();
        assert!(compared.profile.direct_reason().is_some());
    }
}
