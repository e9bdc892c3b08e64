//! States that are pulled, and states that change while core waits for their lock.

use serde_json::json;
use tfrelay_tests::{Core, HttpBackend, Profile, Project, Running, Server, normalize_output, run};

use super::aws::{call, compare_script};
use super::steps::{APPLY, DESTROY, PLAN, whole_reasons};

const SHOW: &str = "show -json";
const THING: &str = "resource \"sdk_thing\" \"a\" { name = \"a\" }\n";
const SET: &str = "resource \"sdk_set\" \"only_in_state\" { name = \"s\" }\n";

/// With a schema large enough for a pull to pay.
fn project(core: Core) -> Project {
    let mut project = Project::new(core);
    project
        .env("FIXTURE_PADDING", "6000")
        .write("main.tf", THING);
    project
}

/// On a busy machine a pull may pass its deadline, and the first apply has no state to print. The
/// fixture is too small for a pull before a `show`, which takes no lock.
fn assert_pulled(profile: &Profile, arguments: &str) {
    let reasons = whole_reasons(profile);
    let excused = |reason: &&str| {
        reason.contains("deadline")
            || (arguments == APPLY && reason.contains("no state"))
            || (arguments == SHOW && reason.contains("doesn't lock"))
    };
    assert!(
        profile.was_trimmed() || reasons.iter().any(excused),
        "{arguments}: {reasons:?}"
    );
}

/// Unlike those above, this pull must succeed.
fn assert_pull_succeeds(project: &Project, arguments: &str) {
    let plan = project.relayed_command("", arguments);
    project.plan_with_pull(plan).says("1 to destroy");
}

pub fn http(core: Core) {
    let project = project(core);
    let backend = HttpBackend::start(&project);
    project.init().write("set.tf", SET);
    let step = |arguments: &str, text| {
        let comparison = project.compare(arguments);
        assert_pulled(&comparison.profile, arguments);
        comparison.relayed.says(text);
        assert!(!backend.is_locked());
    };
    step(APPLY, "2 added");
    project.write("set.tf", "");
    assert_pull_succeeds(&project, PLAN);
    step(SHOW, "sdk_set.only_in_state");
    step("plan -no-color -out=saved", "1 to destroy");
    step("apply -no-color saved", "1 destroyed");
    step(DESTROY, "1 destroyed");
}

pub fn http_with_variables(core: Core) {
    let project = project(core);
    let backend = HttpBackend::start(&project);
    let configuration = backend.configuration().replace("/state", "/${var.path}");
    project
        .write("backend.tf", configuration + "variable \"path\" {}\n")
        .write("set.tf", SET);
    project.direct("init -var path=state").success();
    project
        .direct(&format!("{APPLY} -var path=state"))
        .success();
    project.write("set.tf", "");
    let plan = format!("{PLAN} -var path=state");
    assert_pulled(&project.compare(&plan).profile, &plan);
    assert_pull_succeeds(&project, &plan);
}

/// Makes the bucket and the lock table, and gives the project a backend in them.
fn use_s3(project: &Project, moto: &Server) {
    assert!(moto.request("PUT", "/states", "").contains(" 200 "));
    let table = json!({
        "TableName": "locks",
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{"AttributeName": "LockID", "KeyType": "HASH"}],
        "AttributeDefinitions": [{"AttributeName": "LockID", "AttributeType": "S"}],
    });
    call(moto, "dynamodb", "DynamoDB_20120810.CreateTable", &table);

    let endpoints = r#"endpoints = { s3 = "URL", dynamodb = "URL", sts = "URL", iam = "URL" }
        use_path_style = true
        skip_requesting_account_id = true"#;
    let particular = match project.core {
        Core::OldTerraform => r#"endpoint = "URL"
            dynamodb_endpoint = "URL"
            sts_endpoint = "URL"
            iam_endpoint = "URL"
            force_path_style = true
            dynamodb_table = "locks""#
            .to_owned(),
        Core::OldTofu => format!("{endpoints}\ndynamodb_table = \"locks\""),
        Core::Terraform | Core::Tofu => format!("{endpoints}\nuse_lockfile = true"),
    };
    let backend = format!(
        r#"terraform {{
  backend "s3" {{
    bucket = "states"
    key    = "state"
    region = "us-east-1"
    skip_credentials_validation = true
    skip_metadata_api_check     = true
    {particular}
  }}
}}
"#
    );
    project.write("backend.tf", backend.replace("URL", &moto.url()));
}

pub fn s3(core: Core) {
    let (project, moto) = (project(core), Server::moto());
    compare_script(&project, &moto, assert_pulled, |step| {
        use_s3(&project, &moto);
        project
            .init()
            .write("set.tf", SET)
            .direct("workspace new blue")
            .success();
        step(APPLY).says("2 added");
        project.write("set.tf", "");
        step("plan -no-color -out=saved").says("1 to destroy");
        step("show -json saved").says("sdk_set.only_in_state");
        assert_pull_succeeds(&project, PLAN);
        step(DESTROY).says("2 destroyed");
    });
}

pub fn local_changes_under_lock(core: Core) {
    let project = project(core);
    let state = project.root().join("remote/shared.tfstate");
    let backend = format!("terraform {{\n backend \"local\" {{ path = {state:?} }}\n}}\n");
    changes_under_lock(project.write("backend.tf", backend));
}

pub fn http_changes_under_lock(core: Core) {
    let project = project(core);
    let _backend = HttpBackend::start(&project);
    changes_under_lock(&project);
}

pub fn s3_changes_under_lock(core: Core) {
    let (project, moto) = (project(core), Server::moto());
    use_s3(&project, &moto);
    changes_under_lock(&project);
}

/// A colleague's apply holds the lock, and adds a type that this configuration never names.
fn changes_under_lock(project: &Project) {
    project.write("colleague/backend.tf", project.read("backend.tf"));
    project.write("colleague/main.tf", format!("{THING}{SET}"));
    project.init().direct(APPLY).success();
    project.direct("-chdir=colleague init").success();

    let release = project.root().join("release");
    let mut apply = project.direct_command(&format!("-chdir=colleague {APPLY}"));
    apply.env(
        "FIXTURE_RULES",
        format!("ApplyResourceChange:wait={}", release.display()),
    );
    let mut colleague = Running::spawn(&mut apply);
    colleague.until("it applies", |_| {
        !project.journal().events("waiting").is_empty()
    });

    let plan = "plan -no-color -lock-timeout=5m";
    let mut waiting = Running::spawn(&mut project.relayed_command("", plan));
    waiting.until("it waits", |run| {
        run.stdout().contains("Acquiring state lock")
    });
    project.write(&release, "");
    colleague.wait().success();

    let relayed = waiting.wait();
    relayed
        .success()
        .says("sdk_set.only_in_state will be destroyed");
    assert_pulled(&project.profile(), plan);
    let direct = run(&mut project.direct_command(plan));
    assert_eq!(
        normalize_output(&relayed.stdout),
        normalize_output(&direct.stdout)
    );
    project.assert_nothing_left();
}
