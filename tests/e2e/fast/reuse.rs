//! `--reuse-reads`. Each guard has a test in which a reused read would hide drift.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use tfrelay_tests::{Core, Project, Running, SharedStore, Signal, tool};

const REUSE: &str = "--reuse-reads 15m";
const LOOK: &str = "plan -no-color";
const APPLY: &str = "apply -no-color -auto-approve";

fn things(values: &[String]) -> String {
    let thing = |(number, value)| {
        let provider = ["sdk", "framework"][number % 2];
        format!(
            "resource \"{provider}_thing\" \"t{number}\" {{\n name = \"name{number}\"\n value = \"{value}\"\n}}\n"
        )
    };
    values.iter().enumerate().map(thing).collect()
}

/// Two things that a plan has read, of which the first has drifted since.
fn drifted(core: Core) -> Project {
    let project = Project::with(core, &things(&["canary-0".into(), "canary-1".into()]));
    project.direct(APPLY).success();
    assert_eq!(project.relayed_with(REUSE, LOOK).success().stderr, "");
    std::fs::write(project.thing("name0"), "drift").unwrap();
    project.clear_journal();
    project
}

fn stored(project: &Project) -> Vec<PathBuf> {
    let files = project
        .cache_directory()
        .join("entries-v1/reads")
        .read_dir();
    files
        .into_iter()
        .flatten()
        .map(|file| file.unwrap().path())
        .collect()
}

#[track_caller]
fn assert_reuses(project: &Project, options: &str, expected: bool) {
    let run = project.relayed_with(options, LOOK);
    run.success()
        .says(if expected { "No changes" } else { "drift" });
    assert_eq!(run.stderr.contains("this plan reused"), expected, "{run}");
}

#[test]
fn a_plan_after_an_edit_reads_nothing_and_says_so() {
    for options in ["--summary never", "--fast"] {
        let project = drifted(Core::Terraform);
        project.write("main.tf", things(&["canary-0".into(), "edited".into()]));
        let run = project.relayed_with(&format!("{REUSE} {options}"), LOOK);
        run.success().says("0 to add, 1 to change");
        assert_eq!(project.journal().count("ReadResource"), 0);
        assert!(
            run.stderr
                .starts_with("tfrelay: this plan reused 2 reads, the oldest from ")
        );
        assert!(
            run.stderr.ends_with("to read live, pass --reuse-reads 0\n")
                && run.stderr.lines().count() == 1
        );
        project
            .tfrelay("report ../profile")
            .says("2 answers came from an earlier plan");
        assert_reuses(&project, "--reuse-reads 0", false);
    }
}

#[test]
fn whatever_can_be_applied_or_checks_for_drift_reads_live() {
    let project = drifted(Core::Terraform);
    let before = project.snapshot();
    for arguments in [
        "plan -out=saved",
        "plan -json",
        "plan -refresh-only",
        "plan -detailed-exitcode",
        "plan -destroy",
        "refresh",
        APPLY,
        "destroy -auto-approve",
    ] {
        project.clear_journal();
        assert_eq!(
            project.relayed_with(REUSE, arguments).stderr,
            "",
            "{arguments}"
        );
        assert!(project.journal().count("ReadResource") >= 2, "{arguments}");
        project.restore(&before);
    }
    let mut project = drifted(Core::Tofu);
    assert_reuses(project.env("TF_CLI_ARGS_plan", "-out=saved"), REUSE, false);
}

#[test]
fn another_state_credential_or_configuration_ends_reuse() {
    let changes: [fn(&mut Project); 5] = [
        |project| {
            let mut state = project.state();
            state["serial"] = 99.into();
            project.write("terraform.tfstate", state.to_string());
        },
        |project| {
            let mut state = project.state();
            state["lineage"] = "another".into();
            project.write("terraform.tfstate", state.to_string());
        },
        |project| _ = project.env("FIXTURE_TOKEN", "another"),
        |project| _ = project.write("../home/.aws/credentials", "another"),
        |project| {
            _ = project.write(
                "provider.tf",
                "provider \"sdk\" { token = \"a\" }\nprovider \"framework\" { token = \"a\" }",
            )
        },
    ];
    for change in changes {
        let mut project = drifted(Core::Terraform);
        assert_reuses(&project, REUSE, true);
        change(&mut project);
        assert_reuses(&project, REUSE, false);
    }
}

#[test]
fn age_exclusion_and_verifying_end_reuse() {
    for options in [
        "--reuse-reads 1ms",
        "--reuse-reads 1h --cache-exclude *_thing",
        "--reuse-reads 1h --verify",
        "--fast",
    ] {
        assert_reuses(&drifted(Core::Terraform), options, false);
    }
    let project = drifted(Core::Terraform);
    project
        .relayed_with("--reuse-reads 25h", LOOK)
        .failure()
        .says("24 hours at most");
    project
        .write(".tfrelay.toml", "reuse-reads = \"15m\"")
        .relayed(LOOK)
        .failure()
        .says("reuse-reads");
}

#[test]
fn an_error_a_vanished_object_and_a_data_source_are_read_again() {
    let main =
        things(&["a".into(), "b".into(), "c".into()]) + "data \"sdk_echo\" \"e\" { input = \"a\" }";
    let mut project = Project::with(Core::Terraform, &main);
    project.direct(APPLY).success();
    std::fs::remove_file(project.thing("name0")).unwrap();
    project
        .env("FIXTURE_RULES", "ReadResource@name1:need=tunnel")
        .relayed_with(REUSE, LOOK)
        .failure();
    project.write("tunnel", "").clear_journal();
    project
        .relayed_with(REUSE, LOOK)
        .success()
        .says("reused 1 read,");
    assert_eq!(
        ["ReadResource", "ReadDataSource"].map(|it| project.journal().count(it)),
        [2, 1]
    );
    let merged = format!("{REUSE} --merge-reads sdk_echo");
    project.relayed_with(&merged, LOOK).success();
    project
        .relayed_with(&merged, LOOK)
        .success()
        .says("reused 3 reads");
}

