//! Reads ahead that fail, crash or are interrupted.

use std::collections::BTreeSet;
use std::fs;

use tfrelay_tests::{Core, Running, Signal, normalize_output};

use super::{APPLY, PLAN, chain, deployed, outcomes};

#[test]
#[ignore = "long: many runs of core"]
fn a_read_that_needs_a_tunnel_is_made_again_once_that_is_open() {
    let behind = r#"
data "sdk_echo" "tunnel" { input = sdk_thing.t1.id }
resource "sdk_thing" "behind" {
  count = 3
  name  = "behind-${count.index}"
  value = data.sdk_echo.tunnel.region
}
"#;
    for core in Core::current() {
        let mut project = deployed(core, &(chain(2) + behind));
        let rules = "ReadResource@behind:need=tunnel;ReadDataSource:touch=tunnel";
        let direct = project.env("FIXTURE_RULES", rules).direct(PLAN);
        let direct_reads = project.journal().count("ReadResource");
        fs::remove_file(project.path("tunnel")).unwrap();

        // Core doesn't get to the tunnel until a read ahead has met it closed.
        let gated =
            format!("ReadResource@behind:touch=tried;ReadResource@sdk-0:wait=tried;{rules}");
        let relayed = project
            .env("FIXTURE_RULES", gated)
            .relayed_with("--fast", PLAN);
        relayed.success().says("No changes");
        assert_eq!(
            normalize_output(&relayed.stdout),
            normalize_output(&direct.stdout)
        );
        assert_eq!(relayed.stderr, "");
        let profile = project.profile();
        let mut dropped = outcomes(&profile);
        dropped.retain(|fate| *fate != "used");
        assert_eq!(BTreeSet::from_iter(&dropped), [&"broken"].into());
        let reads = project.journal().count("ReadResource");
        assert_eq!(reads, direct_reads + dropped.len());
    }
}

#[test]
fn ctrl_c_ends_reads_ahead_at_once() {
    let mut project = deployed(Core::Terraform, &chain(4));
    // Stop doesn't end these, so a run that waited for them would hang.
    let held = (1..4).map(|n| format!("ReadResource@sdk-{n}-:hold=never;"));
    project.env(
        "FIXTURE_RULES",
        String::from_iter(held) + "ReadResource@sdk-0-:wait=never",
    );
    let state = project.read("terraform.tfstate");
    project.clear_journal();
    let mut plan = Running::spawn(&mut project.relayed_command("--fast", PLAN));
    plan.until("all four reads wait", |_| {
        project.journal().events("waiting").len() == 4
    });
    plan.signal(Signal::INT);
    plan.wait().failure().says("Interrupt received");
    // The other provider's reads may or may not have ended by then.
    let profile = project.profile();
    let own = profile.records("own_call").into_iter();
    let reads = own.filter(|call| call["method"] == "ReadResource");
    let held = reads.filter(|call| call["type_name"] == "sdk_thing" && call["fate"] == "stopped");
    assert_eq!(held.count(), 3);
    assert_eq!(project.read("terraform.tfstate"), state);
    project.assert_nothing_left();
}

#[test]
fn a_crash_in_a_read_ahead_is_a_clear_error_and_loses_nothing() {
    let mut project = deployed(Core::Terraform, &chain(3));
    project.env(
        "FIXTURE_RULES",
        "ReadResource@sdk-0-:wait=never;ReadResource@sdk-2-:panic",
    );
    let resources = project.state()["resources"].clone();
    let outcome = project.relayed_with("--fast", APPLY);
    outcome
        .failure()
        .says("the fixture was told to panic")
        .says("was being read ahead");
    assert_eq!(project.state()["resources"], resources);
    assert_eq!(project.journal().count("ApplyResourceChange"), 0);
    project.assert_nothing_left();
}
