//! `--prove` keeps a patch only if the plans are the same, and leaves nothing else behind.

use tfrelay_tests::{Core, Outcome, Project, Running, Signal, tfrelay_binary};

use super::{CURED, PAIR};

/// Proves with a script in core's place, which runs `step` before the second plan.
fn prove_with(project: &Project, step: &str) -> Running {
    let body = format!("case \"$*\" in plan*/after) {step};; esac\nexec terraform \"$@\"");
    project.script("core", &body);
    Running::spawn(&mut project.command(tfrelay_binary(), "fix --all --prove -- ./core plan"))
}

#[track_caller]
fn assert_restored(project: &Project, outcome: &Outcome) {
    outcome.failure().says("the files are as they were");
    assert_eq!(project.read("main.tf"), PAIR);
    assert_eq!(project.root().join("tmp").read_dir().unwrap().count(), 0);
}

#[test]
#[ignore = "long: four cores"]
fn equal_plans_keep_the_patch_and_write_no_state() {
    for core in Core::all() {
        let project = Project::with(core, &PAIR.replace("{ default = 3 }", "{}"));
        let command = format!("fix --prove -- {} plan -detailed-exitcode", core.name());
        project
            .tfrelay(&format!("{command} -var=n=3"))
            .success()
            .says("too few instances");
        let outcome = project.tfrelay(&format!("{command} -var n=50"));
        outcome.success().says("are the same").says("s before and");
        outcome.says("cold caches");
        assert!(project.read("main.tf").contains(CURED));
        assert!(!project.path("terraform.tfstate").exists());
        assert_eq!(project.root().join("tmp").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn a_different_value_is_named_but_not_shown() {
    let project = Project::with(Core::Terraform, PAIR);
    let reader = "resource \"terraform_data\" \"c\" { input = { (file(\"secret\")) = 1 } }\n\
                  output \"c\" { value = file(\"secret\") }\n";
    project.write("more.tf", reader).write("secret", "hunter1");
    let outcome = prove_with(&project, "printf hunter2 >secret").wait();
    outcome
        .says("the change of terraform_data.c, in after.input")
        .says("the output c")
        .says("plantimestamp()");
    assert!(!outcome.to_string().contains("hunter"), "{outcome}");
    assert_restored(&project, &outcome);
}

#[test]
fn a_different_dependency_is_found_though_nothing_is_applied_yet() {
    let project = Project::with(Core::Terraform, PAIR);
    project.write("more.tf", "resource \"terraform_data\" \"c\" {}\n");
    let edit = "sed -i 's/{}/{ depends_on = [terraform_data.b] }/' more.tf";
    let outcome = prove_with(&project, edit).wait();
    assert_restored(
        &project,
        outcome.says("the dependencies of terraform_data.c"),
    );
}

#[test]
fn a_failed_plan_restores_the_files() {
    let project = Project::with(Core::Terraform, PAIR);
    let outcome = prove_with(&project, "ls -ld $TMPDIR/tfrelay-fix* >&2; exit 1").wait();
    assert_restored(&project, outcome.says("failed after").says("drwx------"));
}

#[test]
fn an_interrupt_restores_the_files() {
    let project = Project::with(Core::Terraform, PAIR);
    let mut running = prove_with(&project, "touch started; exec sleep 600");
    running.until("the second plan starts", |_| {
        project.path("started").exists()
    });
    assert!(project.read("main.tf").contains(CURED));
    running.signal_group(Signal::INT);
    let outcome = running.wait();
    assert_eq!(outcome.signal, Some(Signal::INT.as_raw()));
    assert_restored(&project, &outcome);
}

#[test]
fn an_edit_during_the_proof_is_never_lost() {
    let project = Project::with(Core::Terraform, PAIR);
    let outcome = prove_with(&project, "echo '# mine' >>main.tf; exit 1").wait();
    outcome
        .failure()
        .says("still have the rewrite")
        .says("main.tf");
    assert!(project.read("main.tf").ends_with("# mine\n"));
}
