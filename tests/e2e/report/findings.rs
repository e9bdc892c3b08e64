//! Each finding is raised by its workload, and not by the advised form or a small size.

use tfrelay_tests::{Core, Project, set_configuration};

use super::{json, list, report};

const OF_SIZE: [&str; 4] = [
    "large-set",
    "instance-fan-out",
    "for-each-expression",
    "no-op-conditions",
];

/// Asserts that the last run raised the finding, and that its fields hold these texts.
#[track_caller]
pub fn assert_raised(project: &Project, id: &str, texts: &[&str]) {
    let run = json(project);
    let finding = list(&run["findings"]).iter().find(|f| f["id"] == id);
    let finding = finding.unwrap_or_else(|| panic!("no {id} in {}", report(project, "")));
    let fields = ["subject", "evidence", "advice"].map(|name| finding[name].as_str().unwrap());
    for text in texts {
        assert!(fields.join("\n").contains(text), "no {text:?}: {finding:#}");
    }
}

#[track_caller]
pub fn assert_not_raised(project: &Project, ids: &[&str]) {
    for finding in list(&json(project)["findings"]) {
        assert!(!ids.iter().any(|id| finding["id"] == *id), "{finding:#}");
    }
}

/// A quick machine may lose less time than is worth a finding. So `run` gets each size in turn,
/// until one raises it. Each size comes with the text by which the finding gives it.
#[track_caller]
pub fn raised_at_some_size(
    id: &str,
    sizes: [(u64, &str); 2],
    texts: &[&str],
    run: impl Fn(u64) -> Project,
) -> Project {
    let [(size, text), (larger, larger_text)] = sizes;
    let project = run(size);
    let mut ids = list(&json(&project)["findings"]).to_vec().into_iter();
    let (project, text) = match ids.any(|finding| finding["id"] == id) {
        true => (project, text),
        false => (run(larger), larger_text),
    };
    assert_raised(&project, id, &[texts, &[text]].concat());
    project
}

/// Runs an example as its comment says.
fn run(core: Core, example: &str, size: Option<u64>) -> Project {
    let project = Project::example(core, example, size);
    if example.starts_with("no-op-apply") {
        project.direct("apply -auto-approve").success();
        project.direct("plan -out=saved").success();
        project.relayed("apply saved").success();
    } else {
        project.relayed("plan").success();
    }
    project
}

