//! Applies with a `local-exec` provisioner, and the cores that it starts.

use tfrelay_tests::{Core, Project, tool};

use super::APPLY;

const NESTED: &str =
    "data \"sdk_echo\" \"here\" {}\noutput \"directory\" { value = data.sdk_echo.here.cwd }\n";

fn outer(core: Core, command: &str) -> Project {
    let main = format!(
        r#"resource "sdk_thing" "outer" {{
  name = "outer"
  provisioner "local-exec" {{
    working_dir = "nested"
    command     = "{command}"
  }}
}}"#
    );
    let project = Project::with(core, &main);
    project.write("nested/main.tf", NESTED);
    project
}

fn init_and_apply(core: &str) -> String {
    format!("{core} init >/dev/null && {core} apply -auto-approve >/dev/null")
}

#[test]
fn a_saved_plan_is_relayed_by_default_unless_it_may_run_a_provisioner() {
    let child = |count, value| {
        format!(
            r#"resource "sdk_thing" "p" {{
  count = {count}
  name  = "p${{count.index}}"
  value = "{value}"
  provisioner "local-exec" {{
    when    = destroy
    command = "echo \"<$TF_REATTACH_PROVIDERS>\" >inherited"
  }}
}}"#
        )
    };
    for core in [Core::OldTerraform, Core::Terraform, Core::Tofu] {
        let project = Project::new(core);
        let main = "module \"m\" {\n source = \"./m\"\n for_each = toset([\"a.b\"])\n}\n";
        project
            .write("main.tf", main)
            .write("m/main.tf", child(1, "old"))
            .init();
        let is_relayed = |flags: &str| {
            project
                .direct(&format!("plan -out=saved {flags}"))
                .success();
            let run = project.compare_any("", "apply -no-color saved");
            run.relayed.success();
            run.profile.direct_reason().is_none()
        };
        assert!(!is_relayed(""), "a creation");
        assert!(is_relayed(""), "no change");
        project.write("m/main.tf", child(1, "new"));
        project.write("other.tf", r#"resource "sdk_thing" "p" { name = "other" }"#);
        assert!(is_relayed(""), "an update, and the creation of another");
        assert!(
            !is_relayed(r#"-replace=module.m["a.b"].sdk_thing.p[0]"#),
            "a replacement"
        );
        project.write("m/main.tf", child(0, "new"));
        assert!(!is_relayed(""), "a deletion");
        assert_eq!(project.read("inherited"), "<>\n");
    }
}

#[test]
fn a_core_that_is_called_by_name_or_from_a_script_runs_as_it_would_direct() {
    for core in Core::CURRENT {
        let by_name = init_and_apply(core.name());
        for command in [&by_name, "./script"] {
            let project = outer(core, command);
            let found = init_and_apply(&format!("\"$(command -v {})\"", core.name()));
            project.script("nested/script", &format!("command -v terragrunt\n{found}"));
            project
                .compare_with("--fast", APPLY)
                .relayed
                .says("1 added");
            assert!(
                project
                    .read("nested/terraform.tfstate")
                    .contains("/work/nested\"")
            );
        }
    }
}

#[test]
fn a_nested_core_has_the_environment_of_a_direct_run_and_terragrunt_works() {
    let mut project = outer(
        Core::Tofu,
        "tofu version >/dev/null; terragrunt apply -auto-approve >/dev/null 2>&1",
    );
    project.write("nested/terragrunt.hcl", "");
    let real = Core::Tofu.path();
    let spy = format!(
        "echo \"$PATH<$TF_REATTACH_PROVIDERS>\" >>\"$HOME/seen\"\nexec {} \"$@\"",
        real.display()
    );
    project.script("spies/tofu", &spy);
    std::os::unix::fs::symlink(
        tool("terragrunt", "terragrunt"),
        project.path("spies/terragrunt"),
    )
    .unwrap();
    let path = format!("{}:/usr/bin:/bin", project.path("spies").display());
    project
        .env("TFRELAY_PROFILE", project.profile_path())
        .env("PATH", &path);
    project
        .tfrelay(&format!(
            "--relay-provisioners run -- {} {APPLY}",
            real.display()
        ))
        .success()
        .says("1 added");
    assert!(project.profile().was_relayed());
    let seen = std::fs::read_to_string(project.root().join("home/seen")).unwrap();
    assert!(
        seen.lines().count() > 2 && seen.lines().all(|line| line == format!("{path}<>")),
        "{seen}"
    );
}

#[test]
fn a_core_that_is_called_by_its_path_is_refused_with_the_remedy() {
    let core = Core::Terraform;
    let path = core.path().display().to_string();
    let project = outer(
        core,
        &format!("{path} init -no-color; {path} apply -auto-approve -no-color"),
    );
    project
        .relayed_with("--fast", APPLY)
        .failure()
        .says("--no-relay-provisioners");
    assert_eq!(project.journal().count("ReadDataSource"), 0);
    project
        .relayed_with("--fast --no-relay-provisioners", APPLY)
        .success();
    assert!(
        project
            .read("nested/terraform.tfstate")
            .contains("/work/nested\"")
    );
}

#[test]
fn behind_a_version_managers_shim_such_an_apply_runs_direct() {
    let mut project = outer(Core::Terraform, &init_and_apply("terraform"));
    let (path, real) = (
        project.variable("PATH").unwrap().display().to_string(),
        project.root().join("bin"),
    );
    let shim = project.script(
        "shims/terraform",
        &format!("PATH={}:$PATH exec terraform \"$@\"", real.display()),
    );
    project.env(
        "PATH",
        format!("{}:{path}", shim.parent().unwrap().display()),
    );
    project.relayed_with("--fast", APPLY).success();
    assert!(project.profile().direct_reason().unwrap().contains("shim"));
}
