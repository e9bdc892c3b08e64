//! `--fast-apply`: more changes at once where that is safe, and nothing lost however the run ends.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;
use tfrelay_tests::{Core, Project, Running, Server, Signal, signal, tools, wait_until};

use super::APPLY;
use super::unsent::{CHANGE, count, resources, things};

/// The fixtures aren't known to retry, so only a limit makes lifting worth while.
const FAST_APPLY: &str = "--fast-apply --limit *=100";
/// Of each fixture, eight updates and eight replacements that create first.
const CHANGES: usize = 32;

fn stack(version: &str) -> String {
    let pair = |n| {
        let (updated, replaced) = (format!("u{n}"), format!("r{n}-{version}"));
        let pair = things(&[(&updated, &updated, version), ("replaced", &replaced, "v")]);
        pair.replace("\"replaced\"", &format!("\"r{n}\""))
    };
    (0..8).map(pair).collect()
}

/// Each thing that exists, with its value.
fn cloud(project: &Project) -> BTreeMap<String, String> {
    let files = fs::read_dir(project.thing("")).unwrap().map(Result::unwrap);
    let read = |it: fs::DirEntry| {
        (
            it.file_name().into_string().unwrap(),
            fs::read_to_string(it.path()).unwrap(),
        )
    };
    files.map(read).collect()
}

fn outdated(core: Core) -> Project {
    let project = Project::with(core, &stack("old"));
    project.direct(APPLY).success();
    project.write("main.tf", stack("new"));
    project
}

/// The calls of core's that have run for a second and haven't ended.
fn waiting(project: &Project) -> Vec<Value> {
    let profile = project.profile();
    let (mut started, ended) = (profile.records("call_start"), profile.records("call"));
    started.retain(|it| ended.iter().all(|end| end["number"] != it["number"]));
    started.into_iter().cloned().collect()
}

/// Returns once ten changes are at their providers, and tfrelay holds all others.
fn held_apply(project: &Project, rules: &str) -> Running {
    project.clear_journal();
    let mut command = project.relayed_command(FAST_APPLY, APPLY);
    let mut running =
        Running::spawn(command.env("FIXTURE_RULES", format!("{CHANGE}:hold=../release;{rules}")));
    running.until("core has asked for all changes", |_| {
        let waiting = waiting(project);
        // An update's plan may be held too, but a replacement's never is.
        let is_held = |it: &Value| {
            it["method"] == CHANGE || it["address"].as_str().is_some_and(|it| it.contains(".u"))
        };
        waiting.len() == CHANGES
            && waiting.iter().all(is_held)
            && project.journal().count(CHANGE) >= 10
    });
    assert_eq!(project.journal().count(CHANGE), 10);
    running
}

#[track_caller]
fn assert_converges(project: &Project) {
    wait_until("all processes have ended", || {
        project.processes().is_empty()
    });
    project.direct(APPLY).success();
    let wanted = ["sdk", "framework"].into_iter().flat_map(|provider| {
        (0..8).flat_map(move |n| {
            [
                (format!("{provider}-u{n}"), "new".into()),
                (format!("{provider}-r{n}-new"), "v".into()),
            ]
        })
    });
    assert_eq!(cloud(project), wanted.collect());
    let instances = resources(project)
        .into_iter()
        .map(|it| it["instances"].as_array().unwrap().len());
    assert_eq!(Vec::from_iter(instances), [1; CHANGES]);
}

#[test]
#[ignore = "long: four applies on each core"]
fn the_result_is_a_direct_runs() {
    for core in Core::current() {
        // A deposed object's key is random, and core prints it.
        let in_turn = |version| stack(version).replace("destroy = true", "destroy = false");
        let project = Project::with(core, &in_turn("old"));
        project.direct(APPLY).success();
        project.write("main.tf", in_turn("new"));
        for command in [APPLY, "destroy -no-color -auto-approve"] {
            let run = project.compare_with(FAST_APPLY, command);
            assert_eq!(run.profile.records("lifted").len(), 1);
            assert!(run.journal.most_in_flight(&[CHANGE]) <= 10);
        }
    }
}

#[test]
#[ignore = "long: a held call is on record after a second"]
fn ctrl_c_leaves_the_objects_of_held_changes_as_they_were() {
    for core in Core::current() {
        let project = outdated(core);
        let before = resources(&project);
        let mut running = held_apply(&project, "");
        running.signal(Signal::INT);
        running.until("the held ones are given up", |_| {
            waiting(&project).len() == 10
        });
        project.write("../release", "");
        running.wait().failure().says("The change was not made");
        assert_eq!(project.journal().count(CHANGE), 10);
        let after = resources(&project);
        assert!(before.iter().filter(|it| after.contains(it)).count() >= CHANGES - 10);
        assert_converges(&project);
    }
}

#[test]
#[ignore = "long: a held call is on record after a second"]
fn after_a_failure_or_a_crash_the_next_apply_converges() {
    for fault in ["@r3-new:status=13", "@u3:status=13", "/sdk_thing:panic"] {
        let project = outdated(Core::Terraform);
        // A crash comes before any change of its provider has had an effect.
        let mut running = held_apply(&project, &format!("{CHANGE}{fault}"));
        project.write("../release", "");
        running.wait().failure();
        assert_eq!(cloud(&project)["framework-u0"], "new", "{fault}");
        assert_converges(&project);
    }
}

