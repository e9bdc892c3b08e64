//! Providers that misbehave.

use tfrelay_tests::{Core, Project, Running, Signal, wait_until};

use super::{APPLY, assert_aftermath, project};

#[test]
fn a_panic_shows_its_trace_with_logging_off() {
    let trace = |relayed| {
        let project = project("panic");
        let outcome = if relayed {
            project.relayed(APPLY)
        } else {
            project.direct(APPLY)
        };
        assert_aftermath(&project, &["first"]);
        outcome
            .failure()
            .says("Stack trace from the terraform-provider-sdk_v2.0.0 plugin")
            .says("plugin crashed!");
        outcome
            .says("panic: the fixture was told to panic")
            .stderr
            .lines()
            .filter(|line| line.contains(".go:"))
            .count()
    };
    assert_eq!(trace(true), trace(false));
}

#[test]
fn a_line_that_only_looks_like_a_panic_is_reported_when_core_would() {
    let mut project = Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    );
    project.env(
        "FIXTURE_RULES",
        "PlanResourceChange:stderr=panic: not really",
    );
    for (command, shown) in [("plan", false), ("plan -detailed-exitcode", true)] {
        let outcomes = [project.direct(command), project.relayed(command)];
        assert_eq!(
            outcomes.map(|outcome| outcome.stderr.contains("plugin crashed!")),
            [shown; 2]
        );
    }
}

#[test]
fn a_provider_that_cannot_start_gets_cores_error_unless_a_trusted_cache_hides_that() {
    for (rule, cause) in [
        ("start:stdout=garbage", "is not a plugin handshake"),
        ("start:exit=3", "exited before its handshake"),
    ] {
        let mut project = project("hang");
        // As with a fault that comes and goes, the cache can't tell the runs apart.
        project
            .env("TFRELAY_CACHE_IGNORE_ENV", "FIXTURE_RULES")
            .relayed_with("--trust-cache *", "plan")
            .success();
        project.env("FIXTURE_RULES", rule);
        project
            .relayed(APPLY)
            .failure()
            .says("Failed to load plugin schemas");
        assert!(project.profile().direct_reason().unwrap().contains(cause));

        project
            .relayed_with("--trust-cache *", APPLY)
            .failure()
            .says(cause);
        assert_eq!(project.journal().count("ApplyResourceChange"), 0);
        project.assert_no_process_left();
    }
}

#[test]
fn ctrl_c_ends_the_wait_for_a_provider_that_hangs_at_start() {
    let mut project = project("hang");
    let mut running = Running::spawn(
        &mut project
            .env("FIXTURE_RULES", "start:hang")
            .relayed_command("", APPLY),
    );
    wait_until("the provider hangs", || super::is_under_way(&project));
    running.signal_group(Signal::INT);
    assert_eq!(running.wait().signal, Some(2));
    project.assert_nothing_left();
}

#[test]
#[ignore = "ci: waits out the 60 s of a handshake"]
fn a_provider_that_hangs_at_start_is_given_up_on() {
    let mut project = project("hang");
    // With its protocol cached, the provider first starts when core is running.
    project
        .env("TFRELAY_TRUST_CACHE", "*")
        .env("TFRELAY_CACHE_IGNORE_ENV", "FIXTURE_RULES")
        .relayed("plan")
        .success();
    project
        .env("FIXTURE_RULES", "start:hang")
        .relayed(APPLY)
        .failure()
        .says("no handshake within 60 s");
    project.assert_nothing_left();
}

#[test]
fn a_provider_that_floods_at_start_and_will_not_exit_holds_nothing_up() {
    let mut project = project("hang");
    project
        .env("FIXTURE_RULES", "start:flood=5000;exit:hang")
        .env("TF_LOG_PROVIDER", "error");
    project
        .relayed("plan")
        .success()
        .says("fixture floods 0004999");
    project.assert_nothing_left();
}
