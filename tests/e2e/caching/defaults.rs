//! With default options no answer is guessed, with or without a server.

use std::net::TcpListener;

use tfrelay_tests::{Core, Project, tools};

use super::{PLAN, VALIDATE, miss_reasons, serve};

/// `validate` and `plan` pass and leave what they can in the cache, with trust too. After `change`,
/// both must fail as they do direct. All of it happens again through a server.
fn fails_after<T>(
    resource: &str,
    error: &str,
    set_up: impl Fn(&mut Project) -> T,
    change: impl Fn(&mut Project, T),
) {
    for (core, provider, is_served) in [
        (Core::Terraform, "framework", false),
        (Core::Tofu, "sdk", true),
    ] {
        let mut project = Project::with(core, &resource.replace("PROVIDER", provider));
        let state = set_up(&mut project);
        let server = is_served.then(|| serve(&project));
        let options = server.as_ref().map_or("", |(_, option)| option);
        for options in [options, &format!("{options} --trust-cache *")] {
            project.relayed_with(options, PLAN).success();
        }
        project.compare_with(options, VALIDATE).relayed.success();
        change(&mut project, state);
        for command in [VALIDATE, PLAN] {
            let relayed = project.compare_with(options, command).relayed;
            relayed.failure().says(error);
        }
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn a_validator_sees_the_clock() {
    fails_after(
        r#"resource "PROVIDER_checked" "a" { not_after = "2100-01-01T00:00:00Z" }"#,
        "has passed",
        |project| _ = project.env("FIXTURE_CLOCK", "clock"),
        |project, ()| _ = project.write("clock", "2101-01-01T00:00:00Z"),
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn a_validator_sees_a_file_that_its_request_does_not_name() {
    fails_after(
        r#"resource "PROVIDER_checked" "a" { unlocked = "site" }"#,
        "site is locked",
        |_| (),
        |project, ()| _ = project.write("site.lock", ""),
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn a_validator_sees_credentials_and_job_variables() {
    for name in ["OUR_TOKEN", "PROJECT_NAME"] {
        fails_after(
            &format!(r#"resource "PROVIDER_checked" "a" {{ env = "{name}" }}"#),
            "is unset or invalid",
            |project| _ = project.env(name, "good"),
            |project, ()| _ = project.env(name, "invalid"),
        );
    }
}

#[test]
#[ignore = "long: many runs of core"]
fn a_validator_sees_the_network() {
    let listen = |project: &mut Project| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        project.write(
            "main.tf",
            project.read("main.tf").replace("PORT", &port.to_string()),
        );
        listener
    };
    fails_after(
        r#"resource "PROVIDER_checked" "a" { listening = "PORT" }"#,
        "nothing listens",
        listen,
        |_, listener| drop(listener),
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn a_schema_sees_a_variable_whose_name_is_built_at_run_time() {
    let set_up = |project: &mut Project| {
        for value in ["true-a", "true-b", "true-c"] {
            let project = project.env("FIXTURE_BUILT", value);
            project.relayed(VALIDATE).success();
        }
    };
    fails_after(
        r#"resource "PROVIDER_built" "a" {}"#,
        "Invalid resource type",
        set_up,
        |project, ()| _ = project.env("FIXTURE_BUILT", "other"),
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn equal_validations_share_an_answer_within_one_command_only() {
    let same = "resource \"sdk_checked\" \"a\" {\ncount = 20\nwarn = \"mind the gap\"\n}";
    let project = Project::with(Core::Terraform, same);
    let (_server, served) = serve(&project);
    for options in ["", "", &served, &served] {
        let planned = project.compare_with(options, PLAN);
        planned.relayed.says("mind the gap");
        // One before the provider is configured, and one after.
        assert_eq!(planned.journal.count("ValidateResourceConfig"), 2);
        assert!(planned.direct_journal.count("ValidateResourceConfig") > 20);
    }
}

#[test]
fn a_validator_sees_a_file_that_the_same_command_writes() {
    let configuration = r#"
        resource "framework_checked" "before" { unlocked = "site" }
        WRITER
        resource "framework_checked" "after" {
          unlocked   = "site"
          depends_on = [ADDRESS]
        }
    "#;
    let resource = r#"resource "sdk_thing" "writer" {
          name       = "writer"
          depends_on = [framework_checked.before]
        }"#;
    // Its input is known while planning, so it is read then.
    let data = r#"data "sdk_echo" "writer" { input = local.site }
        locals { site = framework_checked.before.unlocked }"#;
    for (writer, address, method, command) in [
        (data, "data.sdk_echo.writer", "ReadDataSource", PLAN),
        (
            resource,
            "sdk_thing.writer",
            "ApplyResourceChange/sdk_thing",
            "apply -no-color -auto-approve",
        ),
    ] {
        let configuration = configuration.replace("WRITER", writer);
        let mut project =
            Project::with(Core::Terraform, &configuration.replace("ADDRESS", address));
        project.env("FIXTURE_RULES", format!("{method}:touch=site.lock"));
        let relayed = project.compare(command).relayed;
        relayed.failure().says("site is locked");
    }
}

#[test]
#[ignore = "ci: the AWS provider"]
fn the_aws_schema_hits_in_the_second_job_and_its_provider_starts_before_core() {
    tools("aws");
    let queue = r#"resource "aws_sqs_queue" "a" {}"#;
    let mut project = Project::with(Core::Terraform, queue);
    let outcome = |project: &Project| project.profile().calls("GetSchema")[0]["cache"].clone();
    project.env("PLAN_SAVE_BASELINE", "true");
    project.relayed(VALIDATE).success();
    assert_eq!(outcome(&project), "miss");

    project.unset("PLAN_SAVE_BASELINE");
    for name in "BUILDKITE_JOB_ID TF_VAR_of_this_unit PYENV_VERSION".split(' ') {
        project.env(name, "us-east-2");
    }
    let profile = project.compare(VALIDATE).profile;
    assert!(outcome(&project) == "hit" && miss_reasons(&project).is_empty());
    assert_eq!(
        profile.calls("ValidateResourceTypeConfig")[0]["cache"],
        "live"
    );
    let [start] = profile.records("process_start")[..] else {
        panic!("one process must start");
    };
    assert!(start["start_us"].as_u64() < profile.records("core_start")[0]["at_us"].as_u64());

    let starts = [(); 2].map(|()| {
        project.relayed_with("--fast", VALIDATE).success();
        project.profile().records("process_start").len()
    });
    assert_eq!(starts, [1, 0]);
}
