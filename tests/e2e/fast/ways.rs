//! Reading ahead works with every core, command, backend and way to run tfrelay.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use tfrelay_tests::{Core, HttpBackend, Project, normalize_output, run, tfrelay_binary};

use super::{APPLY, PLAN, chain, compare, deployed, served};
use crate::serving::Relay;

/// The chain's first reads end only once its last have begun, so the run ends only by reading ahead.
pub const GATED: &str = "ReadResource@sdk-2-:touch=../sdk-gate;ReadResource@sdk-0-:wait=../sdk-gate;\
    ReadResource@framework-2-:touch=../gate;ReadResource@framework-0-:wait=../gate";

#[track_caller]
fn assert_reads_ahead(project: &mut Project, command: impl Fn(&Project) -> Command) {
    fs::write(project.thing("sdk-1-"), "drifted").unwrap();
    let direct = project.unset("FIXTURE_RULES").direct("plan -no-color");
    project.env("FIXTURE_RULES", GATED).clear_journal();
    let relayed = run(&mut command(project));
    assert_eq!(
        normalize_output(&relayed.success().stdout),
        normalize_output(&direct.says("1 to change").stdout)
    );
    assert_eq!(project.journal().count("ReadResource"), 6);
    for gate in ["sdk-gate", "gate"] {
        fs::remove_file(project.root().join(gate)).unwrap();
    }
}

fn wrapped(project: &Project) -> Command {
    project.relayed_command("--read-ahead", "plan -no-color")
}

#[test]
fn every_core_and_both_protocols() {
    for core in Core::all() {
        let mut project = deployed(core, &chain(3));
        assert_reads_ahead(&mut project, wrapped);
        assert_eq!(served(&project.profile()), 4, "{core:?}");
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn a_remote_state_wrapped_and_served() {
    let relay = Relay::start("");
    for core in Core::current() {
        let mut project = Project::new(core);
        let _backend = HttpBackend::start(&project);
        project
            .write("main.tf", chain(3))
            .init()
            .direct(APPLY)
            .success();
        assert_reads_ahead(&mut project, wrapped);
        relay.serve(&mut project);
        assert_reads_ahead(&mut project, wrapped);
        let parent = project.journal().calls("ReadResource")[0].parent;
        assert_eq!((parent, served(&project.profile())), (relay.pid(), 4));
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn through_the_link_and_unwrapped() {
    let (relay, mut project) = (Relay::start(""), deployed(Core::Terraform, &chain(3)));
    let link = project.root().join("home/terraform");
    symlink(tfrelay_binary(), &link).unwrap();
    project.env("TFRELAY_FAST", "1");
    assert_reads_ahead(&mut project, |project| {
        project.command(&link, "plan -no-color")
    });

    relay.serve(&mut project);
    let exports = project.tfrelay("env --format json").success().json();
    assert_reads_ahead(&mut project, |project| {
        let (mut command, name) = (
            project.direct_command("plan -no-color"),
            "TF_REATTACH_PROVIDERS",
        );
        command.env(name, exports[name].as_str().unwrap());
        command
    });
}

#[test]
#[ignore = "long: many runs of core"]
fn drift_and_a_deleted_object_give_the_same_plan_and_state_in_every_command() {
    for core in Core::current() {
        let project = deployed(core, &chain(4));
        for provider in ["sdk", "framework"] {
            fs::write(project.thing(&format!("{provider}-2-")), "drifted").unwrap();
            fs::remove_file(project.thing(&format!("{provider}-3-"))).unwrap();
        }
        let drifted = project.snapshot();
        for command in [
            PLAN,
            "refresh -no-color",
            "apply -no-color -auto-approve -refresh-only",
            APPLY,
            "destroy -no-color -auto-approve",
        ] {
            project.restore(&drifted);
            let run = compare(project.overlap("ReadResource", 8), command);
            run.relayed.success();
            assert!(served(&run.profile) > 0, "{core:?} {command}");
        }
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn nothing_is_read_ahead_unless_it_is_asked_for() {
    let project = deployed(Core::Terraform, &chain(3));
    for options in [
        "",
        "--fast --no-read-ahead",
        "--fast --no-cache",
        "--fast --no-read-ahead=*_thing",
    ] {
        project.relayed_with(options, PLAN).success();
        assert_eq!(project.profile().records("own_call").len(), 0, "{options}");
    }
    project
        .overlap("ReadResource/framework_thing", 2)
        .relayed_with("--fast --no-read-ahead=sdk", PLAN)
        .success();
    let profile = project.profile();
    let own = profile.records("own_call");
    assert!(
        !own.is_empty()
            && own
                .iter()
                .all(|call| call["type_name"] == "framework_thing")
    );
}
