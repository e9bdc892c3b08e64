//! Variables leave a package's keys by evidence, and by nothing less.

use std::fs;

use serde_json::{Value, json};
use tfrelay_tests::{Core, Project, Running, SharedStore};

use super::{PLAN, THINGS, miss_reasons};

const VALIDATE: &str = "validate -no-color";
const JOB_VARIABLES: &str =
    "GITHUB_ARTIFACTS CI_TRACEPARENT ATUIN_HISTORY_ID CIRCLE_BUILD_NUM BUILDKITE_JOB_ID";
const THING: &str = r#"resource "sdk_thing" "a" { name = "a" }"#;

fn begin_job(project: &mut Project, job: u32) -> &mut Project {
    for name in JOB_VARIABLES.split_whitespace() {
        project.env(name, format!("job-{job}"));
    }
    project
}

/// How many providers a `validate` starts.
fn starts(project: &Project) -> usize {
    project.relayed(VALIDATE).success();
    project.journal().starts()
}

#[test]
fn unknown_job_variables_stop_counting_from_the_third_run() {
    let mut project = Project::with(Core::Terraform, THINGS);
    let started = [1, 2, 3].map(|job| starts(begin_job(&mut project, job)));
    assert_eq!(started, [2, 2, 0]);
    let journal = begin_job(&mut project, 4).compare(PLAN).journal;
    assert_eq!(journal.count("GetProviderSchema"), 0);
    let profile = project.profile();
    assert!(
        profile
            .outcomes("miss")
            .iter()
            .all(|call| call["configured"] == true)
    );

    // Configured calls still count every variable.
    let journal = begin_job(&mut project, 5).compare(PLAN).journal;
    assert_eq!(journal.count("ValidateResourceConfig"), 2);
    project
        .tfrelay("doctor --variables")
        .success()
        .says("ignores the values of ATUIN_HISTORY_ID, BUILDKITE_JOB_ID");

    // A variable that the package names misses whatever the schema, and alone takes the blame.
    for (job, store) in [(6, "one"), (7, "two"), (8, "three")] {
        begin_job(&mut project, job).env("FIXTURE_STORE", store);
        assert_eq!(starts(&project), 2);
        assert_eq!(
            miss_reasons(&project),
            [json!({"environment": ["FIXTURE_STORE"]})]
        );
    }
}

