//! The command line of `tfrelay report`: its formats, its comparison and its errors.

use tfrelay_tests::{Core, Project, repository};

use super::{list, number, report};

#[test]
fn a_version_1_profile_still_opens() {
    let project = Project::new(Core::Terraform);
    let fixture = repository().join("tests/fixtures/profile-v1.jsonl");
    std::fs::copy(fixture, project.profile_path()).unwrap();
    let text = report(&project, "");
    text.says("repeated-read: data.sdk_echo");
    assert!(text.stdout.lines().all(|line| line.chars().count() <= 80));
    assert!(!text.stdout.contains('\x1b'));
    report(&project, "--format markdown").says("#### repeated-read: data.sdk_echo");
    let calls = project.profile().records("call").len();
    assert_eq!(super::json(&project)["cache"]["calls"], calls);

    let fixture = repository().join("tests/fixtures/profile-v1-fast.jsonl");
    std::fs::copy(fixture, project.profile_path()).unwrap();
    report(&project, "")
        .says("answered from a read ahead")
        .says("framework_set.item (130 elements)");
}

#[test]
fn compares_two_runs() {
    let mut project = Project::example(Core::Terraform, "read-chain", None);
    project.relayed("plan").success();
    project.retime(1, &[("ReadDataSource", 1000)]);
    std::fs::rename(project.profile_path(), project.path("before")).unwrap();
    project.unset("FIXTURE_RULES");
    project.write("main.tf", r#"data "sdk_echo" "one" {}"#);
    project.relayed("plan").success();
    project.retime(1, &[]);

    let run = report(&project, "--against before --format json").json();
    let speedup = number(&run["baseline"]["wall_ms"]) / number(&run["wall_ms"]);
    assert!((number(&run["changes"]["speedup"]) - speedup).abs() < 1e-6);
    let mut rpcs = list(&run["changes"]["rpcs"]).iter();
    let reads = rpcs.find(|rpc| rpc["method"] == "ReadDataSource").unwrap();
    assert_eq!([&reads["baseline_count"], &reads["count"]], [8, 1]);
    for format in ["text", "markdown", "html"] {
        let shown = report(&project, &format!("--against before --format {format}"));
        shown.says("slow-refresh (sdk_echo)").says("8 to 1");
    }
}

#[test]
fn other_files_get_a_clear_error() {
    let project = Project::new(Core::Terraform);
    let later = r#"{"run":{"format":"tfrelay-profile","version":2,"core":{"new":true}}}"#;
    project.write("later", later).write("empty", "");
    project.write("state", r#"{"version":4,"resources":[]}"#);
    for (file, message) in [
        ("later", "upgrade tfrelay"),
        ("empty", "the profile empty is empty or cut short"),
        ("state", "state is not a tfrelay profile"),
        ("/dev/zero", "not a tfrelay profile"),
        ("absent", "can't read the profile absent"),
    ] {
        let outcome = project.tfrelay(&["report", file]);
        assert_eq!(outcome.failure().says(message).stdout, "");
    }
}
