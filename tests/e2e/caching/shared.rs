//! `--remote-cache`, against a real Redis and a real S3 server.

use std::fs;
use std::net::TcpListener;

use tfrelay_tests::{Comparison, Core, Project, SharedStore, free_port};

use super::{PLAN, THINGS, VALIDATE, serve, trusting, warnings};

fn runner(url: &str) -> Project {
    let mut project = trusting(Core::Terraform, THINGS);
    project
        .env("TFRELAY_REMOTE_CACHE", url)
        .env("TFRELAY_CACHE_SECRET", "the team's secret");
    project
}

/// What the last run's profile says of the store.
fn state(project: &Project) -> String {
    let profile = project.profile();
    let [record] = profile.records("remote_cache")[..] else {
        panic!("there must be one record");
    };
    record["state"].as_str().unwrap().into()
}

fn forget(project: &Project) {
    let _ = fs::remove_dir_all(project.cache_directory());
}

fn with_empty_cache(project: &Project, options: &str, command: &str) -> Comparison {
    forget(project);
    project.compare_with(options, command)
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
    assert_eq!(
        (store.names(), state(&untrusted)),
        (vec![], "write_denied".into())
    );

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
    assert_eq!(state(&project), "fine");
    project.relayed(VALIDATE).success();
    assert_eq!(state(&project), "not_asked");
    project.tfrelay("doctor").success().says("remote answers");

    project.env("TFRELAY_CACHE_SECRET", "a guess");
    let guessed = with_empty_cache(&project, "--remote-cache-read-only", VALIDATE);
    assert!(guessed.profile.outcomes("remote_hit").is_empty());
    assert_eq!(state(&project), "other_secret");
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
#[ignore = "ci: Redis"]
fn redis_is_shared_and_distrusted() {
    let store = SharedStore::redis();
    let url = store.url.replace("//", "//reader:reader@");
    shares_and_distrusts(&store, |project| {
        project.env("TFRELAY_REMOTE_CACHE", &url);
    });
}

#[test]
#[ignore = "ci: SeaweedFS"]
fn s3_is_shared_and_distrusted() {
    shares_and_distrusts(&SharedStore::s3(), |project| {
        project
            .env("AWS_ACCESS_KEY_ID", "reader")
            .env("AWS_SECRET_ACCESS_KEY", "reader");
    });
}

#[test]
#[ignore = "ci: Redis"]
fn slow_answers_are_shared_and_quick_ones_cost_no_round_trip() {
    let store = SharedStore::redis();
    let mut project = runner(&store.url);
    let quick = "resource \"sdk_thing\" \"many\" {\ncount = 40\nname = count.index\n}\n";
    project.write(
        "main.tf",
        format!("{quick}resource \"framework_thing\" \"slow\" {{ name = \"slow\" }}"),
    );
    let run = |project: &Project| {
        forget(project);
        store.redis_command(&["config", "resetstat"]);
        let options = "--cache-plan * --cache-ignore-env FIXTURE_RULES";
        let outcome = project.relayed_with(options, "plan -no-color -parallelism=1");
        outcome.success().stdout.clone()
    };
    // The first answer is slow enough to be uploaded, and the second can come only from the store.
    let [first, second] = ["sleep=100ms", "wait=never"].map(|action| {
        run(project.env(
            "FIXTURE_RULES",
            format!("PlanResourceChange/framework_thing:{action}"),
        ))
    });
    assert_eq!(first, second);

    let profile = project.profile();
    let slow = profile
        .calls("PlanResourceChange")
        .into_iter()
        .find(|call| call["type_name"] == "framework_thing");
    assert_eq!(slow.unwrap()["cache"], "remote_hit");
    // Only a call that outlasted its head start may have asked; so may the look-ups of the two
    // packages' protocols.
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
#[ignore = "long: many runs of core"]
fn a_dead_or_silent_store_costs_one_warning_without_its_password() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    for (port, expected, text) in [
        (free_port(), "unreachable", "can't be reached"),
        (
            silent.local_addr().unwrap().port(),
            "too_slow",
            "is too slow",
        ),
    ] {
        let timeout = if expected == "too_slow" {
            "50ms"
        } else {
            "10m"
        };
        for url in [
            format!("redis://:hunter2@127.0.0.1:{port}?timeout={timeout}"),
            format!("s3://cache?endpoint=http://127.0.0.1:{port}&timeout={timeout}"),
        ] {
            let project = runner(&url);
            let outcome = project.compare(PLAN).relayed;
            assert_eq!(state(&project), expected, "{url}");
            assert_eq!(warnings(&outcome.stderr).len(), 1, "{outcome}");
            assert!(!outcome.success().says(text).stderr.contains("hunter2"));
        }
    }
}

#[test]
fn bad_settings_stop_before_core_runs_unless_disabled() {
    let project = runner("http://user:hunter2@127.0.0.1:1");
    assert!(
        !project
            .relayed(PLAN)
            .failure()
            .says("redis://")
            .stderr
            .contains("hunter2")
    );
    project.relayed_with("--disable", PLAN).success();
}

#[test]
#[ignore = "ci: Redis"]
fn a_wrong_or_missing_password_is_reported_as_denied() {
    let store = SharedStore::redis();
    store.redis_command(&["config", "set", "requirepass", "the password"]);
    for (user, expected) in [
        (":hunter2@", "denied"),
        ("reader:hunter2@", "denied"),
        ("", "denied"),
        (":the%20password@", "fine"),
    ] {
        let project = runner(&store.url.replace("//", &format!("//{user}")));
        let stderr = with_empty_cache(&project, "", VALIDATE).relayed.stderr;
        assert_eq!(state(&project), expected, "{user}");
        assert_eq!(stderr.contains("denied access"), expected == "denied");
        assert!(!stderr.contains("hunter2"));
    }
}

#[test]
#[ignore = "ci: Redis"]
fn without_its_secret_every_command_warns_and_leaves_the_store_alone() {
    let store = SharedStore::redis();
    let mut project = runner(&store.url);
    // A fork's pull request gets an empty variable for each secret.
    project.env("TFRELAY_CACHE_SECRET", "");
    let warning = "needs TFRELAY_CACHE_SECRET";
    for command in ["version", "init", VALIDATE] {
        let outcome = project.relayed(command);
        assert_eq!(warnings(&outcome.success().says(warning).stderr).len(), 1);
    }
    assert_eq!(state(&project), "no_secret");
    assert_eq!(project.compare(VALIDATE).journal.starts(), 0);
    project.tfrelay("doctor").failure().says("PROBLEM");

    let (server, served) = serve(&project);
    assert!(server.stderr().contains(warning));
    project.relayed_with(&served, PLAN).success();
    assert_eq!(
        (state(&project), store.names()),
        ("no_secret".into(), vec![])
    );
}

#[test]
#[ignore = "ci: SeaweedFS"]
fn a_profile_with_a_credential_process_reaches_s3() {
    let store = SharedStore::s3();
    let mut project = runner(&store.url);
    let answer = r#"{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "'$1'"}"#;
    let script = project.script("../home/log in", &format!("echo '{answer}'"));
    let profile = |name, key| {
        let script = script.display();
        format!("[profile {name}]\ncredential_process = \"{script}\" {key}\n")
    };
    project.write(
        "../home/.aws/config",
        profile("team", "test") + &profile("stale", "wrong"),
    );
    project
        .unset("AWS_ACCESS_KEY_ID")
        .unset("AWS_SECRET_ACCESS_KEY");
    for (profile, expected) in [
        ("stale", "denied"),
        ("none", "misconfigured"),
        ("team", "fine"),
    ] {
        with_empty_cache(project.env("AWS_PROFILE", profile), "", VALIDATE);
        assert_eq!(state(&project), expected);
    }
    assert_eq!(with_empty_cache(&project, "", VALIDATE).journal.starts(), 0);
}
