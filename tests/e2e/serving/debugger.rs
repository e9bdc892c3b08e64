//! A provider that the user runs with `-debug`.

use std::fs;

use tfrelay_tests::{Core, Project, Running, Signal, tool};

use super::{APPLY, PLAN};

#[test]
fn a_debugged_provider_is_traced_and_never_cached_stopped_or_hurried() {
    for provider in ["framework", "sdk"] {
        let mut project = Project::new(Core::Terraform);
        let go = project.root().join("go");
        let mut command = project.command(
            tool("fixtures", &format!("terraform-provider-{provider}")),
            "-debug",
        );
        let mut debugged = Running::spawn(command.env(
            "FIXTURE_RULES",
            format!("ApplyResourceChange:wait={}", go.display()),
        ));
        debugged.until("it prints its address", |process| {
            process.stdout().contains('\n')
        });
        project.env(
            "TF_REATTACH_PROVIDERS",
            debugged.stdout().lines().next().unwrap(),
        );
        project
            .write(
                "main.tf",
                format!(r#"resource "{provider}_thing" "a" {{ name = "a" }}"#),
            )
            .init();

        let direct = project.direct(PLAN);
        let direct_calls = project.journal().events("call").len();
        for _ in 0..2 {
            assert_eq!(
                project
                    .relayed_with("--cache-plan *", PLAN)
                    .success()
                    .stdout,
                direct.stdout
            );
            let profile = project.profile();
            assert_eq!(
                [
                    project.journal().events("call").len(),
                    profile.outcomes("live").len()
                ],
                [direct_calls; 2]
            );
            assert!(!profile.was_trimmed());
        }
        project
            .relayed_with(&format!("--bypass {provider}"), PLAN)
            .success();
        assert!(project.profile().records("call").is_empty());

        // A breakpoint stops the whole process, here for longer than core's checks of it take.
        let mut apply = Running::spawn(&mut project.relayed_command("", APPLY));
        apply.until("the apply is under way", |_| {
            !project.journal().events("waiting").is_empty()
        });
        debugged.signal(Signal::STOP);
        std::thread::sleep(std::time::Duration::from_secs(3));
        debugged.signal(Signal::CONT);
        fs::write(&go, "").unwrap();
        apply.wait().success().says("1 added");
        assert!(!debugged.has_exited());
    }
}

#[test]
fn a_debugged_provider_stays_yours_when_a_script_changes_the_run() {
    let mut project = Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    );
    let provider = tool("fixtures", "terraform-provider-sdk");
    let mut debugged = Running::spawn(&mut project.command(provider, "-debug"));
    debugged.until("it prints its address", |process| {
        process.stdout().contains('\n')
    });
    project
        .env("TF_REATTACH_PROVIDERS", debugged.stdout().trim_end())
        .launcher("shim", r#"CHANGED=1 exec terraform "$@""#);
    project.tfrelay("run -- ./shim plan").success();
    assert_eq!(super::configured(&project.journal()).pid, debugged.pid());
    assert_eq!(project.journal().starts(), 1);
}
