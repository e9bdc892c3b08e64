//! Messages and methods of every kind get through.

use tfrelay_tests::{Core, Project, run, tfrelay_binary};

use super::{PLAN, THINGS};

#[test]
#[ignore = "long: many runs of core"]
fn unknown_streams_of_256_mib_pass_under_a_memory_cap_beside_broken_clients() {
    let project = Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    );
    let future_core = env!("CARGO_BIN_EXE_future-core");
    project.launcher("core", &format!(r#"exec '{future_core}' "$@""#));
    let mut command = project.command(tfrelay_binary(), "run -- ./core validate");
    command.env("FIXTURE_RULES", "ImportResourceState:wait=never");
    run(command.env("TFRELAY_PROFILE", project.profile_path())).success();
    let profile = project.profile();
    let echo = profile.calls("FutureEcho")[0];
    assert!(
        echo["request_bytes"].as_u64() > Some(256 << 20)
            && echo["request_bytes"] == echo["response_bytes"]
    );
    assert_eq!(
        [&echo["status"], &profile.calls("NoSuchMethod")[0]["status"]],
        [0, 12]
    );
    assert_eq!(profile.calls("ImportResourceState")[0]["status"], 1);
    project.assert_nothing_left();
}

#[test]
#[ignore = "long: many runs of core"]
fn a_value_too_large_to_look_into_is_forwarded_uncached() {
    let configuration = r#"
        data "framework_echo" "large" { size = 17000000 }
        data "framework_echo" "back" { input = data.framework_echo.large.blob }
        output "sum" { value = sha1(data.framework_echo.back.input) }
    "#;
    let profile = Project::with(Core::Terraform, configuration)
        .compare_with("--trust-cache *", PLAN)
        .profile;
    let large: Vec<_> = profile
        .records("call")
        .into_iter()
        .filter(|call| call["request_bytes"].as_u64() > Some(17_000_000))
        .collect();
    assert!(
        large.len() >= 2
            && large
                .iter()
                .all(|call| call["cache"] == "live" && call["status"] == 0)
    );
}

#[test]
fn a_status_arrives_with_its_text_and_the_call_is_not_repeated() {
    let mut project = Project::with(Core::Tofu, THINGS);
    for (code, text) in [(9, "100% naïvely"), (14, "did not respond")] {
        let failed = project
            .env(
                "FIXTURE_RULES",
                format!("ApplyResourceChange:status={code}"),
            )
            .compare(super::APPLY);
        failed.relayed.failure().says(text);
        assert_eq!(
            (
                failed.journal.count("ApplyResourceChange"),
                &failed.profile.calls("ApplyResourceChange")[0]["status"]
            ),
            (1, &code.into())
        );
    }
}

#[test]
fn with_json_or_no_summary_only_a_failure_reaches_standard_error() {
    let mut project = Project::with(Core::Terraform, super::THINGS);
    project.env("TFRELAY_LIMIT", "nothing=1");
    project.env("TFRELAY_SERVER", project.root().join("absent.sock"));
    let warned = project.relayed("plan");
    warned.says("nothing=1").says("without the server");
    for (options, command) in [
        ("", "show -json"),
        ("", "providers schema -json"),
        ("--summary never", "plan"),
    ] {
        assert_eq!(project.relayed_with(options, command).success().stderr, "");
    }
    project
        .relayed_with("--profile /dev/full", "show -json")
        .says("can't write the profile");
}
