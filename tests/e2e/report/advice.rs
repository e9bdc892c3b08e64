//! What a report says of the cache and the backend in real runs.

use tfrelay_tests::{Core, HttpBackend, Project, SecondRead, free_port};

use super::findings::{assert_not_raised, assert_raised};
use super::{json, list, report};

const ECHO: &str = r#"data "sdk_echo" "one" {}"#;
const SECRET: &str = "the secret that the whole team shares";

/// A validation in which the provider takes two seconds, if it is asked.
fn validate(project: &Project, options: &str) {
    project.relayed_with(options, "validate").success();
    project.retime(0, &[("ValidateDataSourceConfig", 2000)]);
}

#[test]
fn an_outage_of_the_remote_cache_is_told_without_its_secrets() {
    let mut project = Project::with(Core::Terraform, ECHO);
    let down = format!("redis://:hunter2@127.0.0.1:{}", free_port());
    project
        .env("TFRELAY_REMOTE_CACHE", down)
        .env("TFRELAY_CACHE_SECRET", SECRET);
    validate(&project, "--trust-cache sdk");
    assert_raised(&project, "cache-miss", &["The remote cache", "Mend that"]);
    let text = report(&project, "").stdout;
    let lead = text.split("\n\n").next().unwrap();
    assert!(lead.contains("The remote cache"), "{text}");
    let profile = project.read(project.profile_path());
    assert!(!profile.contains("hunter2") && !profile.contains(SECRET));
}

#[test]
fn a_miss_names_the_variable_and_its_advice_works() {
    let mut project = Project::with(Core::Terraform, ECHO);
    project.env("TFRELAY_TRUST_CACHE", "sdk");
    for stamp in ["first-stamp", "second-stamp"] {
        validate(project.env("DEPLOY_STAMP", stamp), "");
    }
    let advice = "--cache-ignore-env DEPLOY_STAMP";
    assert_raised(&project, "cache-miss", &[advice]);
    assert!(!report(&project, "").stdout.contains("-stamp"));

    for stamp in ["third-stamp", "fourth-stamp"] {
        validate(project.env("DEPLOY_STAMP", stamp), advice);
    }
    assert_not_raised(&project, "cache-miss");
}

#[test]
fn a_failed_state_pull_is_told() {
    let mut project = Project::new(Core::Terraform);
    let backend = HttpBackend::start(&project);
    project.write("main.tf", ECHO).init();
    project.env("FIXTURE_PADDING", "1100");
    backend.set_second_read(SecondRead::Hangs);
    project.relayed("plan").success();
    report(&project, "")
        .says("tfrelay couldn't read the state")
        .says("deadline");
    assert_eq!(list(&json(&project)["state_pulls"]).len(), 1);
}
