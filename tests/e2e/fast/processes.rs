//! `--max-processes`: a direct run's plan from fewer processes. Only known providers are bounded.

use tfrelay_tests::{Core, Profile, Project, tools};

use super::PLAN;

const REGIONS: [&str; 4] = ["us-east-1", "us-west-2", "eu-west-1", "sa-east-1"];

/// Each alias plans a queue in its own region, and another once all have planned their first.
fn crosswise(core: Core, credentials: &str) -> Project {
    tools("aws");
    let firsts = REGIONS.map(|it| format!("aws_sqs_queue.{it}")).join(", ");
    let alias = |region| {
        format!(
            "provider \"aws\" {{\n alias = \"{region}\"\n region = \"{region}\"\n {credentials}\n \
             skip_credentials_validation = true\n skip_requesting_account_id = true\n skip_metadata_api_check = true\n}}\n\
             resource \"aws_sqs_queue\" \"{region}\" {{\n provider = aws.{region}\n}}\n\
             resource \"aws_sqs_queue\" \"after-{region}\" {{\n provider = aws.{region}\n depends_on = [{firsts}]\n}}\n"
        )
    };
    Project::with(core, &REGIONS.map(alias).concat())
}

/// Of the processes that a configured connection called.
fn most_at_once(profile: &Profile) -> usize {
    let calls = profile.calls("PlanResourceChange");
    let life = |end: &&serde_json::Value| {
        let own = calls.iter().filter(|it| it["process"] == end["process"]);
        Some(
            own.filter_map(|it| Some(it["start_us"].as_u64()? + it["duration_us"].as_u64()?))
                .min()?..end["at_us"].as_u64()?,
        )
    };
    let lives = Vec::from_iter(profile.records("process_end").iter().filter_map(life));
    let beside = |at: u64| lives.iter().filter(|it| it.contains(&at)).count();
    lives.iter().map(|it| beside(it.start)).max().unwrap()
}

#[test]
#[ignore = "ci: the AWS provider"]
fn aliases_that_wait_for_each_other_are_planned_by_two_processes() {
    for (core, options, arguments) in [
        (Core::Terraform, "--max-processes 2", PLAN),
        (
            Core::Tofu,
            "--max-processes 2 --fast",
            "plan -no-color -parallelism=3",
        ),
    ] {
        let run = crosswise(core, "").compare_with(options, arguments);
        run.relayed.success().says("8 to add");
        assert_eq!(most_at_once(&run.profile), 2);
        assert!(run.profile.records("process_start").len() > REGIONS.len());
    }
}

#[test]
#[ignore = "ci: the AWS provider"]
fn a_login_that_fails_the_second_time_fails_the_run() {
    let mut project = crosswise(Core::Terraform, "profile = \"once\"");
    let login = project.script(
        "../login",
        r#"echo $PPID >>../logins; [ "$(sort -u ../logins | wc -l)" -le 4 ] || exit 1
echo '{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"}'"#,
    );
    project.write(
        "../config",
        format!(
            "[profile once]\ncredential_process = exec {}\n",
            login.display()
        ),
    );
    project.env("AWS_CONFIG_FILE", project.path("../config"));
    project
        .unset("AWS_ACCESS_KEY_ID")
        .unset("AWS_SECRET_ACCESS_KEY");
    let run = project.relayed_with("--max-processes 1", PLAN);
    run.failure()
        .says("The provider could not be configured again")
        .says("No valid credential sources found");
}

#[test]
fn the_bound_is_a_whole_number_and_leaves_other_providers_alone() {
    let alias = |name| {
        format!(
            "provider \"sdk\" {{ alias = \"{name}\" }}\nresource \"sdk_thing\" \"{name}\" {{\n provider = sdk.{name}\n name = \"{name}\"\n}}\n"
        )
    };
    let project = Project::with(Core::Terraform, &["a", "b"].map(alias).concat());
    project
        .relayed_with("--max-processes 0", PLAN)
        .failure()
        .says("1 or more");
    project.write(".tfrelay.toml", "max-processes = -1");
    project.relayed(PLAN).failure().says("1 or more");
    project.write(".tfrelay.toml", "max-processes = 1");
    project
        .overlap("PlanResourceChange", 2)
        .relayed(PLAN)
        .success();
}
