//! Advice agrees with the run's own settings, and blames the right thing.

use tfrelay_tests::{
    Core, HttpBackend, Project, SecondRead, SharedStore, free_port, set_configuration, tools,
};

use super::findings::{assert_not_raised, assert_raised};
use super::{json, list, number, report};

const ECHO: &str = r#"data "sdk_echo" "one" {}"#;
const SECRET: &str = "the secret that the whole team shares";

fn advice(project: &Project) -> String {
    super::texts(&json(project)["findings"], "advice").join("\n")
}

/// A validation with an empty local cache, whose misses cost enough for a finding.
fn validate_afresh(project: &Project) {
    // On a loaded machine a real store may rightly be given up on as slow.
    let mut runs = (0..10).map(|_| {
        let _ = std::fs::remove_dir_all(project.cache_directory());
        project.relayed("validate")
    });
    let run = runs.find(|run| !run.stderr.contains("too slow"));
    run.expect("the store was always too slow").success();
}

#[test]
fn a_remote_cache_is_advised_only_without_one_and_its_outage_is_told() {
    let store = SharedStore::redis();
    let mut project = Project::with(Core::Terraform, ECHO);
    project.env("FIXTURE_RULES", "GetProviderSchema:sleep=2s");
    validate_afresh(&project);
    assert_raised(
        &project,
        "cache-miss",
        &["use --remote-cache", "TFRELAY_CACHE_SECRET"],
    );
    project.env("TFRELAY_CACHE_SECRET", SECRET);
    validate_afresh(&project);
    assert!(!advice(&project).contains("TFRELAY_CACHE_SECRET"));

    // One provider's answers are in Redis, and another's are not.
    project.env("TFRELAY_REMOTE_CACHE", &store.url);
    validate_afresh(&project);
    project
        .write("more.tf", r#"data "framework_echo" "one" {}"#)
        .init();
    validate_afresh(&project);
    assert!(!project.profile().outcomes("remote_hit").is_empty());
    assert_raised(
        &project,
        "cache-miss",
        &["The remote cache didn't have the entries"],
    );
    assert!(!advice(&project).contains("--remote-cache"));

    let down = format!("redis://:hunter2@127.0.0.1:{}", free_port());
    for (url, secret, trouble) in [
        (
            &store.url,
            "a secret that nobody else has got",
            "holds entries of another",
        ),
        (&down, SECRET, "can't be reached"),
    ] {
        project
            .env("TFRELAY_REMOTE_CACHE", url)
            .env("TFRELAY_CACHE_SECRET", secret);
        validate_afresh(&project);
        let trouble = format!("The remote cache {trouble}");
        assert_raised(&project, "cache-miss", &[&trouble]);
        assert!(!advice(&project).contains("--remote-cache"));
        let text = report(&project, "").stdout;
        assert!(
            text.split("\n\n").next().unwrap().contains(&trouble),
            "{text}"
        );
        let profile = project.read(project.profile_path());
        assert!(!profile.contains("hunter2") && !profile.contains(secret));
    }
}

#[test]
fn another_units_variables_are_not_blamed() {
    let mut project = Project::with(Core::Terraform, ECHO);
    project.env("FIXTURE_RULES", "ValidateDataResourceConfig:sleep=1s");
    project
        .env("TF_VAR_first_only", "a")
        .relayed("validate")
        .success();
    project.write("second/main.tf", r#"data "sdk_echo" "two" { input = "b" }"#);
    project.direct("-chdir=second init").success();
    project
        .unset("TF_VAR_first_only")
        .env("TF_VAR_second_only", "b");
    project.relayed("-chdir=second validate").success();
    assert!(!project.profile().outcomes("miss").is_empty());
    assert!(!report(&project, "").stdout.contains("TF_VAR_"));
}

#[test]
fn the_plan_cache_is_advised_only_where_it_would_serve() {
    let mut project = Project::with(Core::Terraform, &set_configuration("sdk", 60));
    project.env("FIXTURE_RULES", "PlanResourceChange:sleep=1s");
    for (options, command, advised) in [
        ("", "plan", true),
        ("--cache-plan sdk_*", "plan", false),
        ("--cache-exclude sdk", "plan", false),
        ("--no-cache", "plan", false),
        ("", "apply -auto-approve", false),
    ] {
        project.relayed_with(options, command).success();
        assert_raised(
            &project,
            "large-set",
            &["the elements over several resources"],
        );
        assert_eq!(
            advice(&project).contains("--cache-plan"),
            advised,
            "{options} {command}"
        );
    }
}

#[test]
fn a_state_pull_has_its_own_part_and_its_failure_is_told() {
    let mut project = Project::new(Core::Terraform);
    let backend = HttpBackend::start(&project);
    project.write("main.tf", ECHO).init();
    project.env("FIXTURE_PADDING", "9000");
    for (fault, why) in [
        (SecondRead::Refused, "`state pull` failed"),
        (SecondRead::Hangs, "deadline"),
    ] {
        backend.set_second_read(fault);
        project.relayed("plan").success();
        report(&project, "")
            .says("tfrelay couldn't read the state")
            .says(why);
        if why == "deadline" {
            let run = json(&project);
            let mut account = list(&run["account"]).iter();
            let part = account.find(|entry| entry["part"] == "state_pull").unwrap();
            // The schema is held back for 300 ms for each of its 9 MiB.
            assert!(number(&part["ms"]) > 2000.0, "{run:#}");
            assert_raised(
                &project,
                "slow-state-pull",
                &["--no-trim, which makes no pull"],
            );
        }
    }
    project.relayed("plan").success();
    assert!(list(&json(&project)["state_pulls"]).is_empty());
    report(&project, "").says("sits this one out");
    std::fs::remove_dir_all(project.cache_directory()).unwrap();
    backend.set_second_read(SecondRead::Hangs);
    project.relayed_with("--fast", "plan").success();
    let advice = "--no-trim, which doesn't make core wait";
    assert_raised(&project, "slow-state-pull", &[advice]);
    drop(backend);
    let _backend = HttpBackend::start(&project);
    project.direct("init -reconfigure").success();
    project.relayed_with("--no-trim", "plan").success();
    assert!(list(&json(&project)["state_pulls"]).is_empty());
}

#[test]
fn reads_that_compute_are_told_from_reads_that_wait() {
    tools("time-and-archive");
    let archives = r#"data "archive_file" "bundle" {
  count       = 6
  type        = "zip"
  source_file = "payload"
  output_path = "bundle-${count.index}.zip"
}"#;
    let project = Project::with(Core::Terraform, archives);
    // Letters in no order keep a compressor searching.
    let numbers = std::iter::successors(Some(1_u64), |it| {
        Some(it.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    let letters = numbers.map(|number| b'a' + (number >> 62) as u8);
    project.write("payload", Vec::from_iter(letters.take(8 << 20)));
    project.relayed("plan").success();
    assert_raised(&project, "slow-refresh", &["CPU is the limit"]);

    let mut project = Project::example(Core::Terraform, "slow-refresh", Some(6));
    project.env("FIXTURE_RULES", "ReadDataSource:sleep=4s");
    project.relayed("plan").success();
    assert_raised(
        &project,
        "slow-refresh",
        &["reads are the limit, which waited"],
    );
    assert_not_raised(&project, &["slow-change"]);
}

#[test]
fn reads_that_lag_behind_their_type_are_put_down_to_throttling() {
    let block = |(name, count)| {
        format!(
            "resource \"sdk_thing\" \"{name}\" {{\ncount = {count}\nname = \"{name}-${{count.index}}\"\n}}\n"
        )
    };
    let main = [("prompt", 8), ("refused", 12), ("large", 1)].map(block);
    let mut project = Project::with(Core::Terraform, &main.concat());
    project.relayed("apply -auto-approve").success();
    project.env("FIXTURE_RULES", "ReadResource@refused-:sleep=4s");
    for options in ["", "--fast", "--limit sdk=12"] {
        project
            .relayed_with(options, "plan -parallelism=30")
            .success();
        let texts = ["seems to throttle: 12 reads", "--limit sdk="];
        assert_raised(&project, "slow-refresh", &texts);
        assert!(!json(&project)["findings"].to_string().contains("--fast"));
    }
    for (rule, limit) in [("@large-", "One read is"), ("", "reads are the limit")] {
        project.env("FIXTURE_RULES", format!("ReadResource{rule}:sleep=4s"));
        project.relayed("plan -parallelism=30").success();
        assert_raised(&project, "slow-refresh", &[limit]);
    }
}
