//! Types, provisioners and blocks, from every kind of file.

use tfrelay_profile::Repetition;

use super::*;

const EVERY_BLOCK: &str = r#"
resource "aws_a" "x" {}
data "aws_b" "x" {}
ephemeral "aws_c" "x" {}
action "aws_d" "x" {}
check "x" {
  data "aws_e" "x" {}
}
import { to = aws_f.x[each.key] }
moved {
  from = module.m["k"].module.n.aws_g.x
  to   = data.aws_h.x
}
moved {
  from = module.old
  to   = module.new[0]
}
removed { from = aws_i.x }
resource "other_j" "x" { provider = aws }
"#;

pub const EVERY_BLOCK_IN_JSON: &str = r#"{
"//": "a comment",
"resource": {"aws_a": {"x": {}}},
"data": [{"aws_b": [{"x": [{}]}]}],
"ephemeral": {"aws_\u0063": {"x": {}}},
"action": {"aws_d": {"x": {}}},
"check": {"x": {"data": {"aws_e": {"x": {}}}}},
"import": {"to": "aws_f.x[each.key]"},
"moved": [{"from": "module.m[\"k\"].module.n.aws_g.x", "to": "data.aws_h.x"},
          {"from": "module.old", "to": "module.new[0]"}],
"removed": {"from": "${aws_i.x}"},
"resource": {"other_j": {"x": {"provider": "aws"}}}
}"#;

#[test]
fn every_spelling_of_a_file_names_the_same_types() {
    let from_windows = format!("\u{feff}{}", EVERY_BLOCK.replace('\n', "\r\n"));
    for (file, content) in [
        ("a.tf", EVERY_BLOCK),
        ("a.tf", &from_windows),
        ("a.tf.json", EVERY_BLOCK_IN_JSON),
        ("child/a b é.tf", EVERY_BLOCK),
    ] {
        let scratch = Scratch::new("module \"child\" {}");
        scratch
            .install(&[("child", "child")])
            .write("child/main.tf", "")
            .write(file, content);
        let expected = "aws_a aws_b aws_c aws_d aws_e aws_f aws_g aws_h aws_i other_j";
        assert_eq!(scratch.types("plan").unwrap(), expected, "{file}");
        let named = scratch.provider("plan").named_types.into_iter();
        let named: Vec<_> = named
            .map(|(mode, name)| format!("{mode:?} {name}"))
            .collect();
        assert_eq!(
            named.join(", "),
            "Managed aws_a, Managed aws_f, Managed other_j, Data aws_b, Data aws_e, Ephemeral aws_c, Action aws_d"
        );
    }
}

