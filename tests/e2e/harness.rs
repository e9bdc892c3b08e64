//! The harness's checks pass when they find nothing, so each is shown to find what is there.

use std::panic::{AssertUnwindSafe, catch_unwind};

use tfrelay_tests::{Core, Journal, Profile, Project, Running, is_running};

const THING: &str = r#"resource "sdk_thing" "a" { name = "a" }"#;

fn fails(check: impl FnOnce()) -> bool {
    catch_unwind(AssertUnwindSafe(check)).is_err()
}

#[test]
fn every_process_and_socket_of_a_run_is_seen() {
    let mut project = Project::with(Core::Terraform, THING);
    let go = project.root().join("go");
    let rule = format!("PlanResourceChange:wait={}", go.display());
    let mut command = project
        .env("FIXTURE_RULES", rule)
        .relayed_command("", "plan");
    let mut running = Running::spawn(&mut command);
    let waiting = || Some(project.journal().events("waiting").first()?.pid);
    running.until("the plan is under way", |_| waiting().is_some());

    let seen = project.left_processes();
    for pid in [running.pid(), waiting().unwrap()] {
        assert!(
            is_running(pid) && seen.iter().any(|(id, _)| *id == pid),
            "{seen:?}"
        );
    }
    assert!(
        seen.iter().any(|(_, line)| line.starts_with("relay-guard")),
        "{seen:?}"
    );
    assert!(!project.sockets().is_empty());
    std::fs::write(go, "").unwrap();
    running.wait().success();
    project.assert_nothing_left();

    let directory = project.root().join("tmp/run");
    std::fs::create_dir(&directory).unwrap();
    std::os::unix::net::UnixListener::bind(directory.join("left")).unwrap();
    assert!(fails(|| project.assert_nothing_left()));
}

#[test]
fn a_second_configure_call_is_seen_in_either_protocol() {
    for provider in ["sdk", "framework"] {
        let project = Project::with(Core::Terraform, &THING.replace("sdk", provider));
        project.relayed("plan").success();
        let (Journal(events), Profile(records)) = (project.journal(), project.profile());
        let journal = Journal([&events[..]; 2].concat());
        let profile = Profile([&records[..]; 2].concat());
        assert!(fails(|| journal.assert_configured_once()));
        assert!(fails(|| profile.assert_configured_once()));
    }
}

#[test]
fn a_plan_that_is_saved_again_within_a_second_is_compared() {
    let project = Project::with(Core::Terraform, THING);
    project.direct("plan -out=saved").success();
    let before = project.snapshot();
    assert!(!project.changes_since(&before, "").contains("sdk_thing.a"));
    project.write("saved", std::fs::read(project.path("saved")).unwrap());
    assert!(project.changes_since(&before, "").contains("sdk_thing.a"));
}

#[test]
fn a_difference_that_only_the_saved_plans_hold_is_seen() {
    // Only a relayed run has a profile, and stdout hides a sensitive value.
    let main = r#"
resource "sdk_thing" "a" {
  name  = "a"
  value = fileexists("../profile") ? sensitive("relayed") : sensitive("direct")
}"#;
    let project = Project::with(Core::Terraform, main);
    project.compare("plan -no-color");
    std::fs::remove_file(project.profile_path()).unwrap();
    assert!(fails(|| drop(project.compare("plan -no-color -out=saved"))));
}
