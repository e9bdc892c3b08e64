//! `--limit`, as the provider's journal sees it.

use tfrelay_tests::{Core, Project, Running, Signal};

use super::{APPLY, PLAN};

const LIMITED: [&str; 3] = ["ReadResource", "PlanResourceChange", "ApplyResourceChange"];

/// Eight things over two aliases, which share a limit.
const THINGS: &str = r#"
provider "sdk" { alias = "other" }
resource "sdk_thing" "a" {
  count = 4
  name  = "a${count.index}"
}
resource "sdk_thing" "b" {
  provider = sdk.other
  count    = 4
  name     = "b${count.index}"
}
"#;

#[test]
fn calls_in_flight_are_bounded_in_apply_and_in_plan() {
    let mut project = Project::with(Core::Terraform, THINGS);
    // Calls linger, so that one too many would show.
    project.env(
        "FIXTURE_RULES",
        "ReadResource:sleep=50ms;ApplyResourceChange:sleep=50ms",
    );
    for (options, command, method) in [
        ("--limit sdk=2", APPLY, "ApplyResourceChange"),
        ("--fast --limit hashicorp/sdk=2", PLAN, "ReadResource"),
    ] {
        let before = project.snapshot();
        project.run_overlapping(&mut project.direct_command(command), method, 3);
        assert!(project.journal().most_in_flight(&LIMITED) > 2);
        project.restore(&before);

        let run = project.overlap(method, 2).compare_with(options, command);
        assert_eq!(run.journal.most_in_flight(&LIMITED), 2);
        assert_eq!(run.relayed.stderr, "");
    }
    project.tfrelay("report").says("held back by a limit");
}

#[test]
fn calls_a_second_are_bounded_in_apply_and_in_plan() {
    let project = Project::with(Core::Tofu, THINGS);
    for command in [APPLY, PLAN] {
        let journal = project
            .compare_with("--fast --limit sdk_th*=10/s", command)
            .journal;
        let configured = journal.calls("ConfigureProvider")[0].at_us;
        let mut starts: Vec<_> = LIMITED
            .iter()
            .flat_map(|method| journal.calls(method))
            .map(|call| call.at_us)
            .collect();
        starts.sort();
        assert!(starts.len() >= 16);
        // A call may reach the provider late, but never early.
        for (place, start) in (0..).zip(starts) {
            assert!(
                start - configured >= place * 100_000,
                "call {place} came early"
            );
        }
    }
}

/// Core sends no Stop while `apply` or `destroy` is planning.
#[test]
fn ctrl_c_does_not_wait_for_a_limit() {
    for core in Core::current() {
        let project = Project::with(core, THINGS);
        project.direct(APPLY).success();
        let state = project.state()["resources"].clone();
        for command in [PLAN, APPLY, "destroy -no-color -auto-approve"] {
            project.clear_journal();
            let mut running =
                Running::spawn(&mut project.relayed_command("--limit sdk=0.001/s", command));
            running.until("a read has passed", |_| {
                project.journal().count("ReadResource") == 1
            });
            running.signal(Signal::INT);
            running.wait().failure().says("Interrupt received");
            assert_eq!(project.state()["resources"], state);
            assert!(!project.path(".terraform.tfstate.lock.info").exists());
        }
    }
}

#[test]
fn a_malformed_limit_is_an_error_and_one_that_matches_nothing_a_warning() {
    let project = Project::with(Core::Terraform, THINGS);
    for (limit, cure) in [
        ("sdk", "GLOB=N"),
        ("sdk=0", "1 or more"),
        ("sdk=5/d", "a rate ends in /s"),
        ("sdk=x/s", "above zero"),
    ] {
        assert_eq!(
            project
                .relayed_with(&["--limit", limit], PLAN)
                .says(cure)
                .code,
            1
        );
    }
    let run = project.compare_with("--limit sdk_thing=3,skd=3", "validate -no-color");
    assert_eq!(
        run.relayed.stderr,
        "tfrelay: --limit skd=3 matches no provider or type of this run; did you mean sdk?\n"
    );
}
