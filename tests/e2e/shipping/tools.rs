//! Under Terragrunt and Atlantis.

use std::os::unix::fs::symlink;

use tfrelay_tests::{Core, Project, repository, run, tfrelay_binary, tool, tools};

const THING: &str = r#"resource "sdk_thing" "a" { name = "a" }"#;

#[test]
#[ignore = "long: many runs of core"]
fn terragrunt_units_keep_their_cores_get_the_options_and_share_one_summary() {
    let mut project = Project::new(Core::Terraform);
    symlink(
        tool("terragrunt", "terragrunt"),
        project.root().join("bin/terragrunt"),
    )
    .unwrap();
    symlink(tool("cores", "tofu"), project.root().join("bin/tofu")).unwrap();
    project
        .write(".git/HEAD", "")
        .write("pinned/.tfrelay.toml", "limit = [\"sdk=7\"]");
    for (unit, settings) in [
        ("pinned", "terraform_binary = \"terraform\""),
        ("plain", ""),
    ] {
        project
            .write(format!("{unit}/main.tf"), THING)
            .write(format!("{unit}/terragrunt.hcl"), settings);
    }
    // Some versions of Terragrunt heed `terraform_binary` only when they run a single unit.
    let direct =
        run(&mut project.command("terragrunt", "run --all --non-interactive --no-color plan"));
    let pinned_core = if direct.success().stdout.contains("[pinned] terraform:") {
        "terraform"
    } else {
        "tofu"
    };
    let downloads = project.root().join("downloads");
    for moves_copies in [false, true] {
        if moves_copies {
            project.env("TG_DOWNLOAD_DIR", &downloads);
        }
        let run = project.tfrelay("--fast --no-split-sets=sdk_set,sdk_thing --cache-dir ../elsewhere terragrunt run --all --non-interactive plan");
        run.success().says("tfrelay: 2 units in ");
        assert_eq!(run.stderr.matches("`tfrelay report`").count(), 1);
        for (unit, core, limits) in [("pinned", pinned_core, 1), ("plain", "tofu", 0)] {
            let report = project
                .tfrelay(&format!(
                    "--cache-dir ../elsewhere report {unit} --command plan --format json"
                ))
                .json();
            let settings = &report["settings"];
            assert_eq!(
                (
                    &report["core"],
                    &settings["read_ahead"][0],
                    &settings["no_split_sets"][1]
                ),
                (&core.into(), &"*".into(), &"sdk_thing".into())
            );
            assert_eq!(settings["limits"].as_array().unwrap().len(), limits);
        }
    }
    assert!(downloads.exists());
    // The runs above may have left the other core's lock file.
    for command in ["terragrunt init", "terragrunt plan"] {
        run(project
            .command(tfrelay_binary(), command)
            .current_dir(project.path("pinned")))
        .success();
    }
    let report = project.tfrelay("report pinned --format json").json();
    assert_eq!(
        (&report["core"], &report["direct"]),
        (&"terraform".into(), &().into())
    );
    project
        .write("plain/main.tf", "no")
        .tfrelay("terragrunt run --all --non-interactive plan")
        .failure();
    project.assert_nothing_left();
}

/// As `run_step_runner.go` runs a step: through `sh -c`, with both streams as one.
#[test]
fn atlantis_plans_with_a_pinned_version_and_applies_that_plan() {
    let main = "variable \"name\" {}\nvariable \"value\" {}\nresource \"sdk_thing\" \"a\" {\n name = var.name\n value = \"${var.value} ${terraform.workspace}\"\n}";
    let mut project = Project::with(Core::Terraform, main);
    let (root, recipe) = (
        project.root().to_owned(),
        repository().join("deploy/atlantis"),
    );
    let pinned = root.join("data/terraform1.5.7");
    project
        .write("env/staging.tfvars", "name = \"a\"")
        .write("../data/.keep", "");
    symlink(
        tools("cores").join("cores/terraform-1.5.7/terraform"),
        &pinned,
    )
    .unwrap();
    symlink(tfrelay_binary(), root.join("data/tfrelay")).unwrap();
    let path = format!(
        "{}:{}:{}/data",
        project.variable("PATH").unwrap().display(),
        recipe.display(),
        root.display()
    );
    let escaped = ["-var", "value=x,'y' $(z)"]
        .map(|word| String::from_iter(word.chars().flat_map(|it| ['\\', it])));
    for (name, value) in [
        ("PATH", &*path),
        ("ATLANTIS_TERRAFORM_DISTRIBUTION", "terraform"),
        ("ATLANTIS_TERRAFORM_VERSION", "1.5.7"),
        ("WORKSPACE", "staging"),
        ("PLANFILE", "my staging.tfplan"),
        ("COMMENT_ARGS", &escaped.join(",")),
        ("TFRELAY_LIMIT", "absent=1"),
    ] {
        project.env(name, value);
    }
    let workflow = std::fs::read_to_string(recipe.join("repos.yaml")).unwrap();
    let command = workflow
        .lines()
        .find_map(|line| line.trim().strip_prefix("command: "))
        .unwrap();
    run(&mut project.command(&pinned, "init -input=false -upgrade")).success();
    let comment = run(project.command("sh", "-c").arg(format!("{command} 2>&1")));
    assert!(
        !comment
            .success()
            .says("\"x,'y' $(z) staging\"")
            .stdout
            .contains("tfrelay")
    );
    project
        .tfrelay("report")
        .says("terraform1.5.7 plan")
        .says("PlanResourceChange");
    run(project
        .command(&pinned, "apply -input=false")
        .arg("my staging.tfplan"))
    .success()
    .says("1 added");
}
