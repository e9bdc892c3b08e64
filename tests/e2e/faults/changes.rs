//! Files that change after tfrelay has read them and before core does.

use std::io::Write;
use std::process::Command;

use tfrelay_tests::{
    Core, HttpBackend, Outcome, Project, Running, normalize_output, run, tfrelay_binary, wait_until,
};

use super::{APPLY, is_under_way};

const THING: &str = "resource \"sdk_thing\" \"a\" { name = \"a\" }\n";
const SET: &str = "resource \"sdk_set\" \"late\" { name = \"s\" }\n";
const CONSTRAINT: &str = "terraform {\nrequired_providers {\nsdk = { version = \"< 1.0\" }\n}\n}\n";
const PROVISIONER: &str = "resource \"terraform_data\" \"p\" {\nprovisioner \"local-exec\" { command = \"touch ran\" }\n}\n";

/// Runs a command through the file `script`, in core's place.
fn through_script(project: &Project, command: &str) -> Command {
    let mut relayed = project.command(tfrelay_binary(), &format!("run -- ./script {command}"));
    relayed.env("TFRELAY_PROFILE", project.profile_path());
    relayed
}

#[test]
fn a_script_that_runs_core_twice_or_changes_the_command_or_its_files_works() {
    let project = Project::with(Core::Terraform, THING);
    project.write("new", format!("{SET}{PROVISIONER}")).write(
        "other/main.tf",
        r#"resource "framework_thing" "a" { name = "a" }"#,
    );
    for (script, expected) in [
        (r#"terraform validate && terraform "$@""#, "1 to add"),
        (
            r#"cd other; terraform init && terraform "$@""#,
            "framework_thing.a",
        ),
        ("cp new more.tf; terraform apply -auto-approve", "3 added"),
    ] {
        project.script("script", script);
        let outcome = run(&mut through_script(&project, "plan -no-color"));
        outcome.success().says(expected);
        assert!(
            project
                .profile()
                .direct_reason()
                .unwrap()
                .contains("script")
        );
    }
    assert!(project.path("ran").exists());
}

#[test]
fn a_shim_is_relayed_and_keeps_the_providers_started_ahead() {
    let project = Project::with(Core::Terraform, THING);
    project.write(".terraform-version", "bin");
    let shim = r#"version=$(cat .terraform-version); exec "../$version/terraform" "$@""#;
    project.launcher("script", shim);
    run(&mut through_script(&project, "plan")).success();
    assert!(project.profile().was_trimmed());
    assert_eq!(project.journal().starts(), 1);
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
    for core in Core::current() {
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

#[test]
fn a_provisioner_added_while_core_waits_for_the_lock_runs() {
    let project = Project::with(Core::Terraform, THING);
    while_locked(&project, APPLY, || {
        project.write("more.tf", PROVISIONER);
    })
    .success();
    assert!(project.path("ran").exists());
}

/// Core has then read the file as it was, and connects to its providers only afterwards.
#[test]
fn no_edit_matters_while_core_asks_for_a_variable() {
    let project = Project::with(Core::Terraform, &format!("{THING}variable \"v\" {{}}\n"));
    project.launcher("script", r#"CHANGED=1 exec terraform "$@""#);
    for edit in ["", CONSTRAINT, "half an {"] {
        for is_shimmed in [false, true] {
            project.write("more.tf", SET);
            let mut plan = match is_shimmed {
                true => through_script(&project, "plan -no-color"),
                false => project.relayed_command("", "plan -no-color"),
            };
            let (question, mut answer) = std::io::pipe().unwrap();
            let mut plan = Running::spawn(plan.stdin(question));
            plan.until("it asks", |run| run.stdout().contains("Enter a value"));
            project.write("more.tf", edit);
            answer.write_all(b"value\n").unwrap();
            plan.wait().success().says("sdk_set.late");
        }
    }
}

/// Core reads the state before it asks, and tfrelay reads it afterwards.
#[test]
#[ignore = "long: many runs of core"]
fn a_type_that_leaves_an_unlocked_state_after_core_has_read_it_is_still_known() {
    for is_remote in [false, true] {
        let mut project = Project::new(Core::Terraform);
        let _backend = is_remote.then(|| HttpBackend::start(&project));
        let main = format!("{THING}variable \"v\" {{}}\n");
        project.env("FIXTURE_PADDING", "6000");
        project.write("main.tf", main).write("more.tf", SET).init();
        let apply = format!("{APPLY} -var v=1");
        project.direct(&apply).success();
        project.write("more.tf", "");

        let (question, mut answer) = std::io::pipe().unwrap();
        let mut plan = project.relayed_command("", "plan -no-color -lock=false");
        let mut plan = Running::spawn(plan.stdin(question));
        plan.until("it asks", |run| run.stdout().contains("Enter a value"));
        project.direct(&apply).success().says("1 destroyed");
        answer.write_all(b"value\n").unwrap();
        plan.wait().success().says("sdk_set.late will be destroyed");
        assert_eq!(project.profile().was_trimmed(), !is_remote);
    }
}

/// One that did would make an `init` that rewrites its package fail with "text file busy".
#[test]
fn no_provider_runs_while_apply_waits_for_approval_or_for_the_lock() {
    let is_provider = |(_, line): &(u32, String)| line.contains("terraform-provider-");
    let providers = |project: &Project| project.processes().into_iter().filter(is_provider).count();
    for core in Core::current() {
        let project = Project::with(core, THING);
        let (question, mut answer) = std::io::pipe().unwrap();
        let mut apply = Running::spawn(project.relayed_command("", "apply").stdin(question));
        apply.until("it asks", |run| run.stdout().contains("Enter a value"));
        apply.until("no provider runs", |_| providers(&project) == 0);
        answer.write_all(b"yes\n").unwrap();
        assert_eq!(apply.wait().success().says("1 added").stderr, "");
    }
    let project = Project::with(Core::Terraform, THING);
    while_locked(&project, "plan", || {
        wait_until("only the lock's holder has one", || {
            providers(&project) == 1
        });
    })
    .success();
}
