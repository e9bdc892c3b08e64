//! Each form of log, from a real provider.

use serde_json::Value;
use tfrelay_tests::{Core, Project, Server, tool, tools};

use super::{PLAN, TIGHT, aws, google, report, services, sum};

#[track_caller]
fn assert_no_canary(project: &Project, stderr: &str) {
    let shown = ["text", "json", "markdown", "html"].map(|format| {
        project
            .tfrelay(&format!("report ../profile --format {format}"))
            .stdout
    });
    let own = stderr.lines().filter(|line| line.starts_with("tfrelay:"));
    let kept = [project.read("../profile"), shown.concat(), own.collect()].concat();
    assert!(kept.contains("\"request\"") && !kept.contains("canary"));
}

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn the_sums_are_those_that_the_api_counted() {
    let (project, [api, _moto]) = services(2, TIGHT);
    for options in ["", "--fast"] {
        project
            .relayed_with(options, PLAN)
            .success()
            .says("No changes");
        let (report, counted) = (report(&project), api.stats());
        assert_eq!(
            [sum(&report, "requests"), sum(&report, "throttled")],
            ["requests", "throttled"].map(|it| counted[it].as_u64().unwrap())
        );
        assert_eq!(sum(&report, "failed"), 0);
        assert!(options == "--fast" || sum(&report, "throttled") > 0);
        let is_role =
            |row: &&Value| row["operation"] == "GetRole" && row["type_name"] == "aws_iam_role";
        assert_eq!(
            report["api"]
                .as_array()
                .unwrap()
                .iter()
                .find(is_role)
                .unwrap()["service"],
            "IAM"
        );
    }
    project
        .tfrelay("report ../profile")
        .says("API requests")
        .says("aws IAM");
    project.relayed_with("--no-api-requests", PLAN).success();
    assert_eq!(sum(&report(&project), "requests"), 0);
}

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn both_versions_of_aws_keep_no_url_header_body_or_message() {
    for version in ["4.67.0", "6.46.0"] {
        let moto = Server::moto();
        let api = Server::faraway(&moto, "-delay 1ms -quota ssm=1/1");
        let rest =
            "data \"aws_ssm_parameter\" \"a\" {\n count = 2\n name = \"canary${count.index}\"\n}";
        let mut project = aws(
            version,
            &api.url(),
            "access_key = \"a\"\n secret_key = \"canary\"\n token = \"canary\"",
            rest,
        );
        project.env("TF_APPEND_USER_AGENT", "canary");
        let run = project.relayed_with("--summary always", PLAN);
        run.failure().says("canary");
        let (report, counted) = (report(&project), api.stats());
        assert_eq!(
            [sum(&report, "requests"), sum(&report, "throttled")],
            ["requests", "throttled"].map(|it| counted[it].as_u64().unwrap()),
            "{version}"
        );
        assert_eq!(sum(&report, "failed"), 2, "{version}");
        assert_no_canary(&project, &run.stderr);
    }
}

/// `main` has `HOST` for the mock's address. It reads one object, which is refused twice.
fn against_the_mock(group: &str, options: &str, main: &str, service: &str) {
    tools(group);
    let mut project = Project::new(Core::Terraform);
    let certificate = project.root().join("certificate.pem");
    let mock = Server::start(|port| {
        let mut command = project.command(
            tool("mockapi", "mockapi"),
            &format!("-listen 127.0.0.1:{port} -certificate"),
        );
        command.arg(&certificate);
        command
    });
    project
        .env("SSL_CERT_FILE", certificate)
        .env("ARM_PROVIDER_ENHANCED_VALIDATION", "false");
    project
        .write(
            "main.tf",
            main.replace("HOST", &format!("127.0.0.1:{}", mock.port)),
        )
        .init();
    let run = project.relayed_with(&format!("--summary always {options}"), PLAN);
    run.success();
    let report = report(&project);
    assert_eq!(
        (&report["api"][0]["service"], &report["api"][0]["operation"]),
        (&service.into(), &"GET".into())
    );
    assert_eq!(
        (sum(&report, "throttled"), sum(&report, "failed")),
        (2, 0),
        "{:#}",
        report["api"]
    );
    let profile = project.profile();
    assert!(
        profile
            .records("request")
            .iter()
            .any(|it| it["attempt"] == 3 && it["status"] == 200)
    );
    assert_no_canary(&project, &run.stderr);
}

#[test]
#[ignore = "ci: the azurerm provider"]
fn azurerm_shows_its_retries() {
    let main = r#"provider "azurerm" {
      features {}
      metadata_host                   = "HOST"
      subscription_id                 = "00000000-0000-0000-0000-000000000000"
      tenant_id                       = "00000000-0000-0000-0000-000000000000"
      client_id                       = "00000000-0000-0000-0000-000000000000"
      client_secret                   = "canary"
      use_cli                         = false
      use_msi                         = false
      resource_provider_registrations = "none"
    }
    data "azurerm_resource_group" "a" { name = "busy-canary" }"#;
    against_the_mock("azurerm", "", main, "Resource Manager");
}

#[test]
#[ignore = "ci: the gitlab provider"]
fn gitlab_shows_the_logging_transport_of_the_sdk() {
    let main = r#"provider "gitlab" {
      base_url = "https://HOST/api/v4/"
      token    = "canary"
    }
    data "gitlab_user" "a" { username = "busy-canary" }"#;
    against_the_mock("gitlab", "", main, "gitlab");
}

#[test]
#[ignore = "ci: needs the azuread provider"]
fn azuread_shows_its_retries() {
    let main = r#"provider "azuread" {
      metadata_host = "HOST"
      tenant_id     = "00000000-0000-0000-0000-000000000000"
      client_id     = "00000000-0000-0000-0000-000000000000"
      client_secret = "canary"
      use_cli       = false
      use_msi       = false
    }
    data "azuread_domains" "a" {}"#;
    against_the_mock("azuread", "", main, "Microsoft Graph");
}

#[test]
#[ignore = "ci: needs the kubernetes provider"]
fn kubernetes_shows_its_requests_with_fast() {
    let main = r#"provider "kubernetes" {
      host  = "https://HOST"
      token = "canary"
    }
    data "kubernetes_config_map_v1" "a" {
      metadata { name = "busy-canary" }
    }"#;
    against_the_mock("kubernetes", "--fast", main, "kubernetes");
}

#[test]
#[ignore = "ci: needs the google provider"]
fn google_shows_its_refusals_and_with_fast_all_requests_but_not_in_the_users_log() {
    let (mut project, api) = google(r#"data "google_pubsub_topic" "a" { name = "canary" }"#);
    api.request("PUT", "/pubsub/v1/projects/canary/topics/canary", "{}");
    // The provider doesn't look at this variable, so a direct run's log has no dumps.
    project.env("TF_LOG_PROVIDER", "debug");
    for (options, requests) in [("", 1), ("--fast", 2)] {
        api.set("-delay 0s -stray 1");
        let run = project.relayed_with(&format!("--summary always {options}"), PLAN);
        run.success().says("Dismissed an error as retryable");
        assert!(!run.stderr.contains("Details:") && !run.stderr.contains("User-Agent:"));
        let report = report(&project);
        assert_eq!(api.stats()["requests"], 2);
        assert_eq!(report["api"][0]["service"], "pubsub");
        assert_eq!(
            ["requests", "throttled", "failed"].map(|it| sum(&report, it)),
            [requests, 1, 0]
        );
        assert_no_canary(&project, &run.stderr);
    }
}
