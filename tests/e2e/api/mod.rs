//! Providers' requests to their APIs: seeing them, telling of them, and pacing them.

mod deployment;
mod findings;
mod forms;
mod hedging;
mod pacing;
mod sharing;
mod waiting;

use serde_json::Value;
use tfrelay_tests::{Core, Project, Server};

pub use self::deployment::services;

pub const PLAN: &str = "plan -no-color";
pub const TIGHT: &str = "-delay 20ms -quota iam=2/2";

pub fn report(project: &Project) -> Value {
    project.tfrelay("report ../profile --format json").json()
}

fn sum(report: &Value, column: &str) -> u64 {
    let rows = report["api"].as_array().unwrap();
    rows.iter().map(|row| row[column].as_u64().unwrap()).sum()
}

/// The first finding's subject, evidence and advice.
#[track_caller]
fn first_finding(report: &Value, id: &str) -> String {
    let first = &report["findings"][0];
    assert_eq!(first["id"], id, "{:#}", report["findings"]);
    ["subject", "evidence", "advice"]
        .map(|key| first[key].as_str().unwrap())
        .join(" ")
}

/// The AWS provider in one version, with its endpoints at a URL.
fn aws(version: &str, url: &str, arguments: &str, rest: &str) -> Project {
    tfrelay_tests::tools(if version.starts_with("4.") {
        "old-aws"
    } else {
        "aws"
    });
    let project = Project::new(Core::Terraform);
    let main = format!(
        "terraform {{\n required_providers {{\n aws = {{ version = \"{version}\" }}\n }}\n}}\n\
         provider \"aws\" {{\n region = \"us-east-1\"\n skip_metadata_api_check = true\n {arguments}\n \
         endpoints {{\n sts = \"{url}\"\n iam = \"{url}\"\n ssm = \"{url}\"\n }}\n}}\n{rest}\n"
    );
    project.write("main.tf", main).init();
    project
}

/// The google provider for the project `canary`, with Pub/Sub on a mock that answers at once.
fn google(rest: &str) -> (Project, Server) {
    tfrelay_tests::tools("google");
    let provider = r#"variable "google_url" {}
    provider "google" {
      project                = "canary"
      access_token           = "canary"
      pubsub_custom_endpoint = "${var.google_url}/pubsub/v1/"
    }"#;
    let mut project = Project::with(Core::Terraform, &format!("{provider}\n{rest}"));
    let api = project.use_clouds("-delay 0s");
    (project, api)
}
