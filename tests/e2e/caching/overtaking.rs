//! A remote hit that comes while the provider is at work on the same call.

use std::fs;
use std::time::{Duration, Instant};

use tfrelay_tests::{Core, Project, Running, SharedStore};

const PLAN: &str = "plan -no-color";

fn runner(store: &SharedStore, rules: &str) -> Project {
    let things = (0..5).map(|n| format!("resource \"sdk_thing\" \"t{n}\" {{ name = \"{n}\" }}\n"));
    let mut project = Project::with(Core::OldTerraform, &String::from_iter(things));
    project
        .env("TFRELAY_REMOTE_CACHE", &store.url)
        .env("TFRELAY_CACHE_SECRET", "the team's secret")
        .env("FIXTURE_RULES", rules);
    project
}

/// Plans on a fresh runner until the store has answered the first validations. The first run fills
/// the store, and on a loaded machine a later one may rightly give up on it as slow.
fn until_overtaken(project: &Project, plan: impl Fn()) {
    let was_overtaken = |_| {
        let _ = fs::remove_dir_all(project.cache_directory());
        plan();
        let profile = project.profile();
        let mut validations = profile.calls("ValidateResourceTypeConfig");
        validations.retain(|call| call["configured"] == false && call["cache"] == "remote_hit");
        validations.len() == 5
    };
    assert!((0..10).any(was_overtaken), "the store never won");
}

#[test]
fn an_old_provider_gets_its_schema_call_once() {
    let store = SharedStore::redis();
    let mut project = runner(&store, "GetProviderSchema:sleep=1500ms");
    project.env("FIXTURE_OLD", "mux");
    until_overtaken(&project, || drop(project.relayed(PLAN).success().clone()));
    let journal = project.journal();
    assert_eq!(
        (journal.starts(), journal.count("GetProviderSchema")),
        (1, 1)
    );
}

#[test]
fn an_overtaken_validation_is_not_cancelled() {
    let store = SharedStore::redis();
    let project = runner(&store, "ValidateResourceConfig:hold=go");
    project.write("go", "").relayed(PLAN).success();
    until_overtaken(&project, || {
        fs::remove_file(project.path("go")).unwrap();
        project.clear_journal();
        let (began, mut plan) = (
            Instant::now(),
            Running::spawn(&mut project.relayed_command("", PLAN)),
        );
        plan.until("validation is over", |_| {
            project.journal().count("ConfigureProvider") > 0
                || began.elapsed() > Duration::from_secs(10)
        });
        project.write("go", "");
        plan.wait().success();
    });
    let journal = project.journal().0;
    let mut before = journal
        .iter()
        .take_while(|event| event.method != "ConfigureProvider");
    assert!(before.all(|event| event.event != "cancelled"));
}
