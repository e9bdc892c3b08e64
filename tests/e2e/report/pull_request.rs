//! `deploy/ci/plan.sh`, and comparisons that know when they mean nothing.

use std::os::unix::fs::symlink;

use tfrelay_tests::{Core, Outcome, Project, SharedStore, repository, run, tfrelay_binary};

use super::{monorepo, texts};

const ECHO: &str = r#"data "sdk_echo" "one" {}"#;
const SUMMARY: &str = ".tfrelay/reports/summary.md";

fn job(project: &Project, directory: &str, arguments: &str) -> Outcome {
    let mut command = project.command(repository().join("deploy/ci/plan.sh"), arguments);
    run(command.current_dir(project.path(directory)))
}

/// A fresh machine with its own checkout, that shares only the store.
fn runner(store: &SharedStore) -> Project {
    let mut project = Project::new(Core::Terraform);
    symlink(tfrelay_binary(), project.root().join("bin/tfrelay")).unwrap();
    project.write("main.tf", ECHO).write(".git/HEAD", "");
    let summary = project.root().join("step-summary");
    project
        .unset("FIXTURE_JOURNAL")
        .env("TFRELAY_TRUST_CACHE", "*")
        .env("FIXTURE_STORE", ".store")
        .env("GITHUB_STEP_SUMMARY", summary)
        .env("TFRELAY_REMOTE_CACHE", &store.url)
        .env(
            "TFRELAY_CACHE_SECRET",
            "the secret that the whole team shares",
        );
    project
}

