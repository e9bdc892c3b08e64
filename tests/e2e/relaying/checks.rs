//! Core's checks still hold, and a run's sockets serve its own core alone.

use std::fs;
use std::io::Write;

use tfrelay_tests::{Core, Project, Running, run, wait_until};

use super::{APPLY, PLAN, THINGS};

/// The installed package is a link into the mirror, which other tests share.
pub fn own_package(project: &Project) -> std::path::PathBuf {
    let versions = project.path(format!(
        ".terraform/providers/{}/2.0.0",
        project.core.address("sdk")
    ));
    let package = fs::read_dir(versions)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .find(|path| path.is_dir())
        .unwrap();
    let original = package.canonicalize().unwrap();
    fs::remove_file(&package).unwrap();
    run(project.command("cp", "-r").arg(original).arg(&package)).success();
    package
}

#[test]
fn a_changed_package_is_never_run_even_if_its_hash_was_remembered() {
    for core in Core::current() {
        let project = Project::with(core, THINGS);
        let package = own_package(&project);
        wait_until("the hashes are remembered", || {
            project.relayed(PLAN).success();
            let profile = project.profile();
            let checks = profile.records("package_check");
            checks.len() == 2 && checks.iter().all(|check| check["remembered"] == true)
        });

        let mut file = fs::File::options()
            .write(true)
            .open(package.join("terraform-provider-sdk_v2.0.0"))
            .unwrap();
        let modified = file.metadata().unwrap().modified().unwrap();
        std::io::Seek::seek(&mut file, std::io::SeekFrom::End(-1)).unwrap();
        file.write_all(b"!").unwrap();
        file.set_modified(modified).unwrap();
        drop(file);
        let changed = project.compare_unrelayed("", PLAN);
        changed
            .relayed
            .failure()
            .says("does not match any of the checksums");
        assert_eq!(changed.journal.starts(), 0);
    }
}

#[test]
fn a_lock_outside_its_constraint_gets_cores_error() {
    for core in Core::current() {
        let project = Project::with(core, THINGS);
        project.write(
            "versions.tf",
            "terraform {\nrequired_providers {\nsdk = { version = \"~> 1.0\" }\n}\n}",
        );
        project
            .compare_unrelayed("", PLAN)
            .relayed
            .failure()
            .says("doesn't match the updated version constraints");
    }
}

#[test]
fn a_provisioner_runs_core_in_another_directory() {
    for core in Core::current() {
        let (name, mut project) = (core.name(), Project::new(core));
        let provisioner = format!(
            "working_dir = \"inner\"\ncommand = \"({name} init && {name} apply -auto-approve) >/dev/null\""
        );
        project.write("main.tf", format!("resource \"sdk_set\" \"a\" {{\nname = \"a\"\nprovisioner \"local-exec\" {{\n{provisioner}\n}}\n}}"));
        project
            .write(
                "inner/main.tf",
                r#"resource "sdk_thing" "inner" { name = "inner" }"#,
            )
            .init();
        project.unset("FIXTURE_STORE").compare(PLAN);
        project.relayed(APPLY).success();
        assert!(
            project
                .profile()
                .direct_reason()
                .unwrap()
                .contains("local-exec")
        );
        assert!(project.path("inner/.store/inner").exists());
    }
}

#[test]
fn a_shim_is_served_and_a_stranger_is_refused() {
    let mut project = Project::with(
        Core::Terraform,
        &format!(
            "{THINGS}data \"sdk_echo\" \"e\" {{}}\noutput \"reattach\" {{ value = \"<${{data.sdk_echo.e.reattach}}>\" }}"
        ),
    );
    let go = project.root().join("go");
    project.env(
        "FIXTURE_RULES",
        format!("PlanResourceChange/sdk_thing:wait={}", go.display()),
    );
    project.launcher(
        "shim",
        "echo \"$TF_REATTACH_PROVIDERS\" >inherited\nterraform \"$@\" || exit\nexit 7",
    );
    let mut shimmed = Running::spawn(&mut project.command(
        tfrelay_tests::tfrelay_binary(),
        "run -- ./shim plan -no-color",
    ));
    shimmed.until("the plan is under way", |_| {
        !project.journal().events("waiting").is_empty()
    });

    let mut stranger = project.direct_command("validate -no-color");
    run(stranger.env("TF_REATTACH_PROVIDERS", project.read("inherited")))
        .failure()
        .says("from another run of tfrelay");
    fs::write(go, "").unwrap();
    assert_eq!(
        shimmed
            .wait()
            .says("2 to add")
            .says(r#"reattach = "<>""#)
            .code,
        7
    );
}

#[test]
fn providers_get_what_a_script_gave_core() {
    let echo = "data \"sdk_echo\" \"e\" { env = \"AWS_PROFILE\" }\noutput \"saw\" { value = \"${data.sdk_echo.e.env_value} in ${basename(data.sdk_echo.e.cwd)}\" }";
    let mut project = Project::with(Core::Terraform, echo);
    project.write(
        "other/main.tf",
        format!("{echo}\nresource \"sdk_set\" \"only_here\" {{ name = \"a\" }}"),
    );
    project
        .env("AWS_PROFILE", "outer")
        .direct("-chdir=other init")
        .success();
    let through = |script: &str, command: &str| {
        project.launcher("shim", script);
        project.tfrelay(&format!("run -- ./shim {command}"))
    };
    through(r#"AWS_PROFILE=inner exec terraform "$@""#, PLAN)
        .success()
        .says("inner in work");
    let report = project.tfrelay("report --format json").json();
    assert_eq!(report["providers"].as_array().unwrap().len(), 1);
    through(r#"cd other && terraform "$@""#, PLAN)
        .success()
        .says("outer in other")
        .says("1 to add");
    through(r#"terraform -chdir=other "$@""#, PLAN)
        .success()
        .says("outer in other");

    project.write(
        "other/.terraform.lock.hcl",
        project.read(".terraform.lock.hcl").replace("h1:", "h1:A"),
    );
    through(r#"cd other && terraform "$@""#, PLAN)
        .failure()
        .says("checksum");
    project.script("shim", r#"cd other && terraform "$@""#);
    project
        .tfrelay("run -- ./shim plan")
        .failure()
        .says("checksums");
    project.assert_nothing_left();
}

#[test]
fn a_provider_that_lost_its_execute_bit_fails_even_a_warm_validate() {
    let mut project = Project::with(Core::Terraform, THINGS);
    project.env("TFRELAY_TRUST_CACHE", "*");
    project.relayed(super::VALIDATE).success();
    let executable = own_package(&project).join("terraform-provider-sdk_v2.0.0");
    fs::set_permissions(
        executable,
        std::os::unix::fs::PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    project
        .relayed(super::VALIDATE)
        .failure()
        .says("permission denied");
}