#[test]
fn an_interrupted_plan_keeps_the_reads_that_it_finished() {
    let mut project = Project::with(
        Core::Terraform,
        &things(&["a".into(), "b".into(), "c".into()]),
    );
    project.direct(APPLY).success();
    project.env("FIXTURE_RULES", "ReadResource@name2:wait=go");
    let mut running = Running::spawn(&mut project.relayed_command(REUSE, LOOK));
    running.until("two reads are done", |_| stored(&project).len() == 2);
    running.signal(Signal::INT);
    running.wait().failure();
    project
        .write("go", "")
        .relayed_with(REUSE, LOOK)
        .success()
        .says("this plan reused");
}

#[test]
fn answers_are_sealed_stay_here_keep_their_age_and_go() {
    let (mut project, redis) = (drifted(Core::Terraform), SharedStore::redis());
    let content = |project: &Project| {
        Vec::from_iter(
            stored(project)
                .iter()
                .map(|path| std::fs::read(path).unwrap()),
        )
    };
    let before = content(&project);
    assert!(before.len() == 2 && !String::from_utf8_lossy(&before.concat()).contains("canary"));
    assert_reuses(&project, REUSE, true);
    assert_eq!(content(&project), before);

    let expired = std::fs::File::open(&stored(&project)[0]).unwrap();
    expired
        .set_modified(SystemTime::now() - Duration::from_secs(1))
        .unwrap();
    project.relayed("validate").success();
    assert_eq!(stored(&project).len(), 1);
    project.tfrelay("cache clear").success();
    assert!(stored(&project).is_empty());

    project.env("TFRELAY_CACHE_SECRET", "0123456789abcdef0123456789abcdef");
    project
        .relayed_with(&format!("{REUSE} --remote-cache {}", redis.url), LOOK)
        .success();
    let shared = redis.names().concat();
    assert_eq!(
        stored(&project)
            .iter()
            .filter(|path| !shared.contains(path.file_name().unwrap().to_str().unwrap()))
            .count(),
        2
    );
}

#[test]
fn it_works_through_a_server_and_under_terragrunt() {
    let mut project = drifted(Core::Terraform);
    let mut server = Running::spawn(
        &mut project.command(tfrelay_tests::tfrelay_binary(), "serve --socket ../socket"),
    );
    server.until("it answers", |_| project.root().join("socket").exists());
    assert_reuses(&project, &format!("{REUSE} --server ../socket"), true);
    server.signal(Signal::TERM);
    server.wait();

    let state = project.path("terraform.tfstate");
    project.write(
        "backend.tf",
        format!("terraform {{\n backend \"local\" {{ path = {state:?} }}\n}}"),
    );
    project
        .env("TFRELAY_REUSE_READS", "15m")
        .write("terragrunt.hcl", "terraform_binary = \"terraform\"");
    std::os::unix::fs::symlink(
        tool("terragrunt", "terragrunt"),
        project.root().join("bin/terragrunt"),
    )
    .unwrap();
    project.tfrelay("terragrunt plan").success();
    project
        .tfrelay("terragrunt plan")
        .success()
        .says("this plan reused 2 reads");
}

#[test]
fn the_third_plan_of_one_state_suggests_the_option() {
    let project = Project::with(Core::Terraform, &things(&["a".into()]));
    project.direct(APPLY).success();
    for expected in [false, false, true] {
        project.relayed(LOOK).success();
        project.retime(0, &[("ReadResource", 5000)]);
        assert_eq!(
            project
                .tfrelay("report ../profile")
                .stdout
                .contains("--reuse-reads 15m"),
            expected
        );
    }
}

#[test]
fn random_edits_drifts_and_applies_give_the_plans_of_a_direct_run() {
    for (core, mut seed) in Core::CURRENT.into_iter().zip([1_u64, 2]) {
        let mut random = |below: u64| {
            seed = seed
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            ((seed >> 33) % below) as usize
        };
        let mut values = vec!["first".to_owned(); 4];
        let project = Project::with(core, &things(&values));
        project.direct(APPLY).success();
        let (mut may_hide_drift, mut reuses) = (false, 0);
        for step in 0..14 {
            let options = format!("{REUSE} {}", ["", "--fast"][random(2)]);
            match random(6) {
                0..3 => {
                    values[random(4)] = format!("edit{step}");
                    project.write("main.tf", things(&values));
                }
                3 => {
                    std::fs::write(
                        project.thing(&format!("name{}", random(4))),
                        format!("drift{step}"),
                    )
                    .unwrap();
                    may_hide_drift = true;
                }
                live => {
                    let serial = project.state()["serial"].clone();
                    project.compare_with(&options, ["plan -no-color -out=saved", APPLY][live - 4]);
                    may_hide_drift &= live == 5 && project.state()["serial"] == serial;
                }
            }
            if !may_hide_drift {
                let lines = |text: &str| {
                    std::collections::BTreeSet::from_iter(text.lines().map(String::from))
                };
                let (direct, relayed) =
                    (project.direct(LOOK), project.relayed_with(&options, LOOK));
                assert_eq!(
                    lines(&relayed.success().stdout),
                    lines(&direct.stdout),
                    "step {step}"
                );
                reuses += usize::from(relayed.stderr.contains("reused 4 reads"));
            }
        }
        assert!(reuses > 2, "{reuses}");
    }
}
