//! Files that change after tfrelay has read them and before core does.

use std::fs;

use tfrelay_tests::{Core, Outcome, Project, Running, normalize_output};

use super::{APPLY, is_under_way};

const THING: &str = "resource \"sdk_thing\" \"a\" { name = \"a\" }\n";
const SET: &str = "resource \"sdk_set\" \"late\" { name = \"s\" }\n";
const CONSTRAINT: &str = "terraform {\nrequired_providers {\nsdk = { version = \"< 1.0\" }\n}\n}\n";
const PROVISIONER: &str = "resource \"terraform_data\" \"p\" {\nprovisioner \"local-exec\" { command = \"touch ran\" }\n}\n";

/// Runs `terraform` through a script that first does `step`, with `text` in the file `new`.
fn after(project: &Project, step: &str, text: &str, command: &str) -> Outcome {
    project
        .write("new", text)
        .script("script", &format!("{step}\nexec terraform \"$@\""));
    project.clear_journal();
    let profile = project.profile_path();
    let profile = profile.display();
    project.tfrelay(&format!("--profile {profile} run -- ./script {command}"))
}

#[test]
fn what_a_script_writes_decides_the_trimming() {
    let project = Project::new(Core::Terraform);
    let main = format!("{THING}module \"child\" {{ source = \"./child\" }}\n");
    project
        .write("child/main.tf", "")
        .write("main.tf", &main)
        .init();
    for file in ["more.tf", "main.tf", "child/more.tf", "child/main.tf"] {
        after(
            &project,
            &format!("cat new >>{file}"),
            SET,
            "plan -no-color",
        )
        .success()
        .says("2 to add");
        assert!(project.profile().was_trimmed(), "{file}");
        project.write(file, "").write("main.tf", &main);
    }
    project.assert_nothing_left();
}

#[test]
fn a_script_that_writes_the_same_again_keeps_the_providers_started_ahead() {
    let project = Project::with(Core::Terraform, THING);
    after(&project, "sleep 1; cp new main.tf", THING, "plan").success();
    assert!(project.profile().was_trimmed());
    assert_eq!(project.journal().starts(), 1);
}

#[test]
fn a_script_cannot_write_its_way_past_a_check() {
    let project = Project::with(Core::Terraform, THING);
    for (text, cause) in [(CONSTRAINT, "constraints"), (PROVISIONER, "local-exec")] {
        after(&project, "cp new more.tf", text, APPLY)
            .failure()
            .says(cause);
        assert_eq!(project.journal().count("ConfigureProvider"), 0);
        assert!(!project.path("ran").exists());
        fs::remove_file(project.path("more.tf")).unwrap();
    }
}

/// Runs `command` relayed, and makes the `edit` while another apply holds the lock.
fn while_locked(project: &Project, command: &str, edit: impl FnOnce()) -> Outcome {
    let release = project.root().join("release");
    let mut apply = project.direct_command(APPLY);
    let rule = format!("ApplyResourceChange:wait={}", release.display());
    let mut holder = Running::spawn(apply.env("FIXTURE_RULES", rule));
    holder.until("it applies", |_| is_under_way(project));
    let command = format!("{command} -lock-timeout=5m");
    let mut waiting = Running::spawn(&mut project.relayed_command("", &command));
    waiting.until("it waits", |run| {
        run.stdout().contains("Acquiring state lock")
    });
    edit();
    project.write(&release, "");
    holder.wait().success();
    waiting.wait()
}

#[test]
fn a_file_added_while_core_waits_for_the_lock_is_planned() {
    for core in Core::CURRENT {
        let project = Project::with(core, THING);
        let relayed = while_locked(&project, "plan -no-color", || {
            project.write("more.tf", SET);
        });
        let profile = project.profile();
        let reason = &profile.records("schema")[0]["whole_because"];
        assert!(reason.as_str().unwrap().contains("changed while core"));
        assert_eq!(
            normalize_output(&relayed.success().says("sdk_set.late").stdout),
            normalize_output(&project.direct("plan -no-color").stdout)
        );
        project.assert_nothing_left();
    }
}

#[test]
fn a_constraint_added_while_core_waits_for_the_lock_holds() {
    let project = Project::with(Core::Tofu, THING);
    while_locked(&project, APPLY, || {
        project.write("more.tf", format!("{CONSTRAINT}{SET}"));
    })
    .failure()
    .says("version constraints");
    assert!(!project.read("terraform.tfstate").contains("late"));
}

/// Core has then read the file as it was, and connects to its providers only afterwards.
#[test]
fn a_file_removed_while_core_asks_for_a_variable_is_still_planned() {
    let project = Project::with(Core::Terraform, &format!("{THING}variable \"v\" {{}}\n"));
    project.write("more.tf", SET);
    let (question, mut answer) = std::io::pipe().unwrap();
    let mut plan = Running::spawn(
        project
            .relayed_command("", "plan -no-color")
            .stdin(question),
    );
    plan.until("it asks", |run| run.stdout().contains("Enter a value"));
    fs::remove_file(project.path("more.tf")).unwrap();
    std::io::Write::write_all(&mut answer, b"value\n").unwrap();
    plan.wait().success().says("sdk_set.late");
}
