//! Plans that do reuse.

use tfrelay_tests::{Core, Running, Signal, tool};

use super::{APPLY, LOOK, REUSE, assert_reuses, deployed, drift, drifted, things};

#[test]
fn a_plan_after_an_edit_makes_one_read_and_says_so() {
    for (core, options) in Core::CURRENT.into_iter().zip(["--summary never", "--fast"]) {
        let project = drifted(core);
        project.write("main.tf", things(core, &["canary-0", "edited"]));
        let run = project.relayed_with(&format!("{REUSE} {options}"), LOOK);
        run.success().says("0 to add, 1 to change");
        assert_eq!(project.journal().count("ReadResource"), 1);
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
fn an_input_from_the_environment_counts_only_where_it_shows() {
    let mut project = drifted(Core::Terraform);
    let main = things(project.core, &["canary-0", "${var.value}"]) + "variable \"value\" {}";
    project.env("TF_VAR_value", "edited").write("main.tf", main);
    project
        .relayed_with(REUSE, LOOK)
        .success()
        .says("\"edited\"")
        .says("this plan reused 2 reads");
    project.write("provider.tf", "provider \"sdk\" { token = var.value }");
    project.relayed_with(REUSE, LOOK).success();
    assert_reuses(project.env("TF_VAR_value", "another token"), REUSE, false);
}

#[test]
#[ignore = "long: many runs of core"]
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
        .unset("FIXTURE_RULES")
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
        .says("this plan reused 2 reads")
        .says("1 plan reused 2 reads");
}

#[test]
#[ignore = "long: many runs of core"]
fn random_edits_drifts_and_applies_give_the_plans_of_a_direct_run() {
    for core in Core::current() {
        let mut seed: u64 = if core == Core::Tofu { 2 } else { 1 };
        let mut random = |below: u64| {
            seed = seed
                .wrapping_mul(6364136223846793005)
                .wrapping_add(1442695040888963407);
            ((seed >> 33) % below) as usize
        };
        let mut values = vec!["first".to_owned(); 4];
        let project = deployed(core, &things(core, &values));
        let (mut may_hide_drift, mut reuses) = (false, 0);
        for step in 0..14 {
            let options = format!("{REUSE} {}", ["", "--fast"][random(2)]);
            match random(6) {
                0..3 => {
                    values[random(4)] = format!("edit{step}");
                    project.write("main.tf", things(core, &values));
                }
                3 => {
                    drift(
                        &project,
                        &format!("name{}", random(4)),
                        &format!("drift{step}"),
                    );
                    may_hide_drift = true;
                }
                live => {
                    project.compare_with(&options, ["plan -no-color -out=saved", APPLY][live - 4]);
                    may_hide_drift = false;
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

#[test]
fn two_providers_of_one_plan_each_reuse_their_own() {
    let project = drifted(Core::Terraform);
    let other = things(Core::Tofu, &["a", "b"]).replace("name = \"", "name = \"other-");
    project.write("other.tf", other).init();
    project.direct(APPLY).success();
    project.relayed_with(REUSE, LOOK).success();
    project
        .relayed_with(REUSE, LOOK)
        .says("No changes")
        .says("this plan reused 4 reads");
}
