//! Another caller behind the same configuration, variables and files, as after a credential process
//! has switched accounts.

use tfrelay_tests::{Core, Project, Server};

use super::{APPLY, LOOK, REUSE, assert_reuses, drift, drifted, only_check};

const IN_TURN: &str = "plan -no-color -parallelism=1";

#[test]
fn another_account_gets_the_plan_of_a_direct_run() {
    for (core, options) in Core::CURRENT
        .into_iter()
        .zip(["--no-api-requests", "--fast"])
    {
        let project = drifted(core);
        for name in ["check", "name0", "name1"] {
            std::fs::remove_file(project.thing(name)).unwrap();
        }
        let run = project.compare_with(&format!("{REUSE} {options}"), LOOK);
        run.relayed
            .says("3 to add")
            .says("no read was reused, because no live read showed");
    }
}

#[test]
fn a_caller_who_is_refused_sees_the_error() {
    let project = drifted(Core::Terraform);
    std::fs::remove_file(project.path("../login")).unwrap();
    project
        .relayed_with(REUSE, LOOK)
        .failure()
        .says("the fixture needs");
}

#[test]
fn a_caller_who_sees_only_a_part_reuses_nothing() {
    let project = drifted(Core::Terraform);
    drift(&project, "name0", "canary-0");
    std::fs::remove_file(project.thing("check")).unwrap();
    let run = project.relayed_with(REUSE, IN_TURN);
    assert!(!run.success().stderr.contains("this plan reused"), "{run}");
}

#[test]
fn when_the_checked_object_has_drifted_another_read_shows_the_caller() {
    let project = drifted(Core::Terraform);
    drift(&project, "name0", "canary-0");
    drift(&project, "check", "drift");
    let run = project.relayed_with(REUSE, IN_TURN);
    run.success()
        .says("\"drift\"")
        .says("this plan reused 1 read,");
    assert_eq!(project.journal().count("ReadResource"), 2);
}

#[test]
fn one_callers_answer_does_not_vouch_for_anothers() {
    let project = drifted(Core::Terraform);
    drift(&project, "check", "of another account");
    project
        .relayed_with(REUSE, &only_check(project.core))
        .success();
    assert_reuses(&project, REUSE, false);
}

#[test]
fn the_quickest_read_is_the_one_made_live() {
    let mut project = drifted(Core::Terraform);
    project.env(
        "FIXTURE_RULES",
        "ReadResource:sleep=30ms;ReadResource@name1:sleep=2s;ReadResource@check:sleep=2s",
    );
    for _ in 0..2 {
        project.relayed_with(REUSE, LOOK).success();
    }
    let profile = project.profile();
    let own = profile.records("own_call");
    assert_eq!((own.len(), project.journal().count("ReadResource")), (1, 1));
    assert_eq!(own[0]["address"], "sdk_thing.name0");
    assert_eq!(own[0]["purpose"], "identity_check");
}

#[test]
#[ignore = "ci: needs moto"]
fn the_real_aws_provider_is_checked_with_a_read_that_asks_its_api() {
    let main = r#"
resource "aws_cloudwatch_log_group" "group" {
  count = 2
  name  = "group${count.index}"
}
data "aws_partition" "current" {}
"#;
    let moto = Server::moto();
    let project = Project::on_moto(Core::Terraform, &moto, main);
    project.relayed(APPLY).success();
    let options = format!("{REUSE} --fast");
    project.relayed_with(&options, LOOK).success();
    let run = project.relayed_with(&options, LOOK);
    run.success()
        .says("No changes")
        .says("this plan reused 2 reads");
    let profile = project.profile();
    let mut checks = profile.records("own_call");
    checks.retain(|call| call["purpose"] == "identity_check");
    assert_eq!(checks.len(), 1);
    assert_eq!(checks[0]["type_name"], "aws_cloudwatch_log_group");
}
