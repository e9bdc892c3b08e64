//! A remote hit that comes while the provider is at work on the same call.

use std::fs;

use tfrelay_tests::{Core, Journal, Project, Running, SharedStore};

use super::{PLAN, trusting};

/// Fills the store, and plans on a fresh runner whose provider holds every call of `method` until
/// the store has answered the validations.
fn plan_overtaken(project: &mut Project, method: &str) -> Journal {
    let store = SharedStore::redis();
    project
        .env("TFRELAY_REMOTE_CACHE", &store.url)
        .env("TFRELAY_CACHE_SECRET", "the team's secret")
        .env("FIXTURE_RULES", format!("{method}:hold=go"));
    project.write("go", "").relayed(PLAN).success();
    fs::remove_dir_all(project.cache_directory()).unwrap();
    fs::remove_file(project.path("go")).unwrap();
    project.clear_journal();
    let mut plan = Running::spawn(&mut project.relayed_command("", PLAN));
    plan.until("the store has answered the validations", |_| {
        let profile = project.profile();
        let mut validations = profile.calls("ValidateResourceTypeConfig");
        validations.retain(|call| call["configured"] == false && call["cache"] == "remote_hit");
        validations.len() == 5
    });
    project.write("go", "");
    plan.wait().success();
    project.journal()
}

fn five_things() -> Project {
    let things = (0..5).map(|n| format!("resource \"sdk_thing\" \"t{n}\" {{ name = \"{n}\" }}\n"));
    trusting(Core::OldTerraform, &String::from_iter(things))
}

#[test]
#[ignore = "ci: Redis"]
fn an_old_provider_gets_its_schema_call_once() {
    let mut project = five_things();
    let journal = plan_overtaken(project.env("FIXTURE_OLD", "mux"), "GetProviderSchema");
    assert_eq!(
        (journal.starts(), journal.count("GetProviderSchema")),
        (1, 1)
    );
}

#[test]
#[ignore = "ci: Redis"]
fn an_overtaken_validation_is_not_cancelled() {
    let journal = plan_overtaken(&mut five_things(), "ValidateResourceConfig");
    let mut before = (journal.0.iter()).take_while(|event| event.method != "ConfigureProvider");
    assert!(before.all(|event| event.event != "cancelled"));
}
