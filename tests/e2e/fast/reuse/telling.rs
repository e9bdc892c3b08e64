//! What the user is told when nothing can be reused, or when reuse would help.

use tfrelay_tests::{Core, HttpBackend, Project, Running, SecondRead, Signal};

use super::{APPLY, LOOK, REUSE, things};

const ENCRYPTION: &str = r#"
terraform {
  encryption {
    key_provider "pbkdf2" "key" {
      passphrase = "a passphrase for the test"
      iterations = 200000
    }
    method "aes_gcm" "method" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.method }
  }
}
"#;

#[test]
fn an_encrypted_state_is_named_as_the_obstacle() {
    let project = Project::with(Core::Tofu, &(things(Core::Tofu, &["a"]) + ENCRYPTION));
    project.direct(APPLY).success();
    let run = project.relayed_with(REUSE, LOOK);
    run.success()
        .says("no read was reused")
        .says("is encrypted")
        .says("-refresh=false");
    assert_eq!(
        project
            .relayed_with(&format!("{REUSE} --summary never"), LOOK)
            .stderr,
        ""
    );
}

#[test]
fn data_sources_that_may_have_effects_and_a_cache_that_is_off_are_named() {
    let main = "data \"sdk_echo\" \"e\" { input = \"a\" }";
    let project = Project::with(Core::Terraform, main);
    project.direct(APPLY).success();
    project
        .relayed_with(REUSE, LOOK)
        .success()
        .says("no read was reused")
        .says("--merge-reads sdk_echo");
    let options = format!("{REUSE} --merge-reads sdk_echo --no-cache");
    project
        .relayed_with(&options, LOOK)
        .success()
        .says("the cache is off");
}

#[test]
fn a_stalled_pull_is_given_up_and_named() {
    let mut project = Project::new(Core::Terraform);
    let backend = HttpBackend::start(&project);
    project
        .write("main.tf", things(project.core, &["a"]))
        .init();
    project.direct(APPLY).success();
    backend.set_second_read(SecondRead::Hangs);
    let run = project.relayed_with(REUSE, LOOK);
    run.success()
        .says("No changes")
        .says("`state pull` passed its deadline");
    assert_pull_outlasted(&project);

    project
        .env("FIXTURE_RULES", "PlanResourceChange:wait=never")
        .clear_journal();
    let mut running = Running::spawn(&mut project.relayed_command(REUSE, LOOK));
    running.until("core is about to read", |_| {
        project.journal().count("UpgradeResourceState") > 0
    });
    running.signal(Signal::INT);
    running.wait().failure();
    assert_pull_outlasted(&project);
    assert!(!backend.is_locked());
}

/// It was still stalled when core exited, so no read waited for its end.
#[track_caller]
fn assert_pull_outlasted(project: &Project) {
    let profile = project.profile();
    let reason = profile.records("state_read")[0]["reason"].as_str().unwrap();
    assert!(reason.contains("still running"), "{reason}");
}

#[test]
fn the_third_plan_of_one_state_suggests_the_option() {
    let project = Project::with(Core::Terraform, &things(Core::Terraform, &["a"]));
    project.direct(APPLY).success();
    for expected in [false, false, true] {
        project.relayed(LOOK).success();
        project.retime(0, &[("ReadResource", 5000)]);
        let report = project.tfrelay("report ../profile").stdout;
        assert_eq!(report.contains("--reuse-reads 15m"), expected);
    }
}
