//! Interrupts and kills.

use std::process::Command;

use tfrelay_tests::{
    Core, Outcome, Project, Running, Signal, Terminal, children, is_running, signal, signal_group,
    wait_until,
};

use super::{APPLY, assert_aftermath, is_under_way, project, provider};
use crate::serving::Relay;

/// Plays the same fault on a direct apply and a relayed one, and returns both outcomes.
fn both_ways(
    action: &str,
    in_state: &[&str],
    fault: impl Fn(&Project, Command) -> Outcome,
) -> [Outcome; 2] {
    let outcomes = [false, true].map(|relayed| {
        let project = project(action);
        let outcome = fault(
            &project,
            if relayed {
                project.relayed_command("", APPLY)
            } else {
                project.direct_command(APPLY)
            },
        );
        assert_aftermath(&project, in_state);
        outcome
    });
    assert_eq!(
        (outcomes[0].code, outcomes[0].signal),
        (outcomes[1].code, outcomes[1].signal),
        "{}\n{}",
        outcomes[0],
        outcomes[1]
    );
    outcomes
}

fn under_way(project: &Project, mut command: Command) -> Running {
    let mut running = Running::spawn(&mut command);
    running.until("the second thing is being made", |_| is_under_way(project));
    running
}

/// The provider holds on after Stop, so that a second signal would have its effect.
const SLOW_TO_STOP: &str = "wait=never;ApplyResourceChange@second:hold=../go";

fn release_after_stop(project: &Project) {
    wait_until("the provider is told to stop", || {
        project.journal().count("StopProvider") > 0
    });
    // The guard keeps a signal pending until tfrelay has decided whether to pass it on.
    let is_undecided = |(id, line): &(u32, String)| {
        let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
        line.starts_with("relay-guard") && !status.contains("ShdPnd:\t0000000000000000")
    };
    wait_until("tfrelay has decided", || {
        !project.left_processes().iter().any(is_undecided)
    });
    project.write("../go", "");
}

fn assert_one_interrupt(outcomes: [Outcome; 2]) {
    for outcome in outcomes {
        assert!(
            !format!("{}", outcome.says("Interrupt received")).contains("Two interrupts"),
            "{outcome}"
        );
    }
}

#[test]
fn ctrl_c_once_lets_core_finish_the_call_and_save() {
    assert_one_interrupt(both_ways(
        SLOW_TO_STOP,
        &["first", "second"],
        |project, command| {
            let mut terminal = Terminal::spawn(command);
            wait_until("the second thing is being made", || is_under_way(project));
            terminal.press_ctrl_c();
            release_after_stop(project);
            terminal.wait()
        },
    ));
}

#[test]
fn ctrl_c_twice_aborts() {
    let abort = |project: &Project, command| {
        let mut terminal = Terminal::spawn(command);
        wait_until("the second thing is being made", || is_under_way(project));
        terminal.press_ctrl_c();
        wait_until("the provider is told to stop", || {
            project.journal().count("StopProvider") > 0
        });
        terminal.press_ctrl_c();
        let outcome = terminal.wait();
        outcome.failure().says("Two interrupts received");
        outcome.code
    };
    let [direct, relayed] = ["hang"; 2].map(project);
    assert_eq!(
        abort(&direct, direct.direct_command(APPLY)),
        abort(&relayed, relayed.relayed_command("", APPLY))
    );
    assert_aftermath(&relayed, &["first"]);
    // A direct core kills its providers as it exits. The call then fails, and core may be gone
    // between emptying the state file and writing it again.
    if !direct.read("terraform.tfstate").is_empty() {
        assert_aftermath(&direct, &["first"]);
    }
}

#[test]
fn sigterm_to_tfrelay_alone_is_passed_on_once() {
    assert_one_interrupt(both_ways(
        SLOW_TO_STOP,
        &["first", "second"],
        |project, command| {
            let mut running = under_way(project, command);
            running.signal(Signal::TERM);
            release_after_stop(project);
            running.wait()
        },
    ));
}

#[test]
fn sigint_to_the_group_is_not_passed_on_again() {
    assert_one_interrupt(both_ways(
        SLOW_TO_STOP,
        &["first", "second"],
        |project, command| {
            let mut running = under_way(project, command);
            running.signal_group(Signal::INT);
            release_after_stop(project);
            running.wait()
        },
    ));
}

#[test]
fn a_signal_to_all_that_look_like_core_is_not_passed_on_again() {
    assert_one_interrupt(both_ways(
        SLOW_TO_STOP,
        &["first", "second"],
        |project, command| {
            let mut running = under_way(project, command);
            // As `pkill -f` would, among the run's own processes.
            let family = children(running.pid(), "terraform apply");
            for id in family.into_iter().chain([running.pid()]) {
                signal(id, Signal::TERM);
            }
            release_after_stop(project);
            running.wait()
        },
    ));
}

