//! Provider logs, as core would have written them.

use std::fs;

use serde_json::Value;
use tfrelay_tests::{Core, Project};

use super::PLAN;

const ONE: &str = r#"resource "framework_thing" "a" { name = "a" }"#;

/// The fixture's entries, each as its words in order of name, since core's own order varies.
fn text_entries(log: &str) -> Vec<Vec<String>> {
    let entries = log.replace("\n  ", " ");
    let words = |entry: &str| {
        let varies = |word: &&str| {
            word.starts_with("timestamp=")
                || word.starts_with("tf_req_id=")
                || word.matches(['/', ':']).count() == 2
                    && word.contains(|c: char| c.is_ascii_digit())
        };
        let mut words: Vec<_> = entry
            .split_whitespace()
            .skip(1)
            .filter(|word| !varies(word))
            .map(String::from)
            .collect();
        words.sort();
        words
    };
    entries
        .lines()
        .filter(|entry| entry.contains("fixture says") && !entry.contains("unexpected data"))
        .map(words)
        .collect()
}

fn json_entries(log: &str) -> Vec<Value> {
    let parse = |line: &str| {
        let mut entry: Value = serde_json::from_str(line).unwrap();
        for varying in ["@timestamp", "timestamp", "tf_req_id"] {
            if let Some(value) = entry.get_mut(varying) {
                *value = value.as_str().unwrap().len().into();
            }
        }
        entry
    };
    log.lines()
        .filter(|line| {
            ["says trace", "says info", "says error", "through stderr"]
                .iter()
                .any(|text| line.contains(text))
        })
        .map(parse)
        .collect()
}

#[test]
#[ignore = "long: many runs of core"]
fn every_entry_is_written_as_core_writes_it() {
    for (core, provider) in [(Core::Terraform, "framework"), (Core::Tofu, "sdk")] {
        let mut project = Project::with(core, &ONE.replace("framework", provider));
        project.env("FIXTURE_RULES", "PlanResourceChange:log");
        for (variable, level, at_least) in [("TF_LOG", "trace", 17), ("TF_LOG_PROVIDER", "warn", 4)]
        {
            project.env(variable, level);
            let direct = text_entries(&project.direct(PLAN).success().stderr);
            assert_eq!(
                text_entries(&project.relayed(PLAN).success().stderr),
                direct
            );
            assert!(direct.len() >= at_least, "{direct:?}");
            project.unset(variable);
        }

        project
            .env("TF_LOG", "json")
            .env("TF_LOG_PATH", "log é")
            .direct(PLAN)
            .success();
        let direct = json_entries(&project.read("log é"));
        fs::remove_file(project.path("log é")).unwrap();
        assert_eq!(project.relayed(PLAN).success().stderr, "");
        assert_eq!(
            (json_entries(&project.read("log é")), direct.len()),
            (direct, 9)
        );
    }
}

#[test]
fn stray_output_is_logged_as_a_warning_and_never_reaches_stdout() {
    let mut project = Project::with(Core::Terraform, ONE);
    project.env(
        "FIXTURE_RULES",
        "ConfigureProvider:stdio;ConfigureProvider:stdout=stray",
    );
    project.compare(PLAN);
    let expected = r#"[WARN]  unexpected data: registry.terraform.io/hashicorp/framework:stdout="fixture says through os.Stdout""#;
    // The provider must last until its stream has been read.
    let rules = "ConfigureProvider:stdio;PlanResourceChange:wait=go";
    project.env("TF_LOG", "warn").env("FIXTURE_RULES", rules);
    let mut plan = tfrelay_tests::Running::spawn(&mut project.relayed_command("", PLAN));
    plan.until("it is logged", |plan| plan.stderr().contains(expected));
    project.write("go", "");
    plan.wait().success();
}

#[test]
fn with_logging_off_providers_are_told_so_unless_the_user_said_otherwise() {
    let echo = |name| {
        format!(
            "data \"sdk_echo\" \"{name}\" {{ env = \"{name}\" }}\noutput \"{name}\" {{ value = data.sdk_echo.{name}.env_value }}\n"
        )
    };
    let mut project = Project::with(
        Core::Terraform,
        &["TF_LOG_SDK", "TF_LOG_SDK_PROTO", "TF_LOG_PROVIDER_SDK"]
            .map(echo)
            .concat(),
    );
    let outcome = project.env("TF_LOG_SDK_PROTO", "debug").relayed(PLAN);
    outcome
        .says(r#"TF_LOG_SDK = "OFF""#)
        .says(r#"TF_LOG_PROVIDER_SDK = """#)
        .says(r#"TF_LOG_SDK_PROTO = "debug""#);
    assert_eq!(outcome.stderr, "");
    project
        .relayed_with("--no-api-requests", PLAN)
        .says(r#"TF_LOG_PROVIDER_SDK = "OFF""#);
}

#[test]
#[ignore = "long: many runs of core"]
fn a_flood_arrives_whole_and_in_order_through_a_pipe_shared_with_core() {
    let mut project = Project::with(Core::Terraform, ONE);
    project
        .env(
            "FIXTURE_RULES",
            "PlanResourceChange:flood=20000;exit:stderr=[ERROR] last words",
        )
        .compare(PLAN);
    project
        .env("TF_LOG", "trace")
        .env("RELAY", tfrelay_tests::tfrelay_binary());
    let log = tfrelay_tests::run(&mut project.command(
        "sh",
        &["-c", r#""$RELAY" terraform plan 2>&1 >/dev/null | cat"#],
    ))
    .stdout;
    let flood: Vec<_> = log
        .lines()
        .filter_map(|line| line.split_once("[ERROR] fixture floods "))
        .map(|(_, rest)| rest)
        .collect();
    assert!(
        flood
            .iter()
            .copied()
            .eq((0..20000).map(|line| format!("{line:07} {}", "~".repeat(80)))),
        "{} lines",
        flood.len()
    );
    assert!(log.contains("last words"));
}

#[test]
fn an_endless_line_costs_little_memory() {
    let mut project = Project::with(Core::Terraform, ONE);
    let peak = |project: &Project| {
        project.relayed(PLAN).success();
        project.profile().records("end")[0]["relay_peak_bytes"]
            .as_u64()
            .unwrap()
    };
    let usual = peak(&project);
    assert!(
        peak(project.env("FIXTURE_RULES", "PlanResourceChange:long=200000000"))
            < usual + (16 << 20)
    );
    let logged = project
        .env("FIXTURE_RULES", "PlanResourceChange:long=3000000")
        .env("TF_LOG_PROVIDER", "debug")
        .relayed(PLAN);
    assert_eq!(logged.stderr.matches('~').count(), 3_000_000);
}
