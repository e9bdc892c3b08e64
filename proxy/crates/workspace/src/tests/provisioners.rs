//! Which blocks are sure to run no provisioner.

use super::*;

const VARIABLES: &str = r#"
variable "off" { default = false }
variable "on" { default = true }
variable "asked" {}
variable "nothing" { default = null }
variable "text" { default = "" }
variable "respelt" {
  type    = bool
  default = "1"
}
variable "names" {
  type    = list(string)
  default = []
}
variable "map" {
  type    = map(object({ a = optional(string, "a") }))
  default = {}
}
variable "object" {
  type    = object({ a = optional(string, "a"), b = optional(bool, true) })
  default = {}
}
locals {
  create = var.on && !var.off && (var.text != "")
  loop   = local.loop
}
"#;

fn block(repetition: &str, when: &str) -> String {
    format!(
        "resource \"aws_a\" \"x\" {{\n{repetition}\nprovisioner \"local-exec\" {{\n{when}\n}}\n}}\n"
    )
}

fn is_relayed(repetition: &str) -> bool {
    let main = format!("{VARIABLES}{}", block(repetition, ""));
    Scratch::new(&main).inspect("apply").is_ok()
}

#[test]
fn an_empty_count_or_for_each_is_recognised() {
    for repetition in [
        "count = 0",
        "count = var.on && var.off ? 1 : 0",
        "count = var.asked && local.create ? 1 : 0",
        "count = var.off || var.on && var.off ? 1 : 0",
        "count = var.off ? 1 : var.on ? 0 : 2",
        "count = var.nothing != null ? 1 : 0",
        "count = var.off == true ? 1 : 0",
        "count = length(var.names)",
        "count = \"${length(var.names) > 0 ? 1 : 0}\"",
        "for_each = toset(var.names)",
        "for_each = var.map",
        "for_each = var.off ? var.asked : {}",
        "for_each = { for k, v in var.asked : k => v if local.create }",
    ] {
        assert!(is_relayed(repetition), "{repetition}");
    }
}

#[test]
fn any_doubt_makes_the_apply_direct() {
    for repetition in [
        "",
        "count = var.asked ? 0 : 1",
        "count = var.on || var.on && var.off ? 1 : 0",
        "count = var.off && var.off || var.on ? 1 : 0",
        "count = !!var.on ? 1 : 0",
        "count = 0 + 1",
        "count = 1 > 0 == false ? 0 : 1",
        "count = 1 == \"1\" ? 0 : 1",
        "count = var.off == var.off == false ? 0 : 1",
        "count = length(var.text[*])",
        "count = length([[1]]...)",
        "count = var.object.b ? 1 : 0",
        "count = local.loop",
        "count = \"x-${var.respelt}\" == \"x-true\" ? 1 : 0",
        "for_each = var.object",
        "for_each = { for k, var in { a = { off = true } } : k => 1 if var.off }",
    ] {
        assert!(!is_relayed(repetition), "{repetition}");
    }
}

#[test]
fn each_source_of_a_variable_beats_the_one_before() {
    let main = format!("{VARIABLES}{}", block("count = var.off ? 1 : 0", ""));
    let mut scratch = Scratch::new(&main);
    scratch.environment.set("TF_VAR_off", "true");
    assert!(scratch.inspect("apply").is_err());
    for (file, text, is_relayed) in [
        ("terraform.tfvars", "\u{feff}off = false\r\n", true),
        ("terraform.tfvars.json", r#"{"off": true}"#, false),
        ("a.auto.tfvars", "off = false", true),
        ("b.auto.tfvars", "off = true", false),
    ] {
        assert_eq!(
            scratch.write(file, text).inspect("apply").is_ok(),
            is_relayed,
            "{file}"
        );
    }
    for (arguments, is_relayed) in [
        ("-var off=false", true),
        ("-var=off=false -var-file b.auto.tfvars", false),
        ("-var-file=b.auto.tfvars -var-file=a.auto.tfvars", true),
        ("-var off=false -var-file=/dev/stdin", false),
    ] {
        let inspected = scratch.inspect(&format!("apply {arguments}"));
        assert_eq!(inspected.is_ok(), is_relayed, "{arguments}");
    }
    scratch.write("cloud.tf", settings("cloud {}"));
    assert!(scratch.inspect("apply -var off=false").is_err());
}

#[test]
fn a_module_is_judged_by_each_calls_arguments() {
    let child = format!("{VARIABLES}{}", block("count = var.on ? 1 : 0", ""));
    let inspect = |second: &str| {
        let main = format!("module \"a\" {{ on = false }}\nmodule \"b\" {{\n{second}\n}}");
        let scratch = Scratch::new(&main);
        scratch.write("m/main.tf", &child);
        scratch
            .install(&[("a", "m"), ("b", "m")])
            .inspect("apply")
            .map(drop)
    };
    assert_eq!(inspect("on = !true"), Ok(()));
    assert_eq!(inspect("count = 0"), Ok(()));
    for second in ["", "on = null", "for_each = { a = true }\non = each.value"] {
        let place = "module.b.aws_a.x in m/main.tf".into();
        assert_eq!(inspect(second), Err(DirectReason::NestedCore(place)));
    }
}

#[test]
fn one_that_runs_on_destroy_needs_a_state_without_its_objects() {
    let scratch = Scratch::new(&block("count = 0", "when = destroy"));
    let is_relayed = |name: &str| {
        let resource = format!(
            r#"{{"mode": "managed", "type": "aws_a", "name": "{name}", "instances": [{{}}]}}"#
        );
        scratch.write(
            "terraform.tfstate",
            format!(r#"{{"version": 4, "resources": [{resource}]}}"#),
        );
        scratch.inspect("apply").is_ok()
    };
    assert!(scratch.inspect("apply").is_ok() && is_relayed("y") && !is_relayed("x"));
    scratch.write("moved.tf", "moved {\nfrom = aws_a.y\nto = aws_a.x[0]\n}");
    assert!(!is_relayed("y"));
    scratch.write("moved.tf", settings("backend \"http\" {}"));
    assert!(!is_relayed("y"));
}