fn only(id: &'static str) -> Vec<&'static str> {
    OF_SIZE.into_iter().filter(|other| *other != id).collect()
}

fn check(core: Core, example: &str, id: &'static str, sizes: [(u64, &str); 2], texts: &[&str]) {
    let project = raised_at_some_size(id, sizes, texts, |size| run(core, example, Some(size)));
    assert_not_raised(&project, &only(id));
}

fn check_fan_out(core: Core) {
    let sizes = [(500, "1,000 instances"), (1000, "2,000 instances")];
    let places = [
        "null_resource.second (main.tf:19)",
        "null_resource.first (main.tf:14)",
    ];
    check(core, "fan-out", "instance-fan-out", sizes, &places);
}

fn check_for_each_expression(core: Core) {
    let sizes = [(500, "500 instances"), (1000, "1,000 instances")];
    let (id, place) = ("for-each-expression", "null_resource.item (main.tf:10)");
    check(core, id, id, sizes, &[place]);
}

fn check_no_op_conditions(core: Core) {
    let sizes = [(500, "499 unchanged"), (700, "699 unchanged")];
    let place = "null_resource.checked (main.tf:11)";
    check(core, "no-op-apply", "no-op-conditions", sizes, &[place]);
}

#[test]
fn instance_fan_out() {
    check_fan_out(Core::Terraform);
}

#[test]
fn for_each_expression() {
    check_for_each_expression(Core::Terraform);
}

#[test]
fn large_set_until_the_plan_is_cached() {
    let options = "--cache-plan framework_set";
    let sizes = [(250, "250 elements"), (500, "500 elements")];
    let texts = [
        "framework_set.item",
        "framework_set.large (main.tf:1)",
        "Pass --fast",
    ];
    let project = raised_at_some_size("large-set", sizes, &texts, |size| {
        let mut project = Project::with(Core::Terraform, &set_configuration("framework", size));
        // A file that a variable names is part of a plan's key, and the journal differs in every run.
        project.unset("FIXTURE_JOURNAL");
        project.relayed_with(options, "plan").success();
        project
    });
    project.relayed_with(options, "plan").success();
    assert_not_raised(&project, &OF_SIZE);
}

#[test]
fn a_slow_call_with_a_small_set_is_not_a_large_set() {
    let mut project = Project::with(Core::Terraform, &set_configuration("framework", 10));
    project.env("FIXTURE_RULES", "PlanResourceChange:sleep=1s");
    project.relayed("plan").success();
    assert_not_raised(&project, &OF_SIZE);
}

#[test]
fn small_sizes_raise_none_of_the_first_four() {
    for example in ["fan-out", "for-each-expression", "no-op-apply"] {
        assert_not_raised(&run(Core::Terraform, example, Some(20)), &OF_SIZE);
    }
}

#[test]
fn slow_refresh_names_its_limit() {
    let mut project = Project::example(Core::Terraform, "slow-refresh", Some(8));
    project.env("FIXTURE_RULES", "ReadDataSource:sleep=1s");
    project.relayed("plan -parallelism=2").success();
    let texts = [
        "Parallelism is the limit",
        "data.sdk_echo.item (main.tf:5)",
        "-parallelism=8",
    ];
    assert_raised(&project, "slow-refresh", &texts);
    assert_not_raised(&project, &["repeated-read"]);

    project.env("FIXTURE_RULES", "ReadDataSource@item-3:sleep=3s");
    project.relayed("plan").success();
    assert_raised(&project, "slow-refresh", &["One read is the limit"]);

    let project = run(Core::Terraform, "read-chain", None);
    assert_raised(&project, "slow-refresh", &["A chain of dependencies"]);
}

#[test]
fn a_long_read_is_not_the_limit_while_others_fill_the_slots() {
    let main = r#"data "sdk_echo" "long" { input = "long" }
data "sdk_echo" "gate" { input = "gate" }
data "sdk_echo" "rest" {
  count      = 8
  input      = "rest-${count.index}"
  depends_on = [data.sdk_echo.gate]
}"#;
    let mut project = Project::with(Core::Terraform, main);
    let rules = [("long", "4s"), ("gate", "200ms"), ("rest", "1s")]
        .map(|(input, time)| format!("ReadDataSource@{input}:sleep={time}"));
    project.env("FIXTURE_RULES", rules.join(";"));
    project.relayed("plan -parallelism=3").success();
    assert_raised(&project, "slow-refresh", &["Parallelism is the limit"]);
}

#[test]
fn repeated_read() {
    let project = run(Core::Tofu, "repeated-read", None);
    let texts = [
        "100 times",
        "module.service.data.sdk_echo.account (service/main.tf:3)",
    ];
    assert_raised(&project, "repeated-read", &texts);
    let project = run(Core::Tofu, "repeated-read-advised", Some(20));
    assert_not_raised(&project, &["repeated-read"]);
}

#[test]
fn repeated_reads_that_overlap_are_named_though_they_cost_no_time() {
    let mut project = Project::with(Core::Terraform, r#"data "sdk_echo" "me" { count = 20 }"#);
    project.env("FIXTURE_RULES", "ReadDataSource:sleep=100ms");
    project.relayed("plan -parallelism=20").success();
    assert_raised(&project, "repeated-read", &["20 times", "data.sdk_echo.me"]);
}

#[test]
fn provider_startup_takes_many_configurations() {
    for (aliases, raised) in [(6, true), (2, false)] {
        let configuration = (0..aliases).map(|number| {
            format!(
                "provider \"sdk\" {{ alias = \"a{number}\" }}\n\
                 data \"sdk_echo\" \"a{number}\" {{ provider = sdk.a{number} }}\n"
            )
        });
        let mut project = Project::with(Core::Terraform, &configuration.collect::<String>());
        project.env("FIXTURE_RULES", "start:sleep=1s;ConfigureProvider:sleep=1s");
        project.relayed("plan").success();
        if raised {
            assert_raised(&project, "provider-startup", &["hashicorp/sdk", "6 times"]);
        } else {
            assert_not_raised(&project, &["provider-startup"]);
        }
    }
}

#[test]
fn cache_miss_names_the_variable_and_its_advice_works() {
    let mut project = Project::with(Core::Terraform, r#"data "sdk_echo" "one" {}"#);
    project.env("FIXTURE_RULES", "ValidateDataResourceConfig:sleep=1s");
    project.env("DEPLOY_STAMP", "first-stamp");
    project.relayed("validate").success();
    project.env("DEPLOY_STAMP", "second-stamp");
    project.relayed("validate").success();
    let advice = "--cache-ignore-env DEPLOY_STAMP";
    assert_raised(&project, "cache-miss", &[advice]);
    assert!(!report(&project, "").stdout.contains("-stamp"));

    for stamp in ["third-stamp", "fourth-stamp"] {
        project.env("DEPLOY_STAMP", stamp);
        project.relayed_with(advice, "validate").success();
    }
    assert_not_raised(&project, &["cache-miss"]);
    assert!(super::number(&json(&project)["cache"]["saved_ms"]) >= 1000.0);
}

/// Each of these takes minutes.
mod matrix {
    use super::*;

    #[test]
    #[ignore = "run by scripts/test --matrix"]
    fn no_op_conditions() {
        check_no_op_conditions(Core::Terraform);
    }

    #[test]
    #[ignore = "run by scripts/test --matrix"]
    fn the_findings_inside_core_hold_for_opentofu() {
        check_fan_out(Core::Tofu);
        check_for_each_expression(Core::Tofu);
        check_no_op_conditions(Core::Tofu);
    }

    #[test]
    #[ignore = "run by scripts/test --matrix"]
    fn the_advised_forms_raise_none_of_the_first_four() {
        for example in ["fan-out", "for-each-expression", "no-op-apply", "large-set"] {
            let project = run(Core::Terraform, &format!("{example}-advised"), None);
            assert_not_raised(&project, &OF_SIZE);
        }
    }

    #[test]
    #[ignore = "run by scripts/test --matrix"]
    fn the_aws_workloads_raise_their_findings() {
        let project = run(Core::Terraform, "large-set", Some(100));
        let set = "aws_route53_records_exclusive.resource_record_set";
        assert_raised(&project, "large-set", &[set, "100 elements"]);
        project.relayed("plan -var n=5").success();
        assert_not_raised(&project, &OF_SIZE);

        let project = run(Core::Terraform, "aliases", None);
        assert_raised(&project, "provider-startup", &["hashicorp/aws", "10 times"]);
        let project = run(Core::Terraform, "aliases-advised", None);
        assert_not_raised(&project, &["provider-startup"]);
    }
}
