//! Applies with a `local-exec` provisioner, and the cores that it starts.

use tfrelay_tests::{Core, Project, wait_until};

use super::APPLY;

const NESTED: &str =
    "data \"sdk_echo\" \"here\" {}\noutput \"directory\" { value = data.sdk_echo.here.cwd }\n";

fn outer(core: Core, command: &str) -> Project {
    let main = format!(
        r#"resource "sdk_thing" "outer" {{
  name = "outer"
  provisioner "local-exec" {{
    working_dir = "nested"
    environment = {{ NAME = self.name }}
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
#[ignore = "long: many runs of core"]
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
fn a_provisioner_that_starts_only_known_programs_is_relayed() {
    for core in Core::current() {
        let project = outer(core, "mkdir -p made && echo $NAME >made/name");
        project.compare_with("--fast", APPLY).relayed.success();
        assert_eq!(project.read("nested/made/name"), "outer\n");
    }
}

#[test]
fn a_value_in_a_command_may_start_core() {
    let mut project = outer(Core::Terraform, "echo made ${var.then}");
    project
        .env("TF_VAR_then", format!("&& {}", init_and_apply("terraform")))
        .write("variables.tf", "variable \"then\" {}");
    let before = project.snapshot();
    project.direct(APPLY).success();
    let lock = project.read("nested/.terraform.lock.hcl");
    project.restore(&before);
    std::fs::remove_dir_all(project.path("nested/.terraform")).unwrap();
    project.relayed_with("--fast", APPLY).success();
    assert_eq!(project.read("nested/.terraform.lock.hcl"), lock);
    assert!(
        project
            .profile()
            .direct_reason()
            .unwrap()
            .contains("local-exec")
    );
}

#[test]
#[ignore = "long: many runs of core"]
fn a_nested_core_works_however_it_is_started() {
    for core in Core::current() {
        let (name, path) = (core.name(), core.path());
        for command in [
            init_and_apply(name),
            init_and_apply(&path.to_string_lossy()),
            init_and_apply(&format!("$(readlink -f $(command -v {name}))")),
            "./script".into(),
        ] {
            let project = outer(core, &command);
            project.script("nested/script", &init_and_apply(&path.to_string_lossy()));
            project.relayed_with("--fast", APPLY).success();
            let state = project.read("nested/terraform.tfstate");
            assert!(state.contains("/work/nested\""), "{command}");
            assert!(project.path("nested/.terraform.lock.hcl").exists());
        }
    }
}

#[test]
fn a_nested_core_works_after_the_outer_command_has_ended() {
    let project = outer(Core::Terraform, "./later >log 2>&1 &");
    let steps = init_and_apply("terraform");
    let later = format!("until [ -e go ]; do sleep 0.1; done; {steps}; echo $? >code");
    project.script("nested/later", &later);
    project.relayed_with("--fast", APPLY).success();
    project.write("nested/code", "").write("nested/go", "");
    wait_until("it has run", || !project.read("nested/code").is_empty());
    assert_eq!(project.read("nested/code"), "0\n");
}
