//! tfrelay under the name `terraform` or `tofu`.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tfrelay_tests::{Core, Project, normalize_output, run, tfrelay_binary, tool};

use super::{ECHO, PLAN};

fn link(project: &Project, directory: &str) -> PathBuf {
    let path = project.root().join(directory).join(project.core.name());
    fs::create_dir(path.parent().unwrap()).unwrap();
    symlink(tfrelay_binary(), &path).unwrap();
    path
}

fn search(project: &mut Project, directories: &[&str]) {
    let directories = directories
        .iter()
        .map(|directory| project.root().join(directory));
    project.env("PATH", std::env::join_paths(directories).unwrap());
}

#[test]
fn a_link_relays_the_next_core_wherever_it_stands_on_path() {
    for core in Core::current() {
        let mut project = Project::with(core, ECHO);
        let (first, _) = (link(&project, "first"), link(&project, "second"));
        let direct = normalize_output(&project.direct(PLAN).stdout);
        project.env("TFRELAY_PROFILE", project.profile_path());
        for directories in [&["first", "second", "bin"][..], &["bin", "first"], &["bin"]] {
            search(&mut project, directories);
            assert_eq!(
                normalize_output(&run(&mut project.command(&first, PLAN)).success().stdout),
                direct
            );
            assert!(project.profile().was_relayed());
        }
        // Every argument is core's, and `tfrelay terraform` passes over links too.
        search(&mut project, &["first", "bin"]);
        assert_eq!(
            run(&mut project.command(&first, "--version")).stdout,
            project.direct("--version").stdout
        );
        assert_eq!(normalize_output(&project.relayed(PLAN).stdout), direct);
    }
}

#[test]
fn a_link_or_a_command_may_carry_cores_version() {
    let mut project = Project::with(Core::Terraform, ECHO);
    let direct = normalize_output(&project.direct(PLAN).stdout);
    let links = project.root().join("links");
    fs::create_dir(&links).unwrap();
    search(&mut project, &["links", "bin"]);
    project.env("TFRELAY_PROFILE", project.profile_path());
    for name in ["terraform1.15.5", "terraform_1.15.5", "tofu-v1.11-rc1"] {
        let link = links.join(name);
        symlink(tfrelay_binary(), &link).unwrap();
        // The plain `terraform` that is on PATH may be of another version.
        assert_eq!(run(&mut project.command(&link, "version")).code, 127);
        symlink(project.core.path(), project.root().join("bin").join(name)).unwrap();
        for mut command in [
            project.command(&link, PLAN),
            project.command(tfrelay_binary(), &format!("{name} {PLAN}")),
        ] {
            assert_eq!(
                normalize_output(&run(&mut command).success().stdout),
                direct
            );
            assert!(project.profile().was_relayed());
        }
    }
    for name in ["terraform-ls", "terraformer", "tofu-v"] {
        project.tfrelay(name).failure().says("is not a command");
    }
}

#[test]
fn a_link_never_calls_itself() {
    let mut project = Project::new(Core::Terraform);
    let (first, _) = (link(&project, "first"), link(&project, "second"));
    search(&mut project, &["first", "second"]);
    assert_eq!(
        run(&mut project.command(&first, "version"))
            .says("other than tfrelay itself")
            .code,
        127
    );

    let back = format!(r#"exec '{}' "$@""#, first.display());
    project.script("shim/terraform", &back);
    search(&mut project, &["first", "work/shim"]);
    run(&mut project.command(&first, "version"))
        .failure()
        .says("leads back to tfrelay");
}

#[test]
#[ignore = "long: many runs of core"]
fn terragrunt_plans_and_applies_its_units_through_the_link() {
    let mut project = Project::new(Core::Terraform);
    let dependency = "dependency \"one\" {\nconfig_path = \"../one\"\n}\ninputs = { value = dependency.one.outputs.value }\n";
    for (unit, settings) in [
        ("one", "inputs = { value = \"handed on\" }\n"),
        ("two", dependency),
    ] {
        let module = format!(
            "variable \"value\" {{}}\nresource \"sdk_thing\" \"a\" {{\nname = \"{unit}\"\nvalue = var.value\n}}\noutput \"value\" {{ value = sdk_thing.a.value }}\n"
        );
        project
            .write(format!("{unit}/main.tf"), module)
            .write(format!("{unit}/terragrunt.hcl"), settings);
    }
    let path = link(&project, "link");
    project
        .env("TFRELAY_TRUST_CACHE", "*")
        .env("TG_TF_PATH", path)
        .env("TG_NON_INTERACTIVE", "true");
    let terragrunt = |command| {
        project.clear_journal();
        run(&mut project.command(
            tool("terragrunt", "terragrunt"),
            &format!("run --all --no-color -- {command}"),
        ))
    };
    terragrunt("apply").success();
    assert_eq!(
        fs::read_to_string(project.thing("two")).unwrap(),
        "handed on"
    );
    terragrunt("plan -detailed-exitcode").success();
    assert_eq!(
        (
            project.journal().starts(),
            project.journal().count("GetProviderSchema")
        ),
        (2, 0)
    );
    fs::write(project.thing("one"), "drifted").unwrap();
    assert_eq!(terragrunt("plan -detailed-exitcode").code, 2);
    project.assert_nothing_left();
}
