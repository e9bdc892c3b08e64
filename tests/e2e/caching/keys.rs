//! With `--trust-cache`, what changes an answer costs a miss, with its reason; what doesn't, doesn't.

use std::fs;

use serde_json::{Value, json};
use tfrelay_tests::Core;

use super::{PLAN, THINGS, VALIDATE, miss_reasons, trusting, warnings};

#[test]
fn a_variable_that_changes_the_schema_misses_and_is_named() {
    let mut project = trusting(Core::Terraform, r#"resource "sdk_extra" "a" {}"#);
    project.env("FIXTURE_EXTRA", "true").relayed(VALIDATE);
    project.env("FIXTURE_EXTRA", "a-value-that-is-not-shown");
    project
        .compare(VALIDATE)
        .relayed
        .failure()
        .says("Invalid resource type");
    assert_eq!(
        miss_reasons(&project),
        [json!({"environment": ["FIXTURE_EXTRA"]})]
    );
    let report = project.tfrelay("report");
    report.says("the environment changed: FIXTURE_EXTRA");
    assert!(!report.stdout.contains("a-value-that-is-not-shown"));
}

#[test]
fn a_new_ci_job_starts_no_provider_to_validate() {
    let names = "GITHUB_RUN_ID GITHUB_RUN_ATTEMPT GITHUB_SHA GITHUB_REF GITHUB_REF_NAME GITHUB_ENV GITHUB_OUTPUT GITHUB_JOB \
        GITHUB_TOKEN RUNNER_NAME ACTIONS_RUNTIME_TOKEN ACTIONS_ID_TOKEN_REQUEST_TOKEN ACTIONS_ID_TOKEN_REQUEST_URL CI_JOB_ID \
        CI_JOB_TOKEN CI_PIPELINE_ID CI_COMMIT_SHA CI_RUNNER_ID CI_PROJECT_DIR CI_REPOSITORY_URL GITLAB_USER_LOGIN BUILD_NUMBER \
        BUILD_URL GIT_COMMIT NODE_NAME WORKSPACE JENKINS_NODE_COOKIE PULL_NUM HEAD_COMMIT DIR PLANFILE USER_NAME HOSTNAME \
        POD_NAME AWS_SESSION_TOKEN TF_VAR_password";
    let mut project = trusting(Core::Tofu, THINGS);
    for job in 1..=2 {
        for name in names.split_whitespace() {
            project.env(name, format!("job-{job}"));
        }
        project.env(&format!("SERVICE{job}_SERVICE_HOST"), "127.0.0.1");
        project.relayed(VALIDATE).success();
    }
    assert_eq!(
        (project.journal().starts(), miss_reasons(&project)),
        (0, Vec::<Value>::new())
    );
}

#[test]
fn users_extend_both_lists_of_variables() {
    let mut project = trusting(Core::Terraform, THINGS);
    for job in ["one", "two"] {
        project.env("OUR_JOB", job).env("OUR_PW", job);
        project
            .relayed_with(
                "--cache-ignore-env OUR_J* --cache-credential-env OUR_PW",
                VALIDATE,
            )
            .success();
    }
    assert_eq!(project.journal().starts(), 0);
}

#[test]
fn a_file_that_a_validator_reads_is_followed() {
    for provider in ["framework", "sdk"] {
        let project = trusting(
            Core::Terraform,
            &format!(r#"resource "{provider}_checked" "a" {{ file = "clé d'accès" }}"#),
        );
        project
            .write("clé d'accès", "good")
            .relayed(VALIDATE)
            .success();
        project
            .write("clé d'accès", "invalid")
            .compare(VALIDATE)
            .relayed
            .failure();
        assert_eq!(miss_reasons(&project), ["paths"]);
        fs::remove_file(project.path("clé d'accès")).unwrap();
        project.compare(VALIDATE).relayed.failure();
    }
}

#[test]
fn validation_on_a_configured_provider_follows_its_configuration() {
    let configuration = r#"
        variable "region" { default = "north" }
        provider "framework" { region = var.region }
        resource "framework_checked" "a" { region = "north" }
    "#;
    let project = trusting(Core::Terraform, configuration);
    project.relayed(PLAN).success();
    assert_eq!(
        project
            .compare(PLAN)
            .journal
            .count("ValidateResourceConfig"),
        0
    );
    project
        .compare("plan -no-color -var region=south")
        .relayed
        .failure();
    assert!(miss_reasons(&project).contains(&"configuration".into()));

    // In apply it is live, in both walks.
    assert_eq!(
        project
            .compare("apply -no-color -auto-approve")
            .journal
            .count("ValidateResourceConfig"),
        2
    );
}

#[test]
fn warnings_replay_as_they_came() {
    let project = trusting(
        Core::Tofu,
        r#"resource "sdk_checked" "a" { warn = "mind the gap" }"#,
    );
    project.relayed(VALIDATE).success();
    let warm = project.compare(VALIDATE);
    warm.relayed.says("mind the gap");
    assert_eq!(warm.journal.starts(), 0);
}

#[test]
fn excluded_providers_and_types_are_asked_every_time() {
    let project = trusting(Core::Terraform, THINGS);
    project.relayed(VALIDATE).success();
    let journal = project
        .compare_with("--cache-exclude hashicorp/sdk,framework_th*", VALIDATE)
        .journal;
    assert_eq!(
        Vec::from_iter(
            journal
                .calls("GetProviderSchema")
                .iter()
                .map(|call| call.provider.as_str())
        ),
        ["sdk"]
    );
    assert_eq!(journal.count("ValidateResourceConfig"), 2);
}

#[test]
fn verify_catches_a_validator_that_depends_on_the_clock() {
    let mut project = trusting(
        Core::Terraform,
        r#"resource "framework_checked" "a" { not_after = "2100-01-01T00:00:00Z" }"#,
    );
    let clock = project.root().join("clock");
    project
        .env("FIXTURE_CLOCK", &clock)
        .relayed(VALIDATE)
        .success();
    assert!(warnings(&project.compare_with("--verify", VALIDATE).relayed.stderr).is_empty());
    assert_eq!(
        project.profile().outcomes("verified").len(),
        project.profile().records("call").len()
    );

    fs::write(&clock, "2101-01-01T00:00:00Z").unwrap();
    // What trust gives up: the cache can't see the clock.
    project.relayed(VALIDATE).success();
    let verified = project.compare_with("--verify", VALIDATE).relayed;
    verified
        .failure()
        .says("ValidateResourceConfig of framework_checked differs from the live one");
    project.compare(VALIDATE).relayed.failure();
}

#[test]
fn a_variable_that_is_not_known_noise_never_leaves_the_key() {
    let mut project = trusting(Core::Tofu, r#"resource "sdk_built" "a" {}"#);
    for value in ["one", "two", "three", "true-a"] {
        let relayed = project
            .env("FIXTURE_BUILT", value)
            .compare(VALIDATE)
            .relayed;
        assert_eq!(relayed.code == 0, value == "true-a", "{value}");
    }
    assert_eq!(
        miss_reasons(&project),
        [json!({"environment": ["FIXTURE_BUILT"]})]
    );
    project.env("TFRELAY_SUMMARY", "never");
    assert_eq!(project.compare(VALIDATE).journal.starts(), 0);
}
