//! `doctor`, completions and help.

use tfrelay_tests::{Core, Project, run, tool};

use super::ECHO;

#[test]
fn doctor_says_what_would_happen_and_runs_no_provider() {
    let provisioner = "resource \"sdk_thing\" \"p\" {\nname = \"p\"\nprovisioner \"local-exec\" { command = \"true\" }\n}";
    let mut project = Project::with(Core::Tofu, &format!("{ECHO}{provisioner}"));
    project
        .env("SOME_SETTING", "a private value")
        .clear_journal();
    let outcome = project.tfrelay("doctor --bypass sdk");
    outcome
        .success()
        .says("bin/tofu")
        .says("hashicorp/framework 2.0.0 passes")
        .says("hashicorp/sdk is left to core");
    outcome
        .says("plan relayed, schemas trimmed")
        .says("apply runs direct")
        .says("local-exec")
        .says("--variables");
    assert!(outcome.stdout.starts_with("Healthy") && !outcome.stdout.contains("SOME_SETTING"));
    let listed = project.tfrelay("doctor --variables");
    assert!(
        !listed
            .says("SOME_SETTING")
            .stdout
            .contains("a private value")
    );

    project.write(
        ".terraform.lock.hcl",
        project.read(".terraform.lock.hcl").replace("h1:", "h1:A"),
    );
    project
        .tfrelay("doctor")
        .failure()
        .says("2 problems: validate, plan, apply would run direct")
        .says("matches no checksum in the lock file next Delete .terraform/providers");
    project
        .write("main.tf", "resource {")
        .tfrelay("doctor")
        .failure()
        .says("1 problem")
        .says("main.tf doesn't parse")
        .says("next Run `validate`");
    assert_eq!(project.journal().starts(), 0);
}

#[test]
fn completions_complete() {
    let project = Project::new(Core::Terraform);
    for shell in ["bash", "fish"] {
        project.write(
            shell,
            &project.tfrelay(&["completions", shell]).success().stdout,
        );
    }
    let bash = ". ./bash; COMP_WORDS=(tfrelay terr); COMP_CWORD=1; _tfrelay tfrelay terr tfrelay; echo $COMPREPLY";
    assert_eq!(
        run(&mut project.command("bash", &["-c", bash])).stdout,
        "terraform\n"
    );
    run(&mut project.command(
        tool("fish", "fish"),
        &["-c", "source ./fish; complete -C 'tfrelay --cache-p'"],
    ))
    .says("--cache-plan");
}

#[test]
fn every_option_has_a_twin_and_mistakes_never_exit_with_two() {
    let mut project = Project::new(Core::Terraform);
    for command in ["--help", "serve --help", "env --help", "report --help"] {
        let help = project.tfrelay(command).success().stdout.clone();
        let options = help
            .lines()
            .filter(|line| line.starts_with("      --"))
            .count();
        assert_eq!(options, help.matches("[env:").count(), "{help}");
        assert!(options > 10);
    }
    project.tfrelay("--help").says("Examples:");
    for (mistake, cause) in [
        ("--no-such terraform plan", "--no-such"),
        ("plan", "not a command"),
        ("--cache-plan [ tofu plan", "--cache-plan"),
    ] {
        assert_eq!(project.tfrelay(mistake).says(cause).code, 1);
    }
    // As CI systems pass settings that nobody set.
    project
        .env("TFRELAY_SERVER", "")
        .env("TFRELAY_CACHE_SIZE", "")
        .relayed("version")
        .success();
}
