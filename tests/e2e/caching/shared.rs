//! `--remote-cache`, against a real Redis and a real S3 server.

use std::fs;
use std::net::TcpListener;

use tfrelay_tests::{Core, Outcome, Project, Running, SharedStore, free_port, tfrelay_binary};

use super::{PLAN, THINGS, warnings};

const VALIDATE: &str = "validate -no-color";

fn runner(url: &str) -> Project {
    let mut project = Project::with(Core::Terraform, THINGS);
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

/// On a loaded machine a real store may rightly be given up on as slow; that run is made again.
fn with_empty_cache(project: &Project, options: &str, command: &str) -> tfrelay_tests::Comparison {
    let mut runs = (0..10).map(|_| {
        forget(project);
        project.compare_with(options, command)
    });
    runs.find(|run| !run.relayed.stderr.contains("too slow"))
        .expect("the store was always too slow")
}

/// The same for any other command.
fn in_time(run: impl Fn() -> Outcome) -> Outcome {
    let mut runs = (0..10).map(|_| run());
    runs.find(|outcome| !outcome.to_string().contains("too slow"))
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
    in_time(|| project.tfrelay("doctor"))
        .success()
        .says("remote answers");

    project.env("TFRELAY_CACHE_SECRET", "a guess");
    let told = (0..10).any(|attempt| {
        let guessed = with_empty_cache(&project, "--remote-cache-read-only", VALIDATE);
        assert!(guessed.profile.outcomes("remote_hit").is_empty());
        let told = state(&project) == "other_secret";
        if !told {
            // A writer that has used up its time for the store leaves no mark of its secret.
            let mut writer = runner(&store.url);
            writer.env("TFRELAY_CACHE_SECRET", format!("secret {attempt}"));
            writer.relayed(VALIDATE).success();
        }
        told
    });
    assert!(told);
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
        let outcome = in_time(|| {
            forget(project);
            store.redis_command(&["config", "resetstat"]);
            project.relayed_with(options, "plan -no-color -parallelism=1")
        });
        outcome.success().stdout.clone()
    };
    assert_eq!(run(&project), run(&project));

    let profile = project.profile();
    let slow = profile
        .calls("PlanResourceChange")
        .into_iter()
        .find(|call| call["type_name"] == "framework_thing");
    assert_eq!(slow.unwrap()["cache"], "remote_hit");
    // Only a call that outlasted its head start may have asked; so may the look-ups of the two
    // packages' evidence and protocols.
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
        number("keyspace_hits:") + number("keyspace_misses:") <= may_ask + 4,
        "{statistics}"
    );
}

#[test]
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
        for url in [
            format!("redis://:hunter2@127.0.0.1:{port}"),
            format!("s3://cache?endpoint=http://127.0.0.1:{port}"),
        ] {
            let project = runner(&url);
            let outcome = match expected {
                "too_slow" => project.compare(PLAN).relayed,
                _ => with_empty_cache(&project, "", VALIDATE).relayed,
            };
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

    let socket = project.root().join("relay.sock").display().to_string();
    let serve = format!("serve --spares 0 --socket {socket}");
    let mut server = Running::spawn(&mut project.command(tfrelay_binary(), &serve));
    server.until("it listens", |server| {
        server.stderr().contains("serving on")
    });
    assert!(server.stderr().contains(warning));
    project
        .relayed_with(&format!("--server {socket}"), PLAN)
        .success();
    assert_eq!(
        (state(&project), store.names()),
        ("no_secret".into(), vec![])
    );
}

#[test]
fn a_profile_with_a_slow_credential_process_reaches_s3() {
    let store = SharedStore::s3();
    let mut project = runner(&store.url);
    let answer = r#"{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "'$1'"}"#;
    // It takes longer than a run waits for the store.
    let script = project.script("../home/log in", &format!("sleep 1; echo '{answer}'"));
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
