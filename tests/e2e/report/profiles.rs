//! Where `--profile` puts things, and the timing of commands that run direct.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use tfrelay_tests::{Core, Project, Running, Signal, run, tfrelay_binary};

use super::{list, number, texts};

const ECHO: &str = r#"data "sdk_echo" "one" {}"#;

fn command_in(project: &Project, file: &str) -> String {
    let run = project
        .tfrelay(&["report", "--format", "json", file])
        .json();
    run["command"].as_str().unwrap().into()
}

#[test]
fn one_file_loses_no_profile_silently() {
    let mut project = Project::with(Core::Terraform, ECHO);
    project.env("TFRELAY_PROFILE", "../one");
    for command in ["init", "plan", "plan", "output"] {
        let outcome = project.tfrelay(&["terraform", command]);
        assert!(!outcome.success().stderr.contains("tfrelay"), "{outcome}");
    }
    assert_eq!(command_in(&project, "../one"), "plan");
    let validate = project.tfrelay("terraform validate");
    validate.success().says("held the profile of `plan`");
    assert_eq!(command_in(&project, "../one"), "validate");
    project.tfrelay("report --command plan").success();

    // While one run has the file, another gets its own.
    let go = project.root().join("go");
    let mut held = project.command(tfrelay_binary(), "terraform plan");
    held.env(
        "FIXTURE_RULES",
        format!("ReadDataSource:wait={}", go.display()),
    );
    project.clear_journal();
    let mut held = Running::spawn(&mut held);
    held.until("it reads", |_| {
        project.journal().count("ReadDataSource") > 0
    });
    let second = project.tfrelay("terraform validate");
    second.success().says("another run is writing");
    fs::write(go, "").unwrap();
    held.wait().success();
    assert_eq!(command_in(&project, "../one"), "plan");
    let own = second.stderr.split('"').nth(3).unwrap();
    assert_eq!(command_in(&project, own), "validate");
}

#[test]
fn a_directory_keeps_every_profile() {
    let mut project = Project::with(Core::Tofu, ECHO);
    fs::create_dir(project.root().join("exists")).unwrap();
    for directory in ["../exists", "../made/for/it/"] {
        project.env("TFRELAY_PROFILE", directory);
        for command in ["plan", "output", "output"] {
            project.tfrelay(&["tofu", command]).success();
        }
        let listed = project.tfrelay(&["report", "--list", "--format=json", directory]);
        let commands = ["output", "output", "plan"];
        assert_eq!(texts(&listed.json()["runs"], "command"), commands);
        assert_eq!(command_in(&project, directory), "plan");
    }
}

/// The newest profile of a directory's report.
fn newest(project: &Project, directory: &str) -> PathBuf {
    let listed = project.tfrelay(&["report", "--list", "--format=json", directory]);
    texts(&listed.json()["runs"], "profile")[0].into()
}

#[test]
fn an_earlier_run_never_passes_for_one_whose_profile_is_lost() {
    let project = Project::with(Core::Terraform, ECHO);
    project.tfrelay("terraform validate").success();
    let first = newest(&project, ".");

    // Like a full disk, this limit lets a file be made but not written.
    let limited = project.script("limited", r#"ulimit -f 0; exec "$@""#);
    let mut command = project.command(limited, "");
    let command = command.arg(tfrelay_binary()).args(["terraform", "plan"]);
    let validate = |project: &Project| project.tfrelay("report --command validate");
    command.output().unwrap();
    let report = project.tfrelay("report");
    report.failure().says("the last run can't be shown");
    assert_eq!(report.says("empty or cut short").stdout, "");
    validate(&project).success().says("Left out: the profile");
    project.tfrelay("report --run 1").success();
    project.tfrelay("report --list").says("empty or cut short");

    project.tfrelay("terraform plan").success();
    let shown = project.tfrelay("report").success().stdout.clone();
    assert!(!shown.contains("Left out") && !shown.contains("later run"));

    // So tfrelay leaves a profile when it can't make the next one's file.
    fs::set_permissions(first, fs::Permissions::from_mode(0o400)).unwrap();
    validate(&project).says("A later run may be missing");
}

#[test]
fn a_unit_whose_profile_is_empty_or_cut_is_named_as_unreadable() {
    let mut project = Project::new(Core::Terraform);
    project.env("TFRELAY_PROFILE", project.root().join("all/"));
    let files = ["a", "b", "c"].map(|unit| {
        project.write(format!("{unit}/main.tf"), "");
        let mut command = project.command(tfrelay_binary(), "terraform plan");
        run(command.current_dir(project.path(unit))).success();
        [newest(&project, "."), newest(&project, "../all")]
    });
    for (index, directory) in [".", "../all"].into_iter().enumerate() {
        fs::write(&files[0][index], r#"{"run":{"format":"tfre"#).unwrap();
        fs::write(&files[2][index], "").unwrap();
        let all = project.tfrelay(&["report", "--format=json", directory]);
        let all = all.success().json();
        assert_eq!(list(&all["units"]).len(), 1);
        assert_eq!(list(&all["unreadable"]).len(), 2, "{all:#}");
        project.tfrelay(&["report", directory]).says("Left out:");
    }
}

#[test]
fn a_direct_command_is_timed_and_is_still_the_callers_own_child() {
    let project = Project::new(Core::Terraform);
    let core = project.script("core", "echo $$; sleep 1; exit 7");
    let mut command = project.command(tfrelay_binary(), "run --");
    let mut running = Running::spawn(command.arg(&core).arg("init"));
    let (id, outcome) = (running.pid(), running.wait());
    assert_eq!((outcome.code, &*outcome.stderr), (7, ""));
    assert_eq!(outcome.stdout, format!("{id}\n"));
    let timed = project.tfrelay("report --format json").json();
    assert!(number(&timed["wall_ms"]) >= 1000.0, "{timed}");
    project
        .tfrelay("report")
        .says("only its wall time is known");

    // Not even a kill of its whole group loses the time.
    let core = project.script("sleeper", "echo up; exec sleep 600");
    let mut command = project.command(tfrelay_binary(), "run --");
    let mut running = Running::spawn(command.arg(&core).arg("output"));
    running.until("it runs", |running| running.stdout().contains("up"));
    project.tfrelay("report").says("nothing was timed");
    running.signal_group(Signal::KILL);
    assert_eq!(running.wait().code, 137);
    let killed = project.tfrelay("report --format json").json();
    assert_eq!(killed["command"], "output");
    assert!(number(&killed["wall_ms"]) > 0.0);
}

#[test]
fn nothing_is_recorded_when_the_user_wants_nothing() {
    let project = Project::new(Core::Terraform);
    for arguments in [
        "--disable terraform init",
        "--profile /dev/null terraform init",
        "terraform -version",
        "terraform init -help",
    ] {
        run(&mut project.command(tfrelay_binary(), arguments)).success();
        assert!(!project.cache_directory().exists(), "{arguments}");
    }
}