#[test]
fn sigterm_to_the_group_ends_the_providers_as_it_does_direct() {
    assert_one_interrupt(both_ways("hang", &["first"], |project, command| {
        let mut running = under_way(project, command);
        running.signal_group(Signal::TERM);
        running.wait()
    }));
}

#[test]
fn a_killed_provider_is_named() {
    let outcomes = both_ways("hang", &["first"], |project, command| {
        let mut running = under_way(project, command);
        signal(provider(project).0, Signal::KILL);
        running.wait()
    });
    outcomes[1]
        .says("Plugin did not respond")
        .says("hashicorp/sdk was killed by signal 9");
}

#[test]
fn a_killed_core_takes_tfrelay_and_the_providers_with_it() {
    let project = project("hang");
    let mut running = under_way(&project, project.relayed_command("", APPLY));
    let core = project
        .processes()
        .into_iter()
        .find(|(_, line)| line.contains("bin/terraform apply"))
        .unwrap();
    // Core is dead before it could act, so its last write is what a direct run would keep too.
    let state = std::fs::read(project.path("terraform.tfstate")).ok();
    signal(core.0, Signal::KILL);
    assert_eq!(running.wait().signal, Some(9));
    project.assert_nothing_left();
    assert_eq!(
        (
            std::fs::read(project.path("terraform.tfstate")).ok(),
            project.journal().count("ApplyResourceChange")
        ),
        (state, 2)
    );
}

#[test]
fn a_killed_tfrelay_leaves_core_to_save_and_a_profile_that_opens() {
    let project = project("hang");
    let mut running = under_way(&project, project.relayed_command("", APPLY));
    wait_until("the profile has the first thing", || {
        !project.profile().calls("ApplyResourceChange").is_empty()
    });
    running.signal(Signal::KILL);
    running.wait();
    assert_aftermath(&project, &["first"]);
    project
        .tfrelay("report")
        .success()
        .says("ApplyResourceChange");
}

#[test]
fn a_killed_tfrelay_does_not_leave_core_at_its_prompt() {
    let project = project("hang");
    let mut command = project.relayed_command("", "apply");
    let (input, _keyboard) = std::io::pipe().unwrap();
    let mut running = Running::spawn(command.stdin(input));
    running.until("core asks", |running| {
        running.stdout().contains("Enter a value")
    });
    running.signal(Signal::KILL);
    running.wait();
    project.assert_nothing_left();
}

#[test]
fn a_killed_server_is_named_and_a_killed_client_is_cleaned_up_after() {
    for kill_server in [true, false] {
        let (relay, mut project) = (Relay::start("--spares 0"), project("hang"));
        relay.serve(&mut project);
        let mut running = under_way(&project, project.relayed_command("", APPLY));
        let (provider, server) = provider(&project);
        signal(
            if kill_server { server } else { running.pid() },
            Signal::KILL,
        );
        let outcome = running.wait();
        if kill_server {
            outcome.failure().says("the server went away");
        }
        assert_aftermath(&project, &["first"]);
        assert!(!is_running(provider));
    }
}

#[test]
fn providers_end_with_whatever_started_them_even_if_its_guard_is_killed_too() {
    for (served, whole_group) in [(true, true), (true, false), (false, true), (false, false)] {
        let (relay, mut project) = (Relay::start("--spares 0"), project("hang"));
        if served {
            relay.serve(&mut project);
        }
        let _running = under_way(&project, project.relayed_command("", APPLY));
        let (provider, parent) = provider(&project);
        if whole_group {
            signal_group(parent, Signal::KILL);
        } else {
            signal(children(parent, "relay-guard")[0], Signal::KILL);
            signal(parent, Signal::KILL);
        }
        wait_until("the provider has ended", || !is_running(provider));
        project.assert_no_process_left();
    }
}

/// Core sends no Stop while an apply is planning. The limit would hold the second call for 20 s, and
/// the last for longer than a test may take.
#[test]
fn an_interrupt_while_apply_is_planning_does_not_wait_for_a_limit() {
    let things = "resource \"sdk_thing\" \"a\" {\ncount = 40\nname = \"a${count.index}\"\n}";
    let relay = Relay::start("--spares 0");
    for (served, which) in [(false, Signal::INT), (true, Signal::TERM)] {
        let mut project = Project::with(Core::Terraform, things);
        if served {
            relay.serve(&mut project);
        }
        let options = "--limit sdk=0.05/s";
        let apply = format!("{APPLY} -parallelism=40");
        let mut running = Running::spawn(&mut project.relayed_command(options, &apply));
        running.until("it plans", |_| {
            project.journal().count("PlanResourceChange") > 0
        });
        running.signal(which);
        running.wait().failure().says("Interrupt received");
        assert_eq!(project.journal().count("ApplyResourceChange"), 0);
        assert!(!project.path(".terraform.tfstate.lock.info").exists());
        project.assert_nothing_left();
    }
}
