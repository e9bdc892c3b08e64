//! Budgets and limits that several runs share. The scheduler has its own tests, on a virtual clock.

use serde_json::{Value, json};
use tfrelay_tests::{Core, Project, Running, Server, SharedStore, Signal, wait_until};

use super::{PLAN, report, services};

const UNLOCKED: &str = "plan -no-color -lock=false";
const SECRET: &str = "0123456789abcdef0123456789abcdef";

#[test]
#[ignore = "ci: the AWS provider, moto and Redis"]
fn a_runner_with_an_empty_cache_gets_the_rate_that_another_learned() {
    let ((mut project, [_throttled, moto]), redis) = (
        services(6, "-delay 20ms -quota iam=2/2"),
        SharedStore::redis(),
    );
    project
        .env("TFRELAY_CACHE_SECRET", SECRET)
        .env("TFRELAY_REMOTE_CACHE", &redis.url)
        .compare_with("--fast", PLAN)
        .relayed
        .says("No changes");
    let names = redis.redis_command(&["KEYS", "*ledger/*"]);
    assert!(!names.contains("IAM") && !names.contains("123456789012"));
    let read = |name| serde_json::from_str::<Value>(&redis.redis_command(&["GET", name])).unwrap();
    let mut refused = Vec::from_iter(names.lines().map(|name| (name, read(name))));
    refused.retain(|(_, quota)| quota["hits"] != 0);
    let [(name, quota)] = &mut refused[..] else {
        panic!("only IAM refuses: {refused:?}")
    };

    // What so short a run measures depends on the machine's speed, so a known rate takes its place.
    // Nothing refuses from here on, so a rate in the report can only have come through Redis.
    quota["rate"] = json!({"per_second": 40.0, "burst": 2.0});
    redis.redis_command(&["SET", name, &quota.to_string()]);
    let api = Server::faraway(&moto, "-delay 20ms");
    project.use_aws_proxy(&api);
    project
        .relayed_with("--fast --cache-dir ../other", PLAN)
        .success();
    let service = &report(&project)["api_services"][0];
    assert_eq!(service["service"], "IAM");
    assert_eq!(service["paced_rate"].as_f64().map(f64::round), Some(40.0));
}

fn things(count: usize, rules: &str) -> Project {
    let main = format!(
        "resource \"sdk_thing\" \"t\" {{\n count = {count}\n name = \"t${{count.index}}\"\n}}"
    );
    let mut project = Project::with(Core::Terraform, &main);
    project.direct("apply -auto-approve").success();
    project
        .env("FIXTURE_RULES", rules)
        .env("TFRELAY_CACHE_SECRET", SECRET)
        .clear_journal();
    project
}

#[test]
fn a_count_holds_across_runs_on_one_machine() {
    assert_two_reads_at_once(None);
}

#[test]
#[ignore = "ci: Redis"]
fn a_count_holds_across_runs_through_redis() {
    assert_two_reads_at_once(Some(&SharedStore::redis()));
}

fn assert_two_reads_at_once(redis: Option<&SharedStore>) {
    // Reads linger, so that a third would show.
    let project = things(8, "ReadResource:wait=../gate;ReadResource:sleep=50ms");
    let runs = [0, 1, 2].map(|number| {
        let store =
            redis.map(|redis| format!("--cache-dir ../cache{number} --remote-cache {}", redis.url));
        let options = format!(
            "--fast --shared-limit sdk=2:reads {}",
            store.unwrap_or_default()
        );
        Running::spawn(&mut project.relayed_command(&options, UNLOCKED))
    });
    wait_until("every run is configured, and two reads overlap", || {
        let journal = project.journal();
        journal.count("ConfigureProvider") == 3 && journal.events("waiting").len() >= 2
    });
    project.write("../gate", "");
    for mut run in runs {
        run.wait().success().says("No changes");
    }
    assert_eq!(project.journal().count("ReadResource"), 24);
    assert_eq!(project.journal().most_in_flight(&["ReadResource"]), 2);
}

#[test]
fn a_rate_holds_across_runs_and_can_be_narrowed_to_reads() {
    let mut project = things(4, "");
    project.write(".tfrelay.toml", "shared-limit = [\"sdk=120/m:reads\"]");
    let runs = [0, 1].map(|_| Running::spawn(&mut project.relayed_command("", UNLOCKED)));
    for mut run in runs {
        run.wait().success();
    }
    let journal = project.journal();
    let configured = journal.calls("ConfigureProvider")[0].at_us;
    // A call may come late, but never early. With a limit for each run, the last could come after 1.5 s.
    let last = journal.calls("ReadResource")[7].at_us - configured;
    assert!(last >= 3_500_000, "{last}");
    project
        .env("TFRELAY_SHARED_LIMIT", "sdk=1/h:reads")
        .relayed("plan -refresh=false")
        .success();
}

#[test]
#[ignore = "ci: Redis"]
fn a_killed_run_and_a_stalled_redis_hold_nobody_up() {
    let (mut project, redis) = (things(2, "ReadResource:hang"), SharedStore::redis());
    let options = format!("--shared-limit sdk=1 --remote-cache {}", redis.url);
    let mut killed = Running::spawn(&mut project.relayed_command(&options, UNLOCKED));
    killed.until("it has the only place", |_| {
        project.journal().count("ReadResource") == 1
    });
    killed.signal_group(Signal::KILL);
    killed.wait();
    project
        .unset("FIXTURE_RULES")
        .relayed_with(&options, UNLOCKED)
        .success()
        .says("No changes");
    redis.redis_command(&["CLIENT", "PAUSE", "600000"]);
    let stalled = options.split('?').next().unwrap();
    project
        .relayed_with(stalled, UNLOCKED)
        .success()
        .says("No changes");
}
