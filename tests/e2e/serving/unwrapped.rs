//! `tfrelay env`: a core that tfrelay didn't start.

use std::fs;

use tfrelay_tests::{
    Core, Project, Running, normalize_output, run, tfrelay_binary, tool, wait_until,
};

use super::{APPLY, ECHO, PLAN, Relay, configured};

const VARIABLE: &str = "TF_REATTACH_PROVIDERS";

fn attach(project: &mut Project, relay: &Relay, options: &str) {
    relay.serve(project);
    let exports = project
        .tfrelay(&format!("env --format json {options}"))
        .success()
        .json();
    project.env(VARIABLE, exports[VARIABLE].as_str().unwrap());
}

#[test]
fn each_core_is_a_run_with_its_own_directory_and_environment() {
    let relay = Relay::start("");
    for core in Core::current() {
        let mut project = Project::with(core, ECHO);
        project.env("TFRELAY_TRUST_CACHE", "*");
        project
            .write("other/main.tf", ECHO)
            .direct("-chdir=other init")
            .success();
        let expected = project.env("AWS_PROFILE", "first").direct(PLAN);
        attach(&mut project, &relay, "");
        for _ in 0..2 {
            assert_eq!(
                normalize_output(&project.direct(PLAN).success().stdout),
                normalize_output(&expected.stdout)
            );
        }
        let journal = project.journal();
        assert_eq!(
            (
                configured(&journal).parent,
                journal.count("GetProviderSchema")
            ),
            (relay.process.pid(), 0)
        );

        project
            .env("AWS_PROFILE", "second")
            .direct(APPLY)
            .success()
            .says(r#"profile = "second""#);
        project
            .direct("-chdir=other plan -no-color")
            .success()
            .says(r#"directory = "other""#);
        project
            .env("TF_LOG_PATH", project.path("log"))
            .env("TF_LOG_PROVIDER", "info")
            .direct(PLAN)
            .success();
        wait_until("the log has arrived", || {
            project.read("log").contains("fixture says info")
        });
        project.env(
            "TFRELAY_CACHE_DIR",
            relay.home.path().join(".cache/tfrelay"),
        );
        wait_until("the profile has arrived", || {
            project
                .tfrelay("report")
                .stdout
                .contains("PlanResourceChange")
        });
    }
}

#[test]
fn no_profile_is_kept_when_env_was_told_so() {
    let relay = Relay::start("");
    let mut project = Project::with(Core::Terraform, ECHO);
    attach(&mut project, &relay, "--profile /dev/null");
    project.direct(PLAN).success();
    assert!(!relay.home.path().join(".cache/tfrelay/profiles").exists());
}

#[test]
fn the_shell_forms_survive_quotes_in_the_path() {
    let relay = Relay::start("");
    let mut project = Project::with(Core::Terraform, ECHO);
    relay.serve(project.env("RELAY", tfrelay_binary()));
    let shells = [
        ("sh".into(), r#"eval "$("$RELAY" env)" && terraform plan"#),
        (
            tool("fish", "fish"),
            "$RELAY env --format fish | source; and terraform plan",
        ),
    ];
    for (shell, script) in shells {
        project.clear_journal();
        run(&mut project.command(shell, &["-c", script])).success();
        assert_eq!(configured(&project.journal()).parent, relay.process.pid());
    }
}

#[test]
fn what_cannot_be_served_gets_a_diagnostic_and_runs_no_provider() {
    let relay = Relay::start("--spares 0");
    let mut project = Project::with(Core::Terraform, ECHO);
    attach(&mut project, &relay, "");
    let refused = |command, cause| {
        project
            .direct(command)
            .failure()
            .says(cause)
            .says("tfrelay terraform");
        assert_eq!(project.journal().starts(), 0);
    };
    let provisioner =
        "resource \"terraform_data\" \"p\" {\nprovisioner \"local-exec\" { command = \"true\" }\n}";
    project.write("more.tf", provisioner);
    refused(APPLY, "local-exec");
    project.write(
        "more.tf",
        "terraform {\nrequired_providers {\nframework = { version = \"< 1.0\" }\n}\n}",
    );
    refused(PLAN, "constraint");
    fs::remove_file(project.path("more.tf")).unwrap();
    project.write(
        ".terraform.lock.hcl",
        project.read(".terraform.lock.hcl").replace("h1:", "h1:A"),
    );
    refused(PLAN, "matches no checksum");
}

#[test]
fn a_bare_init_is_explained_and_a_wrapped_one_works() {
    let relay = Relay::start("--spares 0");
    let mut project = Project::with(Core::Terraform, ECHO);
    attach(&mut project, &relay, "");
    project
        .write("new/main.tf", ECHO)
        .direct("-chdir=new init")
        .success();
    project
        .direct("-chdir=new plan -no-color")
        .failure()
        .says("`init` needs that too");
    project.relayed("-chdir=new init").success();
    project.direct("-chdir=new plan").success();
    assert_eq!(configured(&project.journal()).parent, relay.process.pid());
}

#[test]
#[ignore = "ci: needs the right to make a PID namespace"]
fn a_server_that_cannot_see_the_process_refuses_unless_pinned() {
    let namespace = [
        "unshare",
        "--user",
        "--map-current-user",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ];
    let relay = Relay::start_in(tempfile::tempdir().unwrap(), &namespace, "--spares 0");
    let mut project = Project::with(Core::Terraform, ECHO);
    relay.serve(
        project
            .env("AWS_PROFILE", "pinned")
            .env("RELAY", tfrelay_binary()),
    );
    project.tfrelay("env").failure().says("--pin");

    // Long enough for core to look for the process that the variable names.
    project.env("FIXTURE_RULES", "PlanResourceChange:sleep=1500ms");
    let script = r#"eval "$("$RELAY" env --pin)" && AWS_PROFILE=later terraform plan -no-color"#;
    run(&mut project.command("sh", &["-c", script]))
        .success()
        .says(r#"profile = "pinned""#);
    // The thin client needs no such thing.
    let served =
        Running::spawn(&mut project.env("AWS_PROFILE", "own").relayed_command("", PLAN)).wait();
    assert_eq!(served.success().says(r#"profile = "own""#).stderr, "");
}