#[test]
fn a_new_request_is_not_blamed_on_variables_that_do_not_count() {
    let mut project = Project::with(Core::Tofu, THING);
    for job in 1..=2 {
        starts(begin_job(&mut project, job));
    }
    project.write("more.tf", r#"resource "sdk_thing" "b" { name = "b" }"#);
    starts(begin_job(&mut project, 3));
    assert_eq!(miss_reasons(&project), ["new_request"]);
}

#[test]
fn a_variable_whose_name_is_built_at_run_time_still_misses() {
    let mut project = Project::with(Core::Terraform, r#"resource "sdk_built" "a" {}"#);
    let values = [
        "true-a", "other", "true-a", "another", "other", "true-b", "true",
    ];
    for (job, value) in (1..).zip(values) {
        begin_job(&mut project, job).env("FIXTURE_BUILT", value);
        let relayed = project.compare(VALIDATE).relayed;
        assert_eq!(relayed.code == 0, value.starts_with("true"), "{value}");
    }
    assert_eq!(
        starts(begin_job(&mut project, 9).env("FIXTURE_BUILT", "true-a")),
        0
    );
}

#[test]
fn two_values_that_agree_never_speak_for_a_switch_and_verify_undoes_them() {
    let mut project = Project::with(Core::Tofu, r#"resource "sdk_built" "a" {}"#);
    for value in ["one", "two"] {
        project
            .env("FIXTURE_BUILT", value)
            .relayed(VALIDATE)
            .failure();
    }
    // The documented exception, which also shows that the package doesn't hold the name.
    project
        .env("FIXTURE_BUILT", "true-a")
        .relayed(VALIDATE)
        .failure();
    project
        .env("FIXTURE_BUILT", "true")
        .compare(VALIDATE)
        .relayed
        .success();

    project.env("FIXTURE_BUILT", "true-a");
    project
        .relayed_with("--verify", VALIDATE)
        .success()
        .says("differs from the live one");
    for value in ["true-a", "one", "two", "true-b"] {
        project.env("FIXTURE_BUILT", value).compare(VALIDATE);
    }
}

#[test]
fn a_variable_that_the_request_names_keeps_counting() {
    let checked = r#"resource "framework_checked" "a" { env = "OUR_OWN_SETTING" }"#;
    let mut project = Project::with(Core::Terraform, checked);
    for value in ["one", "two"] {
        starts(project.env("OUR_OWN_SETTING", value));
    }
    assert_eq!(starts(project.env("OUR_OWN_SETTING", "one")), 0);
    project
        .env("OUR_OWN_SETTING", "invalid")
        .compare(VALIDATE)
        .relayed
        .failure();
    assert_eq!(
        project.profile().calls("GetProviderSchema")[0]["cache"],
        "hit"
    );
    assert_eq!(
        miss_reasons(&project),
        [json!({"environment": ["OUR_OWN_SETTING"]})]
    );
    // The first run proves that the schema doesn't mind its absence, and the second relies on that.
    for _ in 0..2 {
        project
            .unset("OUR_OWN_SETTING")
            .compare(VALIDATE)
            .relayed
            .failure();
    }
}

#[test]
fn units_with_their_own_inputs_share_one_schema_even_when_they_run_at_once() {
    let mut project = Project::new(Core::Terraform);
    project.env("FIXTURE_PADDING", "1100");
    for unit in 0..5 {
        let thing = format!("resource \"sdk_thing\" \"a\" {{ name = \"{unit}\" }}");
        project.write(format!("unit{unit}/main.tf"), thing);
        project.direct(&format!("-chdir=unit{unit} init")).success();
    }
    let start = |unit: u32, command: &str| {
        let mut command = project.relayed_command("", &format!("-chdir=unit{unit} {command}"));
        Running::spawn(command.env(format!("TF_VAR_of_unit_{unit}"), "value"))
    };
    for mut running in [0, 1, 2].map(|unit| start(unit, VALIDATE)) {
        running.wait().success();
    }
    for unit in 0..3 {
        start(unit, VALIDATE).wait().success();
        assert_eq!(miss_reasons(&project), Vec::<Value>::new());
    }
    // These two have names that no run has seen.
    for unit in [3, 4] {
        start(unit, PLAN).wait().success();
        assert_eq!(project.profile().calls("GetSchema")[0]["cache"], "hit");
        assert_eq!(miss_reasons(&project), ["new_request"]);
    }
    let entries = fs::read_dir(project.cache_directory().join("entries-v1")).unwrap();
    let sizes: Vec<_> = entries
        .map(|entry| entry.unwrap().metadata().unwrap().len())
        .collect();
    let largest = sizes.iter().max().unwrap();
    assert_eq!(
        sizes.iter().filter(|size| **size > largest / 2).count(),
        1,
        "{sizes:?}"
    );
}

#[test]
fn a_fresh_runner_gets_what_others_learned_and_a_reader_teaches_nothing() {
    let store = SharedStore::redis();
    let mut project = Project::with(Core::Tofu, THING);
    project
        .env("TFRELAY_REMOTE_CACHE", &store.url)
        .env("TFRELAY_CACHE_SECRET", "the team's secret");
    let mut job = 0;
    let mut fresh_runner = |options| {
        job += 1;
        let _ = fs::remove_dir_all(project.cache_directory());
        let outcome = begin_job(&mut project, job).relayed_with(options, VALIDATE);
        (outcome.success().stderr.is_empty()).then(|| project.journal().starts())
    };
    let reading = "--remote-cache-read-only";
    // On a loaded machine a real store may rightly be given up on as slow; then all starts again.
    let mut attempts = (0..10).map(|_| {
        store.redis_command(&["flushall"]);
        ["", reading, reading, "", "", reading]
            .into_iter()
            .map(&mut fresh_runner)
            .collect()
    });
    let started: Option<Vec<_>> = attempts.find_map(|started| started);
    assert_eq!(started.unwrap(), [1, 1, 1, 1, 0, 0]);
}