/// Rewrites the end of each profile in a directory, so that no verdict hangs on a real time.
fn set_times(project: &Project, directory: &str, microseconds: u64) {
    for entry in project.path(directory).read_dir().unwrap() {
        let path = entry.unwrap().path();
        let text = std::fs::read_to_string(&path).unwrap();
        let timeless = ["{\"run\"", "{\"direct\""];
        let lines = text.lines();
        let kept = lines.filter(|line| timeless.iter().any(|kind| line.starts_with(kind)));
        let end = format!(r#"{{"end":{{"at_us":{microseconds},"exit_code":0}}}}"#);
        std::fs::write(path, Vec::from_iter(kept).join("\n") + "\n" + &end + "\n").unwrap();
    }
}

#[test]
#[ignore = "ci: Redis"]
fn the_recipe_reports_compares_and_fails_on_a_regression() {
    let store = SharedStore::redis();
    let mut main = runner(&store);
    main.env("PLAN_SAVE_BASELINE", "true")
        .env("TFRELAY_MAX_SLOWDOWN", "25%,1s");
    job(&main, "", "terraform").success();
    let summary = main.read(SUMMARY);
    assert!(summary.starts_with("## terraform plan: "), "{summary}");
    assert!(summary.contains("There is no baseline") && summary.contains("| init |"));
    assert_eq!(main.read("../step-summary"), summary);
    assert!(
        main.read(".tfrelay/reports/report.html")
            .contains("<canvas")
    );

    // Only a run with a warm cache is a fair baseline.
    job(&main, "", "terraform").success();
    let mut request = runner(&store);
    request
        .env("PLAN_BASELINE", main.path(".tfrelay/baseline"))
        .env("TFRELAY_REMOTE_CACHE_READ_ONLY", "true");
    assert_eq!(job(&request, "", "terraform -detailed-exitcode").code, 0);
    let summary = request.read(SUMMARY);
    assert!(summary.contains("against terraform plan"), "{summary}");
    assert!(!summary.contains("differ in directory"), "{summary}");
    assert!(!summary.contains("differ in warmth"), "{summary}");

    request.env("TFRELAY_MAX_SLOWDOWN", "25%,1ms");
    for (baseline_us, code, verdict) in
        [(1000, 3, "Regression"), (3_600_000_000, 0, "No regression")]
    {
        set_times(&main, ".tfrelay/baseline", baseline_us);
        assert_eq!(job(&request, "", "terraform").code, code);
        assert!(request.read(SUMMARY).contains(&format!("\n{verdict}:")));
    }

    // A failure keeps its own exit code, is reported, and doesn't become the baseline.
    main.write("main.tf", r#"resource "sdk_checked" "a" { reject = "no" }"#);
    let baseline = || main.tfrelay("report .tfrelay/baseline").stdout;
    let before = baseline();
    assert_eq!(job(&main, "", "terraform").code, 1);
    let summary = main.read(SUMMARY);
    assert!(summary.starts_with("**The plan failed with exit code 1.**"));
    assert!(summary.contains("### Where the time went"), "{summary}");
    main.write("main.tf", "resource {");
    assert_eq!(job(&main, "", "terraform").code, 1);
    assert!(main.read(SUMMARY).contains("## terraform init"));
    assert_eq!(baseline(), before);
}

#[test]
fn the_recipe_judges_a_terragrunt_repository_unit_by_unit() {
    let mut project = monorepo::repository(Core::Tofu);
    project
        .unset("FIXTURE_RULES")
        .env("PLAN_SAVE_BASELINE", "true");
    job(&project, "live", "terragrunt").success();
    let summary = |project: &Project| project.read(format!("live/{SUMMARY}"));
    assert!(summary(&project).starts_with("## plan in 3 units"));

    set_times(&project, "live/.tfrelay/baseline", 1000);
    std::fs::remove_dir_all(project.path("live/tools é")).unwrap();
    project
        .unset("PLAN_SAVE_BASELINE")
        .env("TFRELAY_MAX_SLOWDOWN", "50%");
    assert_eq!(job(&project, "live", "terragrunt").code, 3);
    let summary = summary(&project);
    for text in [
        "Regression: ",
        "| network | 1.0 ms |",
        "tools é: Only the baseline has",
    ] {
        assert!(summary.contains(text), "no {text} in {summary}");
    }
}

#[test]
fn a_comparison_warns_when_the_runs_are_not_alike() {
    let mut project = Project::with(Core::Terraform, ECHO);
    project.env("TFRELAY_TRUST_CACHE", "*");
    project.write("other/main.tf", ECHO);
    project.direct("-chdir=other init").success();
    for (file, command) in [
        ("cold", "plan"),
        ("warm", "plan"),
        ("again", "plan"),
        ("elsewhere", "-chdir=other apply -auto-approve"),
    ] {
        let command = format!("--profile ../{file} terraform {command}");
        project.tfrelay(&command).success();
    }
    let compare = |run: &str, baseline: &str, more: &str| {
        project.tfrelay(&format!("report ../{run} --against ../{baseline} {more}"))
    };
    let differences = |run, baseline| {
        let changes = &compare(run, baseline, "--format json").json()["changes"];
        texts(&changes["warnings"], "differs").join(" ")
    };
    assert_eq!(differences("again", "warm"), "");
    compare("again", "warm", "").says("times as");
    assert_eq!(differences("warm", "cold"), "warmth");
    assert!(differences("warm", "elsewhere").starts_with("directory command"));
    for baseline in ["cold", "elsewhere"] {
        let shown = compare("warm", baseline, "");
        assert!(
            !shown
                .says("Warning: The runs differ")
                .stdout
                .contains("times as")
        );
    }
    // Whichever was slower, neither is a regression.
    for (run, baseline) in [
        ("warm", "elsewhere"),
        ("elsewhere", "warm"),
        ("cold", "warm"),
    ] {
        let judged = compare(run, baseline, "--max-slowdown 0%");
        judged.success().says("is not applied");
    }
    let plain = compare("warm", "absent", "--max-slowdown 0%");
    plain
        .success()
        .says("There is no baseline")
        .says("Where the time went");
    compare("warm", "cold", "--max-slowdown lots")
        .failure()
        .says("such as 25%");
}
