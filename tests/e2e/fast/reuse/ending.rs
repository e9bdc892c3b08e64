//! What ends reuse, or never allows it.

use tfrelay_tests::{Core, Project};

use super::{APPLY, LOOK, REUSE, RULES, assert_reuses, drift, drifted, things};

#[test]
#[ignore = "long: many runs of core"]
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
        // These remove the stored reads, which the next must find again.
        if !arguments.starts_with("plan") {
            project.relayed_with(REUSE, LOOK).success();
        }
        assert_eq!(
            project.relayed_with(REUSE, arguments).stderr,
            "",
            "{arguments}"
        );
        assert!(project.journal().count("ReadResource") >= 3, "{arguments}");
        project.restore(&before);
    }
    let mut project = drifted(Core::Tofu);
    assert_reuses(project.env("TF_CLI_ARGS_plan", "-out=saved"), REUSE, false);
}

#[test]
#[ignore = "long: many runs of core"]
fn another_state_credential_or_configuration_ends_reuse() {
    let changes: [fn(&mut Project); 6] = [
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
        |project| _ = project.write("../home/.vault-token", "another"),
        |project| _ = project.write("provider.tf", "provider \"sdk\" { token = \"a\" }"),
    ];
    // Each plan after a change stores the reads that the next change must not find.
    let mut project = drifted(Core::Terraform);
    assert_reuses(&project, REUSE, true);
    for change in changes {
        change(&mut project);
        assert_reuses(&project, REUSE, false);
    }
    project
        .relayed_with(REUSE, LOOK)
        .says("this plan reused 2 reads");
}

#[test]
#[ignore = "long: many runs of core"]
fn age_exclusion_and_verifying_end_reuse() {
    let project = drifted(Core::Terraform);
    for options in [
        "--reuse-reads 1ms",
        "--reuse-reads 1h --cache-exclude *_thing",
        "--reuse-reads 1h --verify",
        "--fast",
    ] {
        project.relayed_with(REUSE, LOOK).success();
        assert_reuses(&project, options, false);
    }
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
    let core = Core::Terraform;
    let main = things(core, &["a", "b", "c"]) + "data \"sdk_echo\" \"e\" { input = \"a\" }";
    let mut project = Project::with(core, &main);
    project.direct(APPLY).success();
    std::fs::remove_file(project.thing("name0")).unwrap();
    project.env(
        "FIXTURE_RULES",
        format!("{RULES};ReadResource@name1:need=tunnel"),
    );
    project
        .write("../login", "")
        .relayed_with(REUSE, LOOK)
        .failure();
    project
        .write("tunnel", "")
        .relayed_with(REUSE, LOOK)
        .success()
        .says("reused 1 read,");
    let counts = ["ReadResource", "ReadDataSource"].map(|it| project.journal().count(it));
    assert_eq!(counts, [3, 1]);
    let merged = format!("{REUSE} --merge-reads sdk_echo");
    project.relayed_with(&merged, LOOK).success();
    project
        .relayed_with(&merged, LOOK)
        .success()
        .says("reused 3 reads");
}

#[test]
fn drift_that_any_plan_has_shown_stays_shown() {
    let mut project = drifted(Core::Terraform);
    for (round, (options, arguments, token)) in [
        ("--reuse-reads 0", LOOK, None),
        (
            "--fast --cache-exclude sdk",
            "plan -no-color -target=sdk_thing.name0",
            None,
        ),
        (REUSE, "plan -no-color -out=saved", None),
        (REUSE, LOOK, Some("another")),
    ]
    .into_iter()
    .enumerate()
    {
        let value = format!("drift in round {round}");
        drift(&project, "name0", &value);
        assert!(
            !project
                .relayed_with(REUSE, LOOK)
                .success()
                .stdout
                .contains(&value)
        );
        if let Some(token) = token {
            project.env("FIXTURE_TOKEN", token);
        }
        project
            .relayed_with(options, arguments)
            .success()
            .says(&value);
        project
            .unset("FIXTURE_TOKEN")
            .relayed_with(REUSE, LOOK)
            .success()
            .says(&value);
    }
}

#[test]
fn an_apply_ends_reuse_even_if_the_old_state_comes_back() {
    let project = drifted(Core::Tofu);
    let [state, main] = ["terraform.tfstate", "main.tf"].map(|file| project.read(file));
    project.write("main.tf", things(project.core, &["canary-0", "edited"]));
    project.direct("plan -refresh=false -out=saved").success();
    project.relayed("apply saved").success();
    assert_eq!(project.journal().count("ReadResource"), 0);
    project
        .write("terraform.tfstate", state)
        .write("main.tf", main);
    assert_reuses(&project, REUSE, false);
}

#[test]
fn a_run_without_the_cache_or_without_the_relay_ends_reuse() {
    let project = drifted(Core::Terraform);
    project.relayed_with("--no-cache", LOOK).says("1 to change");
    project.relayed_with(REUSE, LOOK).says("1 to change");

    drift(&project, "name1", "drift");
    let other = "resource \"terraform_data\" \"a\" {\n provisioner \"local-exec\" { command = \"sh -c true\" }\n}";
    project.write("other/main.tf", other);
    project.relayed(&format!("-chdir=other {APPLY}")).success();
    assert!(!project.profile().was_relayed());
    project.relayed_with(REUSE, LOOK).says("2 to change");
}

#[test]
fn a_merged_data_source_may_read_an_input_variable_by_itself() {
    let mut project = drifted(Core::Terraform);
    let data = "data \"sdk_echo\" \"e\" {\n env = \"TF_VAR_who\"\n input = sdk_thing.name1.name\n}\n\
        output \"who\" { value = data.sdk_echo.e.env_value }";
    project.write("data.tf", data);
    for who in ["alice", "alice", "bob"] {
        let options = format!("{REUSE} --merge-reads sdk_echo");
        project
            .env("TF_VAR_who", who)
            .relayed_with(&options, LOOK)
            .says(who);
    }
}
