//! `.tfrelay.toml`, and what the run and `doctor` say of settings.

use std::fs;

use serde_json::{Value, json};
use tfrelay_tests::{Core, Outcome, Project, run, tfrelay_binary, tool};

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

#[test]
fn users_text_reaches_the_terminal_as_text() {
    let mut project = Project::with(Core::Terraform, MAIN);
    let is_text = |outcome: Outcome| {
        let shown = format!("{}{}", outcome.stdout, outcome.stderr);
        assert_eq!(outcome.code, 1, "{outcome}");
        assert!(!shown.contains('\x1b') && shown.len() < 4000, "{shown:?}");
        assert!(!shown.lines().any(|line| line.trim().starts_with("::")));
    };
    let hostile = "a\x1b[2J\n::error::b";
    let quoted = r#""a\u001b[2J\n::error::b=1""#;
    for text in [
        format!("limit = [{quoted}]"),
        format!("bypass = [{quoted}]"),
        format!("{quoted} = 1"),
        format!("limit = ['{}=1']", "?".repeat(200_000)),
    ] {
        project.write(FILE, text);
        is_text(project.relayed("plan"));
        is_text(project.tfrelay("doctor"));
    }
    project.write(format!("{hostile}/{FILE}"), "fats = true");
    is_text(project.relayed(&[&format!("-chdir={hostile}"), "plan"]));
    fs::remove_file(project.path(FILE)).unwrap();
    for option in ["--cache-exclude", "--summary", "--server"] {
        is_text(project.tfrelay(&[option, hostile, "probe"]));
    }
    is_text(project.tfrelay(&[&format!("--{hostile}"), "probe"]));
    project.env("TFRELAY_LIMIT", format!("{}=1", "?".repeat(100_000)));
    is_text(project.relayed("plan"));
}

#[test]
fn a_cautious_setting_that_matches_nothing_is_named_with_its_near_match() {
    let project = Project::with(Core::Terraform, MAIN);
    let text = "bypass = ['skd']\nno-read-ahead = ['sdk_thin', 'sdk_*']\ncache-exclude = ['elsewhere']\n\
                no-split-sets = ['hashicorp/skd']\nlimit = ['sdk=1', 'skd_*=1']";
    project.write(FILE, text);
    let warnings = [
        "--bypass skd matches no provider of this run; did you mean sdk?",
        "--limit skd_*=1 matches no provider or type of this run; did you mean sdk_thing?",
        "--cache-exclude elsewhere matches no provider or type of this run",
        "--no-read-ahead=sdk_thin matches no provider or type of this run; did you mean sdk_thing?",
        "--no-split-sets=hashicorp/skd matches no provider or type of this run; did you mean hashicorp/sdk?",
    ];
    let lines = warnings.map(|warning| format!("tfrelay: {warning}\n"));
    assert_eq!(project.relayed("plan").success().stderr, lines.concat());
    let doctor = project.tfrelay("doctor");
    assert!(doctor.success().stdout.starts_with("5 warnings"));
    for warning in warnings {
        doctor.says(warning);
    }

    project.write(FILE, "bypass = ['SDK']\nno-read-ahead = ['sdk_thing']");
    assert_eq!(project.relayed("plan").success().stderr, "");
}

#[test]
fn json_and_summary_never_leave_stderr_to_core() {
    let mut project = Project::with(Core::Terraform, MAIN);
    project.write(FILE, "limit = ['aws_route53_*=5/s']");
    // Without the secret, it is never contacted.
    project.env("TFRELAY_REMOTE_CACHE", "redis://127.0.0.1:1");
    project
        .relayed("plan -out saved")
        .says("matches no provider")
        .says("needs TFRELAY_CACHE_SECRET");
    for (options, command) in [
        ("--summary never", "plan"),
        ("--summary always", "show -json saved"),
        ("", "validate -json"),
        ("", "output -json"),
        ("", "version -json"),
    ] {
        let outcome = project.relayed_with(options, command);
        assert_eq!(outcome.success().stderr, "", "{command}");
    }
    project.write(FILE, "limits = []");
    project.relayed("show -json saved").failure().says(FILE);
}

#[test]
fn doctor_counts_only_what_would_be_read_ahead() {
    let main = format!("{MAIN}\nresource \"framework_thing\" \"b\" {{ name = \"b\" }}");
    let project = Project::with(Core::Terraform, &main);
    project.direct("apply -auto-approve").success();
    project.write(FILE, "no-read-ahead = ['sdk']");
    let one = "1 of the state's 2 objects can be read ahead with --fast";
    project
        .tfrelay("doctor")
        .says(&format!("{one}; named by --no-read-ahead: 1"));
    project
        .tfrelay("doctor --no-read-ahead")
        .says("is not read ahead, as you asked");

    let main = main.replace(
        "\"sdk_thing\" \"a\" {",
        "\"vault_token\" \"a\" {\nprovider = sdk\n",
    );
    let state = project.read("terraform.tfstate");
    project
        .write(FILE, "")
        .write("main.tf", main.replace(" }", "\n}").replace("{ ", "{\n"))
        .write(
            "terraform.tfstate",
            state.replace("sdk_thing", "vault_token"),
        )
        .tfrelay("doctor")
        .says(&format!("{one}; reading it has an effect: 1"));
}

#[test]
fn doctor_is_not_healthy_without_a_configuration_providers_or_room() {
    let project = Project::new(Core::Terraform);
    let doctor = || project.tfrelay("doctor");
    doctor().failure().says("holds no configuration");
    project.write("main.tf", MAIN);
    doctor().failure().says("Run `init` here");
    project.init();
    doctor().success().says("Healthy");
    // As on a full disk, a file can be made but not filled.
    let script = r#"ulimit -f 64; exec "$0" doctor"#;
    run(project.command("sh", &["-c", script]).arg(tfrelay_binary()))
        .failure()
        .says("can't be written");
}