#[test]
fn keeps_the_types_of_both_dialects_and_skips_other_files() {
    let scratch = Scratch::new("resource \"aws_a\" \"x\" {}");
    scratch.write("main.tofu", "resource \"aws_b\" \"x\" {}");
    scratch.write("more.tofu.json", r#"{"data": {"aws_c": {"x": {}}}}"#);
    for ignored in [
        ".hidden.tf",
        "main.tf~",
        "#main.tf#",
        "sub.tf/main.tf",
        "a.tftest.hcl",
        "a.tfquery.hcl",
    ] {
        scratch.write(ignored, "{");
    }
    assert_eq!(scratch.types("plan").unwrap(), "aws_a aws_b aws_c");
}

#[test]
fn reads_tests_mocks_and_queries_for_the_commands_that_do() {
    let scratch = Scratch::new("");
    assert_eq!(scratch.direct("test"), DirectReason::NoTests);
    let test = r#"
        mock_provider "aws" {
          source = "./mocks"
          mock_data "aws_a" {}
        }
        run "r" {
          module { source = "./helper" }
          override_resource { target = module.m.aws_b.x }
        }"#;
    scratch.write("spec/a.tftest.hcl", test);
    scratch.write("mocks/a.tfmock.hcl", "mock_resource \"aws_c\" {}");
    scratch.write("helper/main.tf", "resource \"aws_d\" \"x\" {}");
    scratch.write("a.tfquery.hcl", "list \"aws_e\" \"x\" { provider = aws }");
    let missing = DirectReason::ModuleNotInstalled("test.spec.a.r".into());
    assert_eq!(scratch.direct("test -test-directory=/./spec/"), missing);

    scratch.install(&[("test.spec.a.r", "helper")]);
    for command in ["test", "validate"] {
        let types = scratch.types(&format!("{command} -test-directory=spec"));
        assert_eq!(types.unwrap(), "aws_a aws_b aws_c aws_d");
    }
    assert_eq!(
        scratch
            .types("validate -test-directory=spec -no-tests -query")
            .unwrap(),
        "aws_e"
    );
    scratch.write("b.tftest.hcl", "run \"r\" {\nbackend \"local\" {}\n}");
    assert_eq!(scratch.types("test"), Err(WholeReason::TestState));
}

#[test]
fn a_local_program_makes_only_changing_commands_direct() {
    let provisioned =
        |block: &str, kind: &str| format!("{block} {{\nprovisioner \"{kind}\" {{}}\n}}\n");
    let resource = "resource \"aws_a\" \"x\"";
    for (file, content) in [
        ("a.tf", provisioned(resource, "local-exec")),
        ("a.tofu", provisioned(resource, "local-exec")),
        ("a.tf", provisioned(resource, "plugin")),
        ("a.tf", provisioned("removed", "local-exec")),
        (
            "a.tf.json",
            r#"{"resource": {"a": {"x": {"provisioner": [{"file": {}}, {"local-exec": {}}]}}}}"#
                .into(),
        ),
    ] {
        let scratch = Scratch::new("");
        scratch
            .write(file, content)
            .write("a.tftest.hcl", "")
            .provider("plan");
        for command in ["apply", "destroy", "test"] {
            let reason = scratch.direct(command);
            assert!(matches!(reason, DirectReason::NestedCore(place) if place.ends_with(file)));
        }
    }
    let scratch = Scratch::new(&provisioned(resource, "local-exec"));
    assert!(
        scratch
            .write("override.tf", format!("{resource} {{}}"))
            .inspect("apply")
            .is_err()
    );
    scratch
        .write("override.tf", provisioned(resource, "remote-exec"))
        .provider("apply");
}

#[test]
fn a_provisioner_can_be_relayed_only_if_all_its_programs_are_known() {
    let is_known = |body: &str| {
        let main =
            format!("resource \"aws_a\" \"x\" {{\nprovisioner \"local-exec\" {{\n{body}\n}}\n}}");
        Scratch::new(&main).direct("apply") == DirectReason::LocalExec("aws_a.x in main.tf".into())
    };
    for body in [
        r#"command = "echo 'terraform; init' >>ids 2>&1""#,
        "environment = { ID = self.id }\ncommand = \"export A=1; echo $ID $${ID}\"",
        r#"command = "A=$(date) aws s3 cp a b && sleep 1""#,
        "interpreter = [\"bash\", \"-c\"]\ncommand = \"true\"",
    ] {
        assert!(is_known(body), "{body}");
    }
    for body in [
        r#"command = "cd a && terraform init""#,
        r#"command = "echo $(/opt/tofu output)""#,
        r#"command = "./deploy.sh""#,
        r#"command = "echo x | sh""#,
        r#"command = "true && ${var.program} init""#,
        "command = var.command",
        r#"command = "echo made ${var.then}""#,
        r#"command = "echo '${self.id}'""#,
        r#"command = "echo %{ if var.a }; tofu init%{ endif }""#,
        "command = <<-E\n  echo ${var.then}\nE",
        r#"command = "PATH=. ls""#,
        r#"command = "export $A; ls""#,
        r#"command = "psql -f unseen.sql""#,
        "environment = var.all\ncommand = \"true\"",
        "environment = { BASH_ENV = var.file }\ncommand = \"true\"",
        "interpreter = [\"python\", \"-c\"]\ncommand = \"true\"",
    ] {
        assert!(!is_known(body), "{body}");
    }
}

#[test]
fn a_remote_state_that_may_set_variables_in_core_makes_a_plan_direct() {
    for (backend, config, is_direct) in [
        ("\"s3\"", "{ bucket = var.bucket }", false),
        ("\"gcs\"", "var.settings", false),
        ("\"s3\"", "{ skip_metadata_api_check = true }", true),
        (
            "\"s3\"",
            "{ \"ec2_metadata_service_endpoint\" = var.url }",
            true,
        ),
        ("var.backend", "var.settings", true),
    ] {
        let body = format!("backend = {backend}\nconfig = {config}");
        let scratch = Scratch::new(&format!(
            "data \"terraform_remote_state\" \"a\" {{\n{body}\n}}"
        ));
        let reason = DirectReason::RemoteStateExports("main.tf".into());
        assert_eq!(scratch.inspect("plan").err(), is_direct.then_some(reason));
        scratch.provider("validate");
    }
}

#[test]
fn a_saved_plan_brings_its_own_configuration() {
    let scratch = Scratch::new("this doesn't parse");
    scratch.save_plan(
        "resource \"aws_a\" \"x\" {}",
        "data \"aws_b\" \"x\" {}",
        ["", ""],
    );
    assert_eq!(scratch.types("apply saved").unwrap(), "aws_a aws_b");
    scratch.save_plan("", &requiring("5"), ["", ""]);
    assert_eq!(
        scratch.direct("apply saved"),
        DirectReason::Constraint(AWS.into())
    );
    scratch.save_plan(&settings("cloud {}"), "", ["", ""]);
    assert_eq!(scratch.types("apply saved"), Err(WholeReason::CloudBackend));
    scratch.save_plan("", "removed {\nprovisioner \"local-exec\" {}\n}", ["", ""]);
    assert_eq!(
        scratch.direct("apply saved"),
        DirectReason::NestedCore("child/main.tf".into())
    );
    scratch.provider("show saved");
    scratch.write("saved", r#"{"encrypted_data": ""}"#);
    assert_eq!(scratch.direct("apply saved"), DirectReason::SavedPlan);
}

#[test]
fn a_syntax_error_names_its_line_but_no_value() {
    let reason = Scratch::new("a = 1\nb = \"hunter2\" c\n").direct("plan");
    assert_eq!(
        reason.to_string(),
        "main.tf doesn't parse at line 2, or is nested too deeply"
    );
}

#[test]
fn lists_blocks_for_each_call_with_their_references() {
    let native = r#"locals {
  a = local.b
  b = [aws_a.x, local.a, data.aws_b.x.id]
}
resource "aws_a" "x" { count = 2 }
data "aws_b" "x" { for_each = var.names }
resource "aws_c" "x" {
  for_each = toset(local.a)
  name = "${data.aws_b.x["k"].id} aws_a.x ${each.key}"
  depends_on = [aws_d.x]
  lifecycle {
    precondition {}
  }
}
resource "aws_d" "x" {}"#;
    let json = r#"{"locals": {"a": "${local.b}", "b": ["${aws_a.x}", "${local.a}", "${data.aws_b.x.id}"]},



"resource": {"aws_a": {"x": {"count": 2}}},
"data": {"aws_b": {"x": {"for_each": "${var.names}"}}},
"resource": {"aws_c": {"x": {
  "for_each": "${toset(local.a)}", "name": "${data.aws_b.x[\"k\"].id} aws_a.x",
  "depends_on": ["aws_d.x"], "lifecycle": {"precondition": [{}]}}}, "aws_d": {"x": {}}}}"#;
    for (file, content) in [("child/main.tf", native), ("child/main.tf.json", json)] {
        let scratch = Scratch::new("module \"one\" {}\nmodule \"two\" {}");
        scratch
            .install(&[("one", "child"), ("two", "./child")])
            .write(file, content);
        let blocks = scratch.inspect("plan").unwrap().blocks;
        let repetitions: Vec<_> = blocks.iter().map(|block| block.repetition).collect();
        let expected = [
            Repetition::Count,
            Repetition::ForEachExpression,
            Repetition::Single,
            Repetition::ForEach,
        ];
        assert_eq!(repetitions, expected.repeat(2));
        let expected = Block {
            address: "module.two.aws_c.x".into(),
            mode: Mode::Managed,
            type_name: "aws_c".into(),
            provider: AWS.into(),
            file: file.into(),
            line: 7,
            repetition: Repetition::ForEachExpression,
            instances: None,
            conditions: true,
            depends_on: blocks[5].depends_on.clone(),
            refers_to: vec![
                "module.two.aws_d.x".into(),
                "module.two.data.aws_b.x".into(),
            ],
        };
        assert_eq!(blocks[5], expected);
        assert_eq!(blocks[0].instances, Some(2));
        assert!(content == json || expected.depends_on == ["module.two.aws_d.x"]);
    }
}
