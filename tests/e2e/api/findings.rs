//! Real troubles, each named by the first finding.

use tfrelay_tests::{Core, Project, Running, Signal, free_port};

use super::{PLAN, TIGHT, aws, first_finding, report, services};

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn throttling_is_named_by_service_and_once_for_many_units() {
    let (project, _servers) = services(3, TIGHT);
    let copy = project.root().join("copy");
    assert!(
        project
            .command("cp", "-R . ../copy")
            .status()
            .unwrap()
            .success()
    );
    let plan = |directory| {
        Running::spawn(
            project
                .command(
                    tfrelay_tests::tfrelay_binary(),
                    "--profile ../runs/ terraform plan",
                )
                .current_dir(directory),
        )
    };
    for mut running in [plan(project.path(".")), plan(copy)] {
        running.wait().success();
    }
    let all = project.tfrelay("report ../runs --all --format json").json();
    let findings = all["findings"].as_array().unwrap();
    let verdicts = Vec::from_iter(findings.iter().filter(|it| it["id"] == "throttling"));
    assert_eq!(
        (verdicts.len(), &verdicts[0]["subject"]),
        (1, &"aws IAM".into()),
        "{findings:#?}"
    );
    assert!(!all["findings"].to_string().contains("-parallelism="));
    assert!(all["units"].to_string().contains("aws IAM refused"));
}

#[test]
#[ignore = "ci: the AWS provider"]
fn retries_in_configure_are_named() {
    let project = aws(
        "6.46.0",
        &format!("http://127.0.0.1:{}", free_port()),
        "max_retries = 7",
        "data \"aws_region\" \"a\" {}",
    );
    project.relayed(PLAN).failure();
    project.relayed(PLAN).failure();
    let report = report(&project);
    let findings = report["findings"].as_array().unwrap();
    let found = findings
        .iter()
        .find(|it| it["id"] == "slow-configure")
        .unwrap();
    assert!(
        found["evidence"]
            .as_str()
            .unwrap()
            .contains("STS GetCallerIdentity failed 7 times (no answer)"),
        "{found}"
    );
}

const THINGS: &str = "resource \"sdk_thing\" \"t\" {\n for_each = toset([\"fine\", \"good\", \"stuck\"])\n name = each.key\n}";

#[test]
fn the_report_of_a_live_or_killed_run_names_the_stuck_resource() {
    let mut project = Project::with(Core::Terraform, THINGS);
    project.direct("apply -auto-approve").success();
    project.env(
        "FIXTURE_RULES",
        "ReadResource@stuck:hang;ReadResource:sleep=1s",
    );
    let mut running = Running::spawn(&mut project.relayed_command("", PLAN));
    running.until("the report names it", |_| {
        project
            .tfrelay("report ../profile")
            .stdout
            .contains("stuck-call")
    });
    running.signal_group(Signal::KILL);
    running.wait();
    let report = report(&project);
    assert!(first_finding(&report, "stuck-call").starts_with("sdk_thing.t[\"stuck\"] "));
    assert!(!report["findings"].to_string().contains("slow-refresh"));
}

#[test]
fn failed_reads_get_no_advice_to_send_more() {
    let mut project = Project::with(Core::Terraform, THINGS);
    project.direct("apply -auto-approve").success();
    project
        .env(
            "FIXTURE_RULES",
            "ReadResource:sleep=1s;ReadResource@stuck:need=absent",
        )
        .relayed(PLAN)
        .failure();
    let report = report(&project);
    assert!(first_finding(&report, "failed-reads").contains("1 of 3 reads failed"));
    assert!(!report["findings"].to_string().contains("--fast"));
}
