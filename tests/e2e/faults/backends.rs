//! What a remote backend adds to a run: tfrelay's `state pull`, and variables that core sets.

use std::fs;

use tfrelay_tests::{Core, HttpBackend, Project, Server, run, tfrelay_binary};

use super::APPLY;

const THING: &str = "resource \"sdk_thing\" \"a\" { name = \"a\" }\n";

/// With a schema large enough for a pull to pay.
fn project(core: Core) -> (Project, HttpBackend) {
    let mut project = Project::new(core);
    project
        .env("TFRELAY_PROFILE", project.profile_path())
        .env("FIXTURE_PADDING", "6000")
        .write("main.tf", THING);
    let backend = HttpBackend::start(&project);
    (project, backend)
}

#[test]
#[ignore = "long: many runs of core"]
fn a_script_in_cores_place_runs_once_and_never_sees_the_state() {
    let (project, _backend) = project(Core::Terraform);
    project.init().direct(APPLY).success();
    for change in ["", "CHANGED=1"] {
        let script = format!(r#"echo "$@" >>calls; {change} terraform "$@" | tee -a output"#);
        project.launcher("logging", &script);
        project.write("calls", "");
        let plan = project.command(tfrelay_binary(), "run -- ./logging plan");
        project.plan_with_pull(plan).success();
        assert_eq!(project.read("calls"), "plan\n");
        assert!(!project.read("output").contains("lineage"));
    }
}

#[test]
fn a_pull_is_recorded_with_its_time() {
    let (project, _backend) = project(Core::Terraform);
    project.init().direct(APPLY).success();
    project
        .plan_with_pull(project.relayed_command("", "plan"))
        .success();
    let profile = project.profile();
    let (pull, schema) = (
        profile.records("state_read")[0],
        profile.calls("GetSchema")[0],
    );
    let span = |record: &serde_json::Value| {
        let [start, duration] =
            ["start_us", "duration_us"].map(|key| record[key].as_u64().unwrap());
        start..start + duration
    };
    assert!(pull.get("reason").is_none() && !span(pull).is_empty());
    assert!(span(schema).start <= span(pull).start);
    assert!(span(pull).end <= span(schema).end || !profile.was_trimmed());
}

#[test]
#[ignore = "long: many runs of core"]
fn a_pull_gets_the_variables_that_a_modules_source_needs() {
    for (core, declaration, variables) in [
        (Core::Terraform, "const = true", "-var flavour=plain"),
        (Core::Tofu, "", "-var-file flavour.tfvars"),
    ] {
        let (project, _backend) = project(core);
        let call = "module \"m\" { source = \"./mods/${var.flavour}\" }";
        let main = format!("variable \"flavour\" {{\n{declaration}\n}}\n{call}\n");
        project
            .write("main.tf", main)
            .write("mods/plain/main.tf", THING)
            .write("flavour.tfvars", "flavour = \"plain\"\n");
        for command in ["init", APPLY] {
            project.direct(&format!("{command} {variables}")).success();
        }
        let plan = project.relayed_command("", &format!("plan {variables}"));
        project.plan_with_pull(plan).success().says("No changes");

        // The pull has no standard input, so this one fails, and the profile says so.
        let values = fs::File::open(project.path("flavour.tfvars")).unwrap();
        let mut plan = project.relayed_command("", "plan -var-file /dev/stdin");
        let _ = fs::remove_dir_all(project.cache_directory());
        run(plan.stdin(values)).success().says("No changes");
        let profile = project.profile();
        let reason = &profile.records("state_read")[0]["reason"];
        assert!(reason.as_str().unwrap().contains("state pull"));
    }
}

#[test]
#[ignore = "ci: moto"]
fn providers_inherit_what_the_s3_backend_sets() {
    let moto = Server::moto();
    assert!(moto.request("PUT", "/states", "").contains(" 200 "));
    for (core, endpoint) in [(Core::Terraform, ""), (Core::Tofu, &*moto.url())] {
        let mut project = Project::new(core);
        let main = r#"terraform {
  backend "s3" {
    bucket = "states"
    key    = "state"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
data "sdk_echo" "a" { env = "AWS_EC2_METADATA_DISABLED" }
data "sdk_echo" "b" { env = "AWS_EC2_METADATA_SERVICE_ENDPOINT" }
output "seen" { value = "${data.sdk_echo.a.env_value} <${data.sdk_echo.b.env_value}>" }
"#;
        // In capitals it still switches the look-ups off, and shows whether core has replaced it.
        project
            .use_aws_endpoint(&moto)
            .env("AWS_EC2_METADATA_DISABLED", "TRUE")
            .env("AWS_METADATA_URL", moto.url())
            .write("main.tf", main)
            .init();
        let plan = project.compare("plan -no-color");
        plan.relayed.says(&format!("true <{endpoint}>"));
    }
}

#[test]
#[ignore = "ci: moto"]
fn providers_inherit_what_a_remote_state_sets() {
    let moto = Server::moto();
    assert!(moto.request("PUT", "/states", "").contains(" 200 "));
    let state = r#"{"version": 4, "serial": 1, "lineage": "a", "outputs": {}}"#;
    assert!(
        moto.request("PUT", "/states/state", state)
            .contains(" 200 ")
    );
    let main = r#"data "terraform_remote_state" "a" {
  backend = "s3"
  config = {
    bucket = "states"
    key    = "state"
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
provider "sdk" { region = data.terraform_remote_state.a.backend }
resource "sdk_thing" "a" { name = "a" }
data "sdk_echo" "a" {
  env        = "AWS_EC2_METADATA_DISABLED"
  depends_on = [sdk_thing.a]
}
output "seen" { value = data.sdk_echo.a.env_value }
"#;
    let mut project = Project::with(Core::Terraform, main);
    project
        .use_aws_endpoint(&moto)
        .env("AWS_EC2_METADATA_DISABLED", "TRUE");
    project.relayed(APPLY).success().says(r#"seen = "true""#);
}
