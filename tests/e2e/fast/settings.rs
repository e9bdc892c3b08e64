//! `.tfrelay.toml`.

use std::fs;

use serde_json::{Value, json};
use tfrelay_tests::{Core, Project, run, tfrelay_binary, tool};

const MAIN: &str = r#"resource "sdk_thing" "a" { name = "a" }"#;
const FILE: &str = ".tfrelay.toml";

/// What a run with these options was opened with.
fn settings(project: &Project, options: &str, arguments: &str) -> Value {
    project.relayed_with(options, arguments).success();
    project.profile().records("run")[0]["settings"].clone()
}

#[test]
fn an_option_beats_its_variable_which_beats_the_file() {
    let mut project = Project::with(Core::Terraform, MAIN);
    let text = "# Ours.\nfast = true\nsplit-sets = false\nlimit = [\"sdk=1\"]\ncache-plan = \"a, b\"\nno-read-ahead = true\n";
    for text in [
        text.into(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        let found = settings(project.write(FILE, text), "", "validate");
        assert_eq!(
            [&found["limits"], &found["cache_plan"]],
            [&json!(["sdk=1"]), &json!(["a", "b"])]
        );
        assert_eq!(
            [&found["split_sets"], &found["no_read_ahead"]],
            [&json!([]), &json!(["*"])]
        );
        assert_eq!(found["merge_reads"][1], "aws_caller_identity");
    }
    let found = settings(
        &project,
        "--read-ahead --split-sets one --no-fast",
        "validate",
    );
    assert_eq!(
        [&found["no_read_ahead"], &found["merge_reads"]],
        [&json!([]); 2]
    );
    assert_eq!(
        [&found["read_ahead"], &found["split_sets"]],
        [&json!(["*"]), &json!(["one"])]
    );

    assert_eq!(
        settings(&project, "--split-sets one", "validate")["split_sets"],
        json!(["one"])
    );
    project.env("TFRELAY_MERGE_READS", "0");
    assert_eq!(settings(&project, "", "validate")["merge_reads"], json!([]));

    project.unset("TFRELAY_MERGE_READS");
    project
        .env("TFRELAY_LIMIT", "sdk=2")
        .env("TFRELAY_FAST", "0");
    let found = settings(&project, "", "validate");
    assert_eq!(
        [&found["limits"], &found["merge_reads"]],
        [&json!(["sdk=2"]), &json!([])]
    );
    assert_eq!(
        settings(&project, "--limit sdk=3", "validate")["limits"],
        json!(["sdk=3"])
    );
    project
        .tfrelay("doctor --bypass vault")
        .success()
        .says(r#"limit = ["sdk=2"], from TFRELAY_LIMIT"#)
        .says(r#"bypass = ["vault"], from --bypass"#)
        .says("/work/.tfrelay.toml:5")
        .says("not set read-ahead");
}

#[test]
fn the_nearest_file_within_the_repository_counts() {
    let project = Project::new(Core::Tofu);
    let unit = "live/café one";
    project
        .write(format!("{unit}/main.tf"), "")
        .write(FILE, "cache-plan = ['top']");
    let chdir = format!("-chdir={unit}");
    let found = || {
        project.relayed(&[&chdir, "validate"]).success();
        project.profile().records("run")[0]["settings"]["cache_plan"].clone()
    };
    assert_eq!(found(), json!([]), "outside a repository");
    project.write(".git/HEAD", "");
    assert_eq!(found(), json!(["top"]));
    project.write(format!("live/{FILE}"), "cache-plan = ['near']");
    assert_eq!(found(), json!(["near"]));
    project.write(format!("{unit}/.git"), "gitdir: elsewhere");
    assert_eq!(found(), json!([]), "in a repository of its own");
}

#[test]
fn terragrunts_copy_has_its_units_settings_and_not_its_modules() {
    let mut project = Project::new(Core::Terraform);
    let source = "terraform {\n source = \"../module\"\n include_in_copy = [\".tfrelay.toml\"]\n}";
    project
        .write(".git/HEAD", "")
        .write(FILE, "limit = ['sdk=7']")
        .write("unit/terragrunt.hcl", source);
    project
        .write("module/main.tf", MAIN)
        .write(format!("module/{FILE}"), "limit = ['sdk=1']");
    let link = project.root().join("terraform");
    std::os::unix::fs::symlink(tfrelay_binary(), &link).unwrap();
    project
        .env("TFRELAY_PROFILE", project.profile_path())
        .env("TG_TF_PATH", link);
    run(project
        .command(tool("terragrunt", "terragrunt"), "plan")
        .current_dir(project.path("unit")))
    .success();
    let profile = project.profile();
    let header = profile.records("run")[0];
    assert!(
        header["directory"]
            .as_str()
            .unwrap()
            .contains(".terragrunt-cache")
    );
    assert_eq!(header["settings"]["limits"], json!(["sdk=7"]));
}

#[test]
fn a_mistake_stops_the_run_with_its_line_and_the_cure() {
    let project = Project::with(Core::Terraform, MAIN);
    for (line, cure) in [
        ("read_ahead = true", "did you mean `read-ahead`?"),
        ("limits = []", "did you mean `limit`?"),
        (
            "remote-cache = 'redis://:SECRET@host'",
            "A pull request can edit this file",
        ),
        ("[tfrelay]", "outside any [table]"),
        ("fast = 'yes'", "true or false, without quotes"),
        ("limit = { aws = 4 }", "a list of quoted texts"),
        ("limit = ['aws=0']", "1 or more"),
        ("cache-plan = true", "a list of quoted texts"),
        ("split-sets = ['[a']", "bad glob"),
        ("bypass = SECRET", "write a line such as"),
    ] {
        project.write(FILE, format!("# Ours.\r\n\r\n{line}\r\n"));
        let outcome = project.relayed("plan");
        outcome.failure().says(".tfrelay.toml:3:").says(cure);
        assert!(
            outcome.stdout.is_empty() && !outcome.stderr.contains("SECRET"),
            "{outcome}"
        );
    }
    project
        .tfrelay("doctor")
        .failure()
        .says("PROBLEM")
        .says(".tfrelay.toml:3:");
    project.relayed("version").success();
    project.relayed_with("--disable", "validate").success();
    project
        .write(FILE, b"\xff\xfef\0")
        .relayed("plan")
        .failure()
        .says("UTF-8");
    fs::remove_file(project.path(FILE)).unwrap();
    std::os::unix::fs::symlink("/dev/zero", project.path(FILE)).unwrap();
    project.relayed("plan").failure().says("regular file");
}
