//! Programs that drive core, given the link in its place.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use tfrelay_tests::{
    Core, Profile, Project, normalize_json, normalize_output, run, tfrelay_binary, tool,
};

const MAIN: &str = r#"
resource "sdk_thing" "found" { name = "found" }
resource "framework_thing" "made" {
  name  = "made"
  value = terraform.workspace
}
output "value" { value = framework_thing.made.value }
"#;

/// A project whose team has turned `--fast` on, and the executable that a caller is given.
fn project(core: Core, name: &str, is_linked: bool) -> (Project, PathBuf) {
    let mut project = Project::new(core);
    project
        .write("main.tf", MAIN)
        .write(".tfrelay.toml", "fast = true");
    project.env(
        "TFRELAY_PROFILE",
        format!("{}/profiles/", project.root().display()),
    );
    let [real, link] = ["bin", "home"].map(|directory| project.root().join(directory).join(name));
    if !real.exists() {
        symlink(core.path(), &real).unwrap();
    }
    symlink(tfrelay_binary(), &link).unwrap();
    (project, if is_linked { link } else { real })
}

/// The commands whose calls went through the relay, sorted.
fn relayed_commands(project: &Project) -> String {
    let files = fs::read_dir(project.root().join("profiles"))
        .into_iter()
        .flatten();
    let profiles = files
        .map(|file| Profile::read(&file.unwrap().path()))
        .filter(Profile::was_relayed);
    let mut commands = Vec::from_iter(
        profiles.map(|it| it.records("run")[0]["command"].as_str().unwrap().to_owned()),
    );
    commands.sort();
    commands.dedup();
    commands.join(", ")
}

#[test]
#[ignore = "long: many runs of core"]
fn terraform_exec_sees_the_same_through_the_link() {
    for core in Core::current() {
        let [direct, linked] = [false, true].map(|is_linked| {
            let (project, executable) = project(core, core.name(), is_linked);
            fs::write(project.thing("found"), "by hand").unwrap();
            let seen = run(project
                .command(tool("tfexec", "tfexec"), "")
                .arg(executable))
            .success()
            .json();
            project.assert_nothing_left();
            (seen, relayed_commands(&project))
        });
        assert_eq!(direct.0, linked.0);
        assert_eq!(
            [&linked.0["has_changes"], &linked.0["has_changes_later"]],
            [true, false]
        );
        assert_eq!(
            linked.1,
            "apply, destroy, import, plan, providers schema, show, validate"
        );
    }
}

/// Atlantis runs each command through a shell, by the versioned name, with a shared plugin cache.
#[test]
#[ignore = "long: many runs of core"]
fn the_commands_of_atlantis_give_the_same_through_a_versioned_link() {
    let steps = [
        "version",
        "init -input=false -upgrade",
        "workspace show",
        "workspace select staging",
        "workspace new staging",
        "plan -input=false -refresh -out \"$DIR/staging.tfplan\"",
        "show -json \"$DIR/staging.tfplan\"",
        "apply -input=false \"$DIR/staging.tfplan\"",
        "plan -input=false -refresh -out \"$DIR/staging.tfplan\"",
        "state rm sdk_thing.found",
        "import sdk_thing.found found",
    ];
    for (core, name) in [
        (Core::Terraform, "terraform1.15.5"),
        (Core::Tofu, "tofu1.11.5"),
    ] {
        let [direct, linked] = [false, true].map(|is_linked| {
            let (mut project, executable) = project(core, name, is_linked);
            let (root, directory) = (project.root().to_owned(), project.path("."));
            fs::create_dir(root.join("plugins")).unwrap();
            project
                .env("TF_PLUGIN_CACHE_DIR", root.join("plugins"))
                .env("TF_IN_AUTOMATION", "true");
            project.env("DIR", directory).env("WORKSPACE", "staging");
            let seen = steps.map(|step| {
                let outcome = run(&mut project
                    .command("sh", &["-c", &format!("{} {step}", executable.display())]));
                let text = match serde_json::from_str(&outcome.stdout) {
                    Ok(json) => normalize_json(json).to_string(),
                    Err(_) => normalize_output(&outcome.stdout),
                };
                // `init` installs its providers in no fixed order.
                let mut lines = Vec::from_iter(
                    text.lines()
                        .map(|line| line.replace(root.to_str().unwrap(), "")),
                );
                lines.sort();
                (outcome.code, lines)
            });
            project.assert_nothing_left();
            (seen, relayed_commands(&project))
        });
        assert_eq!(direct.0, linked.0);
        assert_eq!(
            linked.0.map(|(code, _)| code),
            [0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]
        );
        assert_eq!(linked.1, "apply, import, plan, show");
    }
}
