//! The report names the instance that a call was about, and never guesses.

use tfrelay_tests::{Core, Profile, Project, tools};

use super::{json, list, report, texts};

const APPLY: &str = "apply -auto-approve";

/// Sorted.
fn addresses<'a>(profile: &'a Profile, method: &str) -> Vec<&'a str> {
    let calls = profile.calls(method).into_iter();
    let mut all: Vec<_> = calls
        .map(|call| call["address"].as_str().unwrap_or("?"))
        .collect();
    all.sort();
    all
}

#[test]
#[ignore = "ci: the time provider"]
fn the_one_slow_sleep_of_an_apply_is_named() {
    tools("time-and-archive");
    let main = r#"
resource "time_sleep" "db_warmup" { create_duration = "4s" }
resource "time_sleep" "quick" {
  count           = 3
  create_duration = "10ms"
}"#;
    let project = Project::with(Core::Terraform, main);
    project.relayed(APPLY).success();
    let run = json(&project);
    assert_eq!(
        texts(&run["resources"], "address"),
        ["time_sleep.db_warmup", "time_sleep.quick"]
    );
    let mut findings = list(&run["findings"]).iter();
    let finding = findings
        .find(|finding| finding["id"] == "slow-change")
        .unwrap();
    assert_eq!(finding["subject"], "time_sleep.db_warmup");
}

#[test]
fn literals_name_creates_and_reads_through_modules_and_the_state_names_updates() {
    let child = r#"
variable "name" {}
variable "spares" { default = 0 }
locals { names = { own = var.name } }
resource "sdk_thing" "this" { name = local.names.own }
resource "sdk_thing" "spare" {
  count = var.spares
  name  = "spare${count.index}"
}
data "sdk_echo" "this" { input = var.name }"#;
    let main = |value| {
        format!(
            r#"
module "m" {{
  source   = "./child"
  for_each = toset(["a", "b"])
  name     = each.key
}}
resource "sdk_thing" "n" {{
  count = 2
  name  = count.index
  value = uuid()
  lifecycle {{ ignore_changes = [value] }}
}}
resource "sdk_thing" "edited" {{
  name  = lower("EDITED")
  value = "{value}"
}}"#
        )
    };
    for core in Core::current() {
        let project = Project::new(core);
        project
            .write("child/main.tf", child)
            .write("main.tf", main("one"))
            .init();
        project.relayed(APPLY).success();
        let profile = project.profile();
        let inner = |name| ["a", "b"].map(|key| format!("module.m[\"{key}\"].{name}.this"));
        assert_eq!(
            addresses(&profile, "ReadDataSource"),
            inner("data.sdk_echo")
        );
        let created = addresses(&profile, "ApplyResourceChange");
        assert_eq!(created[..2], inner("sdk_thing"));
        assert_eq!(
            created[2..],
            ["sdk_thing.edited", "sdk_thing.n[0]", "sdk_thing.n[1]"]
        );
        assert!(!report(&project, "").stdout.contains("spare"));

        project
            .write("main.tf", main("two"))
            .relayed(APPLY)
            .success();
        assert_eq!(
            addresses(&project.profile(), "ApplyResourceChange"),
            ["sdk_thing.edited"]
        );
    }
}

#[test]
fn a_saved_plan_tells_computed_instances_apart_and_the_report_says_where_nothing_can() {
    let main = r#"
variable "n" { default = 2 }
resource "framework_thing" "some" {
  count = var.n
  name  = "some${count.index}"
}
resource "framework_thing" "none" {
  count = var.n > 5 ? 1 : 0
  name  = "none${count.index}"
}
resource "framework_thing" "one" { name = lower("ONE") }"#;
    for core in [Core::OldTerraform, Core::Tofu] {
        let project = Project::with(core, main);
        project.relayed("plan -out=saved").success();
        assert_eq!(
            addresses(&project.profile(), "PlanResourceChange"),
            ["?"; 3]
        );
        let text = report(&project, "");
        assert!(
            !text
                .says("A call names only a type")
                .stdout
                .contains("framework_thing.none")
        );

        project.relayed("apply saved").success();
        let expected = ["one", "some[0]", "some[1]"].map(|name| format!("framework_thing.{name}"));
        assert_eq!(
            addresses(&project.profile(), "ApplyResourceChange"),
            expected
        );
    }
}

#[test]
fn a_call_too_large_to_look_into_keeps_its_type() {
    let main = r#"resource "sdk_set" "large" { name = file("large.txt") }"#;
    let project = Project::new(Core::Terraform);
    project
        .write("large.txt", "x".repeat(17 << 20))
        .write("main.tf", main)
        .init();
    project.relayed("validate").success();
    let profile = project.profile();
    let call = profile.calls("ValidateResourceTypeConfig")[0];
    assert!(call["request_bytes"].as_u64() > Some(16 << 20) && call["type_name"] == "sdk_set");
}
