//! `--fast` on the real AWS provider, against moto.

use serde_json::json;
use tfrelay_tests::{Core, Project, Server, tools};

use super::{APPLY, PLAN, outcomes, served};
use crate::conformance::call_aws;

/// Sets, sensitive values, identities and a module's `provider_meta`, in two regions.
const SERVICE: &str = r#"
terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
  META
}
data "aws_caller_identity" "me" { count = 5 }
resource "aws_cloudwatch_log_group" "first" { name = "first" }
resource "aws_cloudwatch_log_group" "second" {
  name       = "second"
  depends_on = [aws_cloudwatch_log_group.first]
}
resource "aws_security_group" "web" {
  name = aws_cloudwatch_log_group.second.name
  dynamic "ingress" {
    for_each = [443, 80, 8080]
    content {
      from_port   = ingress.value
      to_port     = ingress.value
      protocol    = "tcp"
      cidr_blocks = ["10.0.0.0/8"]
    }
  }
}
resource "aws_ssm_parameter" "setting" {
  for_each   = toset(["kept", "drifts", "goes"])
  name       = each.key
  type       = "String"
  value      = sensitive(data.aws_caller_identity.me[0].account_id)
  depends_on = [aws_security_group.web]
}
"#;

fn root(version: &str, moto: &Server) -> String {
    let services = ["ssm", "cloudwatchlogs", "sts", "iam", "ec2"];
    let endpoints = services
        .map(|name| format!("{name} = \"{}\"\n", moto.url()))
        .concat();
    let region = |(alias, region)| {
        format!(
            "provider \"aws\" {{\n alias = \"{alias}\"\n region = \"{region}\"\n skip_metadata_api_check = true\n \
             endpoints {{\n{endpoints}}}\n}}\n\
             module \"{alias}\" {{\n source = \"./service\"\n providers = {{ aws = aws.{alias} }}\n}}\n"
        )
    };
    let required = format!(
        "terraform {{\n required_providers {{\n aws = {{ version = \"{version}\" }}\n }}\n}}\n"
    );
    required
        + &[("east", "us-east-1"), ("west", "us-west-2")]
            .map(region)
            .concat()
}

/// Applies with one version of the provider, and plans with the current one.
fn plans_as_a_direct_run_does(core: Core, applied_with: &str) {
    tools("providers");
    let (moto, project) = (Server::moto(), Project::new(core));
    project.write("service/main.tf", SERVICE.replace("META", ""));
    project
        .write("main.tf", root(applied_with, &moto))
        .init()
        .direct(APPLY)
        .success();
    let meta = "provider_meta \"aws\" { user_agent = [\"example/service\"] }";
    project.write("service/main.tf", SERVICE.replace("META", meta));
    project
        .write("main.tf", root("6.46.0", &moto))
        .direct("init -upgrade")
        .success();

    let drift = json!({"Name": "drifts", "Type": "String", "Value": "drifted", "Overwrite": true});
    call_aws(&moto, "ssm", "AmazonSSM.PutParameter", &drift);
    call_aws(
        &moto,
        "ssm",
        "AmazonSSM.DeleteParameter",
        &json!({"Name": "goes"}),
    );
    let run = project.compare_with("--fast", PLAN);
    run.relayed.success().says("1 to add, 1 to change");
    let outcomes = outcomes(&run.profile);
    assert!(
        outcomes
            .iter()
            .all(|fate| ["used", "gone", "diagnostic"].contains(fate)),
        "{outcomes:?}"
    );
    // Of twelve reads, each region's first is core's own, and one finds its object gone.
    assert!(served(&run.profile) >= 7, "{outcomes:?}");
    let look_ups = run.profile.calls("ReadDataSource");
    assert_eq!(
        look_ups
            .iter()
            .filter(|call| call["shortcut"] == "merged")
            .count(),
        8
    );
}

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn drift_and_deletion_in_one_of_two_regions() {
    plans_as_a_direct_run_does(Core::Terraform, "6.46.0");
}

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn a_state_of_an_older_provider() {
    plans_as_a_direct_run_does(Core::Tofu, "4.67.0");
}
