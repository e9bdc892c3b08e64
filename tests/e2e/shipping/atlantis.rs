//! The Atlantis workflow that keeps Atlantis's own plan step, which alone uploads to an external store.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tfrelay_tests::{Core, Outcome, Project, repository, run, tfrelay_binary};

/// With a core where Atlantis downloads it, and the variables that it gives a run step.
fn server() -> (Project, PathBuf) {
    let mut project = Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    );
    let downloads = project.root().join("data é/bin");
    let core = downloads.join("terraform1.2.3");
    fs::create_dir_all(&downloads).unwrap();
    // By another process, since a file can't be run while a fork of this one has it open to write.
    run(project
        .command("cp", "")
        .arg(Core::Terraform.path())
        .arg(&core))
    .success();
    symlink(tfrelay_binary(), project.root().join("bin/tfrelay")).unwrap();
    let path = project.variable("PATH").unwrap().display();
    let recipe = repository().join("deploy/atlantis");
    let path = format!("{path}:{}:{}", recipe.display(), downloads.display());
    project
        .env("PATH", path)
        .env("ATLANTIS_TERRAFORM_DISTRIBUTION", "terraform")
        .env("ATLANTIS_TERRAFORM_VERSION", "1.2.3");
    (project, core)
}

/// Runs the steps before `init` and `plan`, as `project_command_runner.go` does.
fn steps_before_the_plan(project: &mut Project) -> Outcome {
    let file = fs::read_to_string(repository().join("deploy/atlantis/repos.yaml")).unwrap();
    assert!(file.contains("    workflow: tfrelay\n"));
    let (_, workflow) = file.split_once("\n  tfrelay:\n").unwrap();
    let steps = Vec::from_iter(
        workflow
            .lines()
            .map(str::trim)
            .take_while(|it| !it.is_empty()),
    );
    assert!(steps.ends_with(&["- init", "- plan"]));
    let field = |name| steps.iter().find_map(|it| it.strip_prefix(name)).unwrap();
    let outcome = run(project.command("sh", "-c").arg(field("- run: ")));
    project.env(field("name: "), field("value: ").trim_matches('"'));
    outcome
}

#[test]
fn its_own_init_and_plan_steps_are_relayed_and_nothing_else_is() {
    let (mut project, core) = server();
    for _pull_request in 0..2 {
        assert_eq!(steps_before_the_plan(&mut project).success().stdout, "");
    }
    let profile = project.profile_path();
    project.env("TFRELAY_PROFILE", &profile);
    run(&mut project.command(&core, "workspace show"))
        .success()
        .says("default");
    assert!(!profile.exists());

    run(&mut project.command(&core, "init -input=false")).success();
    assert_eq!(project.profile().records("run")[0]["init"]["taken_over"], 1);
    let planned = run(project
        .command(&core, "plan -input=false -refresh -out")
        .arg("my plan"));
    assert_eq!(planned.success().says("1 to add").stderr, "");
    assert!(project.profile().was_relayed());

    // The workflow with a run step shares the server.
    fs::remove_file(&profile).unwrap();
    project.unset("PLAN_THROUGH_TFRELAY");
    let mut step = project.command("tfrelay-plan", "");
    run(step.env("WORKSPACE", "default").env("PLANFILE", "other")).success();
    assert!(project.profile().was_relayed());

    // Atlantis's disk outlasts the image.
    fs::remove_file(project.root().join("bin/tfrelay")).unwrap();
    run(&mut project.command(&core, "plan")).success();
    run(project.command(&core, "apply -input=false").arg("my plan"))
        .success()
        .says("1 added");
}

#[test]
fn a_version_managers_script_or_link_is_left_alone() {
    let (mut project, core) = server();
    let (script, link) = (
        project.script("../bin/terraform4.5.6", "exit 0"),
        core.with_file_name("terraform7.8.9"),
    );
    symlink(&core, &link).unwrap();
    let before = fs::read(&script).unwrap();
    for version in ["4.5.6", "7.8.9"] {
        project.env("ATLANTIS_TERRAFORM_VERSION", version);
        steps_before_the_plan(&mut project)
            .success()
            .says("this plan runs direct");
    }
    assert!(link.is_symlink() && fs::read(script).unwrap() == before);

    // As the image's build does, with a pattern that may match nothing.
    run(project
        .command("tfrelay-wrap", "/absent/tofu[0-9]*")
        .args([&link, &core]))
    .success();
    assert_eq!(steps_before_the_plan(&mut project).success().stdout, "");
}
