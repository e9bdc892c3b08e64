//! `--remote-cache`, against a real Redis and a real S3 server.

use std::fs;
use std::net::TcpListener;

use tfrelay_tests::{Core, Project, SharedStore, free_port};

use super::{PLAN, THINGS, warnings};

const VALIDATE: &str = "validate -no-color";

fn runner(url: &str) -> Project {
    let mut project = Project::with(Core::Terraform, THINGS);
    project
        .env("TFRELAY_REMOTE_CACHE", url)
        .env("TFRELAY_CACHE_SECRET", "the team's secret");
    project
}

fn forget(project: &Project) {
    let _ = fs::remove_dir_all(project.cache_directory());
}

/// On a loaded machine a real store may rightly be given up on as slow; that run is made again.
fn with_empty_cache(project: &Project, options: &str, command: &str) -> tfrelay_tests::Comparison {
    let mut runs = (0..10).map(|_| {
        forget(project);
        project.compare_with(options, command)
    });
    runs.find(|run| !run.relayed.stderr.contains("too slow"))
        .expect("the store was always too slow")
}

fn shares_and_distrusts(store: &SharedStore, as_reader: impl Fn(&mut Project)) {
    let mut project = runner(&store.url);
    with_empty_cache(&project, "--remote-cache-read-only", VALIDATE);
    assert_eq!(store.names(), [""; 0]);

    // It takes the store's own credentials to hold a run to reading.
    let mut untrusted = runner(&store.url);
    as_reader(&mut untrusted);
    assert_eq!(
        warnings(&with_empty_cache(&untrusted, "", VALIDATE).relayed.stderr).len(),
        1
    );
    assert_eq!(store.names(), [""; 0]);

    assert_eq!(with_empty_cache(&project, "", VALIDATE).relayed.stderr, "");
    as_reader(&mut project);
    let fresh = with_empty_cache(&project, "--remote-cache-read-only", VALIDATE);
    assert_eq!(
        (fresh.journal.starts(), fresh.relayed.stderr.as_str()),
        (0, "")
    );
    assert_eq!(
        fresh.profile.outcomes("remote_hit").len(),
        fresh.profile.records("call").len()
    );
    project.tfrelay("doctor").success().says("remote answers");

    project.env("TFRELAY_CACHE_SECRET", "a guess");
    assert!(
        with_empty_cache(&project, "--remote-cache-read-only", VALIDATE)
            .profile
            .outcomes("remote_hit")
            .is_empty()
    );
    project.env("TFRELAY_CACHE_SECRET", "the team's secret");
    assert!(store.names().len() >= 8);
    store
        .names()
        .iter()
        .for_each(|name| store.overwrite(name, &format!("tfrelay\x01{}", "forged".repeat(20))));
    let forged = with_empty_cache(&project, "--remote-cache-read-only", VALIDATE);
    assert!(forged.profile.outcomes("remote_hit").is_empty() && forged.journal.starts() == 2);
}

#[test]
fn redis_is_shared_and_distrusted() {
    let store = SharedStore::redis();
    let url = store.url.replace("//", "//reader:reader@");
    shares_and_distrusts(&store, |project| {
        project.env("TFRELAY_REMOTE_CACHE", &url);
    });
}

#[test]
fn s3_is_shared_and_distrusted() {
    shares_and_distrusts(&SharedStore::s3(), |project| {
        project
            .env("AWS_ACCESS_KEY_ID", "reader")
            .env("AWS_SECRET_ACCESS_KEY", "reader");
    });
}

#[test]
fn slow_answers_are_shared_and_quick_ones_cost_no_round_trip() {
    let store = SharedStore::redis();
    let mut project = runner(&store.url);
    let quick = "resource \"sdk_thing\" \"many\" {\ncount = 40\nname = count.index\n}\n";
    project.write(
        "main.tf",
        format!("{quick}resource \"framework_thing\" \"slow\" {{ name = \"slow\" }}"),
    );
    project.env(
        "FIXTURE_RULES",
        "PlanResourceChange/framework_thing:sleep=3s",
    );
    let options = "--cache-plan *";
    let run = |project: &Project| {
        forget(project);
        store.redis_command(&["config", "resetstat"]);
        project
            .relayed_with(options, "plan -no-color -parallelism=1")
            .success()
            .stdout
            .clone()
    };
    assert_eq!(run(&project), run(&project));

    let profile = project.profile();
    let slow = profile
        .calls("PlanResourceChange")
        .into_iter()
        .find(|call| call["type_name"] == "framework_thing");
    assert_eq!(slow.unwrap()["cache"], "remote_hit");
    // Only a call that outlasted its head start may have asked; so may the two protocols' look-ups.
    let calls = profile.records("call");
    let may_ask = calls
        .iter()
        .filter(|call| call["configured"] == false || call["duration_us"].as_u64() >= Some(25_000))
        .count();
    let statistics = store.redis_command(&["info", "stats"]);
    let number = |name| {
        statistics
            .lines()
            .find_map(|line| line.strip_prefix(name)?.trim().parse::<usize>().ok())
            .unwrap()
    };
    assert!(
        number("keyspace_hits:") + number("keyspace_misses:") <= may_ask + 2,
        "{statistics}"
    );
}

#[test]
fn a_dead_or_silent_store_costs_one_warning_without_its_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for port in [free_port(), silent.local_addr().unwrap().port()] {
        for url in [
            format!("redis://:hunter2@127.0.0.1:{port}"),
            format!("s3://cache?endpoint=http://127.0.0.1:{port}"),
        ] {
            let outcome = runner(&url).compare(PLAN).relayed;
            assert_eq!(warnings(&outcome.stderr).len(), 1, "{outcome}");
            assert!(
                !outcome
                    .success()
                    .says("remote cache")
                    .stderr
                    .contains("hunter2")
            );
        }
    }
}

#[test]
fn bad_settings_stop_before_core_runs_unless_disabled() {
    let mut project = runner("http://user:hunter2@127.0.0.1:1");
    assert!(
        !project
            .relayed(PLAN)
            .failure()
            .says("redis://")
            .stderr
            .contains("hunter2")
    );
    project
        .env("TFRELAY_REMOTE_CACHE", "redis://127.0.0.1:1")
        .unset("TFRELAY_CACHE_SECRET");
    assert_eq!(
        project
            .relayed(PLAN)
            .says("needs TFRELAY_CACHE_SECRET")
            .code,
        1
    );
    project.relayed_with("--disable", PLAN).success();
}
