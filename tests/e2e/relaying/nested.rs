//! Cores that a relayed core starts, and that inherit its `TF_REATTACH_PROVIDERS`.

use tfrelay_tests::{Core, Project, Server, run, tfrelay_binary, tools};

use super::{APPLY, PLAN, THINGS};

/// It has another version of one of the outer providers, none of the other, and a provisioner.
const INNER: &str = r#"terraform {
  required_providers {
    sdk = { version = "1.0.0" }
  }
}
data "sdk_echo" "e" { env = "WHO" }
resource "sdk_set" "inner" {
  name = "inner"
  provisioner "local-exec" { command = "sh -c true" }
}
output "saw" { value = "${data.sdk_echo.e.env_value} in ${basename(data.sdk_echo.e.cwd)} with ${data.sdk_echo.e.release}" }
"#;
const SAW: &str = "nested in inner with 1.0.0";

/// The provider that runs `program` is left to core, so it has core's variables.
fn outer(core: Core, program: &str) -> Project {
    tools("small-providers");
    let main = format!(
        "{THINGS}data \"local_command\" \"c\" {{ command = \"./program\" }}\noutput \"o\" {{ value = data.local_command.c.stdout }}"
    );
    let mut project = Project::with(core, &main);
    project.env("TFRELAY_BYPASS", "local").env("WHO", "outer");
    project.script(
        "program",
        &format!("export WHO=nested; {program} 2>&1 | tr -s '\\n' ' '"),
    );
    project
        .write("inner/main.tf", INNER)
        .direct("-chdir=inner init")
        .success();
    project
}

#[test]
fn a_nested_core_gets_providers_of_its_own() {
    for core in Core::current() {
        let name = core.name();
        let program = format!(
            "{name} -chdir=inner {APPLY} >/dev/null; cd inner; {name} show -no-color | grep saw"
        );
        let planned = outer(core, &program).compare_with("--limit *=1", PLAN);
        planned.relayed.success().says(SAW);
        assert!(
            !planned
                .profile
                .records("call")
                .iter()
                .any(|call| call.to_string().contains("sdk_set"))
        );
    }
}

#[test]
fn a_nested_core_is_held_to_its_lock_file_and_its_sandbox() {
    let project = outer(
        Core::Terraform,
        "setpriv --nnp terraform -chdir=inner plan -no-color",
    );
    project.relayed(PLAN).says("no_new_privs");
    let project = outer(Core::Terraform, "terraform -chdir=inner plan -no-color");
    let lock = project.read("inner/.terraform.lock.hcl");
    project.write("inner/.terraform.lock.hcl", lock.replace("h1:", "h1:A"));
    for outcome in [project.direct(PLAN), project.relayed(PLAN)] {
        assert!(!outcome.says("checksum").stdout.contains(SAW));
    }
    project.assert_nothing_left();
}

/// It runs before core connects, and again for tfrelay's `state pull`.
#[test]
#[ignore = "ci: needs moto"]
fn a_backends_credential_process_may_run_core() {
    let moto = Server::moto();
    assert!(moto.request("PUT", "/states", "").contains(" 200 "));
    let backend = r#"terraform {
  backend "s3" {
    bucket = "states"
    key    = "state"
    region = "us-east-1"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
    skip_metadata_api_check     = true
  }
}
"#;
    for core in Core::current() {
        let (mut project, name) = (Project::new(core), core.name());
        project.env("WHO", "nested").write("inner/main.tf", INNER);
        for command in ["init", APPLY] {
            project.direct(&format!("-chdir=inner {command}")).success();
        }
        let process = project.script(
            "credentials",
            &format!(
                r#"cd inner; {name} show -no-color | grep -q '{SAW}' || {{ touch ../failed; exit 1; }}
echo '{{"Version": 1, "AccessKeyId": "test", "SecretAccessKey": "test"}}'"#
            ),
        );
        let settings = format!("[default]\ncredential_process = {}\n", process.display());
        project.env("TFRELAY_PROFILE", project.profile_path());
        project
            .unset("AWS_ACCESS_KEY_ID")
            .unset("AWS_SECRET_ACCESS_KEY")
            .env("AWS_ENDPOINT_URL", moto.url())
            .env("FIXTURE_PADDING", "6000")
            .write("../home/.aws/config", settings)
            .write("main.tf", format!("{backend}{THINGS}"))
            .init();
        project.compare(PLAN).relayed.success();

        project.launcher("launcher", &format!(r#"{name} "$@"; exit"#));
        let mut plan = project.command(tfrelay_binary(), "run -- ./launcher plan");
        run(&mut plan).success().says("2 to add");
        assert!(project.profile().was_relayed());
        project.direct(APPLY).success();
        project
            .plan_with_pull(project.relayed_command("", PLAN))
            .success();
        project.direct("destroy -auto-approve").success();
        assert!(!project.path("failed").exists());
    }
}