#[test]
#[ignore = "long: a held call is on record after a second"]
fn after_kill_9_the_next_apply_converges() {
    for (kills_relay, kills_core) in [(true, false), (false, true), (true, true)] {
        let project = outdated(Core::Terraform);
        let before = cloud(&project);
        let mut running = held_apply(&project, "");
        let processes = project.processes();
        let is_core = |(_, line): &&(u32, String)| line.contains("-parallelism=+");
        let cores = Vec::from_iter(processes.iter().filter(is_core));
        assert!(!cores.is_empty(), "{processes:?}");
        match (kills_relay, kills_core) {
            (true, true) => running.signal_group(Signal::KILL),
            (true, false) => running.signal(Signal::KILL),
            _ => cores
                .iter()
                .for_each(|(core, _)| signal(*core, Signal::KILL)),
        }
        running.wait();
        wait_until("all processes have ended", || {
            project.processes().is_empty()
        });
        assert_eq!(
            (project.journal().count(CHANGE), cloud(&project)),
            (10, before)
        );
        assert_converges(&project);
    }
}

#[test]
#[ignore = "long: twelve applies"]
fn one_line_says_why_an_apply_goes_at_cores_pace() {
    let project = Project::with(Core::Terraform, &things(&[("a", "a", "v")]));
    let said = |options: &str, command: &str| {
        let stderr = project
            .relayed_with(options, command)
            .success()
            .stderr
            .clone();
        (stderr, !project.profile().records("lifted").is_empty())
    };
    let because = |reason| {
        (
            format!("tfrelay: --fast-apply is not used: {reason}\n"),
            false,
        )
    };
    let cautious = because("it covers no provider that is known to retry a refused request");
    assert_eq!(said("--fast-apply", APPLY), cautious);
    assert_eq!(
        said(FAST_APPLY, "apply -auto-approve -parallelism=50"),
        because("-parallelism is given")
    );
    assert_eq!(
        said("--fast-apply --limit *=100 --no-api-requests", APPLY),
        because("--no-api-requests hides the API's refusals")
    );
    let left = because("registry.terraform.io/hashicorp/sdk stays with core");
    assert_eq!(said("--fast-apply --limit *=100 --bypass sdk", APPLY), left);

    project.write(".tfrelay.toml", "fast-apply = true\nlimit = [\"*=100\"]\n");
    assert_eq!(said("", APPLY), (String::new(), true));
    assert_eq!(said("--no-fast-apply", APPLY), (String::new(), false));
    assert_eq!(said("", "plan"), (String::new(), false));

    let provisioned = |provisioner| {
        format!("resource \"terraform_data\" \"a\" {{\n provisioner {provisioner}\n}}")
    };
    project.write(
        "more.tf",
        provisioned("\"local-exec\" { command = \"true\" }"),
    );
    assert_eq!(
        said("--fast", APPLY),
        because("a provisioner in terraform_data.a in more.tf may run")
    );
    assert!(
        said("", APPLY)
            .0
            .starts_with("tfrelay: running direct, without --fast-apply: ")
    );
    // In a saved plan, only a change of its own resource can run it.
    project.direct("plan -out=saved").success();
    assert_eq!(said("", "apply saved"), (String::new(), true));
}

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn a_provider_whose_refusals_are_seen_gets_more_than_ten_changes() {
    tools("aws");
    let groups = "provider \"aws\" { skip_metadata_api_check = true }\n\
        resource \"aws_sqs_queue\" \"queue\" {\n count = 30\n name = \"queue-${count.index}\"\n}\n\
        resource \"aws_cloudwatch_log_group\" \"group\" {\n count = 30\n name = \"group-${count.index}\"\n}";
    let (mut project, moto) = (Project::with(Core::Terraform, groups), Server::moto());
    let options = "--fast-apply --no-fast-apply=aws_cloudwatch_*";
    let mut running = Running::spawn(
        &mut project
            .use_aws_endpoint(&moto)
            .relayed_command(options, APPLY),
    );
    let requests = |operation: &str| {
        let profile = project.profile();
        profile
            .records("request")
            .iter()
            .filter(|it| it["operation"] == operation)
            .count()
    };
    // A queue takes 25 s, which there is no need to wait for.
    running.until("all are being created", |_| {
        requests("CreateQueue") == 30 && count(&project, "call", CHANGE) >= 30
    });
    let profile = project.profile();
    let at = |call: &Value, field: &str| {
        call["start_us"].as_u64().unwrap() + call[field].as_u64().unwrap_or(0)
    };
    let changes = profile.calls(CHANGE);
    assert!(
        changes
            .iter()
            .all(|it| it["type_name"] == "aws_cloudwatch_log_group")
    );
    for sent in changes.iter().map(|it| at(it, "limited_us")) {
        let beside = changes
            .iter()
            .filter(|it| (at(it, "limited_us")..at(it, "duration_us")).contains(&sent));
        // The clock is read a moment after a call has given up its place.
        assert!(beside.count() <= 12);
    }
    running.signal(Signal::INT);
    running.wait().failure();
}
