//! What the user is told of `--fast`, and what is never kept.

use std::collections::BTreeSet;
use std::fs;

use tfrelay_tests::{Core, Project, SharedStore};

use super::{PLAN, chain, deployed, served};

#[test]
#[ignore = "long: many runs of core"]
fn a_slow_refresh_advises_fast_and_the_report_then_shows_what_it_did() {
    let mut project = deployed(Core::Terraform, &chain(8));
    project.env("FIXTURE_RULES", "ReadResource:sleep=500ms");
    project
        .tfrelay("doctor")
        .success()
        .says("16 of the state's 16 objects can be read ahead");
    project.relayed(PLAN).success();
    project
        .tfrelay("report")
        .says("slow-refresh")
        .says("Pass --fast");

    fs::remove_file(project.thing("sdk-7-")).unwrap();
    project
        .unset("FIXTURE_RULES")
        .overlap("ReadResource", 16)
        .relayed_with("--fast", &format!("{PLAN} -parallelism=20"))
        .success();
    let report = project.tfrelay("report --format json").json();
    let ahead = &report["shortcuts"]["read_ahead"];
    assert_eq!(ahead["used"], served(&project.profile()));
    assert_eq!(
        (&ahead["core_reads"], &ahead["dropped"]["gone"]),
        (&16.into(), &1.into())
    );
    for format in ["text", "markdown", "html"] {
        let report = project.tfrelay(&format!("report --format {format}"));
        report
            .says("answered from a read ahead")
            .says("found the object gone");
        assert!(!report.stdout.contains("Pass --fast"));
    }
    project
        .tfrelay("report --format html")
        .says("sdk --fast")
        .says("made ahead, and used")
        .says("made ahead, and dropped (gone)");
}

#[test]
#[ignore = "ci: Redis"]
fn no_value_that_was_read_reaches_the_disk_the_shared_cache_or_a_report() {
    let (store, mut project) = (SharedStore::redis(), deployed(Core::Terraform, &chain(3)));
    project
        .env("TFRELAY_REMOTE_CACHE", &store.url)
        .env("TFRELAY_CACHE_SECRET", "the team's secret");
    let entries = ["CANARY-1", "CANARY-1", "CANARY-2"].map(|value| {
        project.write(project.thing("sdk-2-"), value);
        project
            .overlap("ReadResource", 6)
            .relayed_with("--fast", "plan")
            .success()
            .says(value);
        assert_eq!(project.journal().count("ReadResource"), 6);
        BTreeSet::from_iter(store.names())
    });
    // Entries are encrypted, so a new value that was kept would show only as a new name.
    assert!(!entries[1].is_empty());
    assert_eq!(entries[1], entries[2]);
    let profile = project.profile();
    let mut calls = profile
        .records("own_call")
        .into_iter()
        .chain(profile.calls("ReadResource"));
    assert!(served(&profile) > 0 && calls.all(|call| call["cache"] == "live"));
    assert_no_canary(&project);
}

fn assert_no_canary(project: &Project) {
    let files = walkdir::WalkDir::new(project.root())
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let kept = |path: &std::path::PathBuf| {
        !["store", "work/.terraform", "bin"]
            .iter()
            .any(|skipped| path.starts_with(project.root().join(skipped)))
    };
    for path in files.filter(|path| path.is_file()).filter(kept) {
        assert!(
            !fs::read(&path)
                .unwrap()
                .windows(6)
                .any(|bytes| bytes == b"CANARY"),
            "{path:?}"
        );
    }
    assert!(
        !project
            .tfrelay("report --format html")
            .success()
            .stdout
            .contains("CANARY")
    );
}
