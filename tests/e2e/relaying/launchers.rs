//! Scripts and other programs in core's place.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use tfrelay_tests::{
    Core, HttpBackend, Outcome, Project, normalize_output, run, tfrelay_binary, tool,
};

use super::{APPLY, PLAN};

const THING: &str = "resource \"sdk_thing\" \"a\" { name = \"a\" }\n";
const UNKNOWN: &str = "launcher that tfrelay doesn't know";

/// Makes a script of `bin/terraform` or `bin/tofu`. `$REAL` is core.
fn replace_core(project: &mut Project, body: &str) {
    let name = format!("../bin/{}", project.core.name());
    fs::remove_file(project.path(&name)).unwrap();
    project.env("REAL", project.core.path()).script(name, body);
}

/// Without the line breaks of a diagnostic or of `doctor`.
fn unwrapped(outcome: &Outcome) -> String {
    let words = outcome.stdout.split_whitespace();
    Vec::from_iter(words.chain(outcome.stderr.split_whitespace())).join(" ")
}

#[test]
fn a_program_that_only_looks_like_core_or_a_launcher_runs_direct() {
    let mut project = Project::with(Core::Terraform, THING);
    let script = "# asdf-plugin: terraform 1.15.5\n# exec asdf exec terraform \"$@\"\nexec setpriv --nnp \"$REAL\" \"$@\"";
    replace_core(&mut project, script);
    let planned = project.compare_unrelayed("", PLAN);
    planned.relayed.success();
    assert!(planned.profile.direct_reason().unwrap().contains(UNKNOWN));
    let doctor = unwrapped(project.tfrelay("doctor").success());
    assert!(doctor.contains("plan, apply would run direct") && doctor.contains(UNKNOWN));

    // Compiled ones, in C and in Go, that have core's name.
    let core = project.root().join("bin/terraform");
    for program in [
        "/bin/echo".into(),
        tool("fixtures", "terraform-provider-sdk"),
    ] {
        fs::remove_file(&core).unwrap();
        fs::copy(program, &core).unwrap();
        let profile = project.compare_unrelayed("", PLAN).profile;
        assert!(profile.direct_reason().unwrap().contains(UNKNOWN));
    }
}

#[test]
#[ignore = "ci: needs bubblewrap, and the right to make namespaces"]
fn providers_stay_in_a_scripts_sandbox() {
    let mut project = Project::with(Core::Terraform, THING);
    let staging = project.root().join("remote");
    project
        .env("BWRAP", tool("bubblewrap", "bwrap"))
        .env("STAGING", &staging);
    for (mounts, succeeds) in [
        (r#"--ro-bind "$STAGING" "$FIXTURE_STORE""#, false),
        (
            r#"--bind "$STAGING" "$FIXTURE_STORE" --tmpfs "$TMPDIR" --unshare-net"#,
            true,
        ),
    ] {
        let script = format!(r#"exec "$BWRAP" --dev-bind / / {mounts} "$REAL" "$@""#);
        replace_core(&mut project, &script);
        let applied = project.compare_unrelayed("", APPLY);
        assert_eq!(applied.relayed.code == 0, succeeds);
        assert_eq!(staging.join("a").exists(), succeeds);
        assert!(!project.thing("a").exists());
    }
}

/// Each is a sandbox that a known launcher hides, with what tfrelay must notice of it.
fn assert_refused(sandboxes: &[(&str, &str)]) {
    let project = Project::with(Core::Terraform, THING);
    for (sandbox, difference) in sandboxes {
        project.launcher("hiding", &format!(r#"{sandbox} terraform "$@""#));
        run(&mut project.command("./hiding", "validate")).success();
        project.clear_journal();
        let refused = project.tfrelay(&format!("run -- ./hiding {APPLY}"));
        let text = unwrapped(refused.failure());
        assert!(
            text.contains(difference) && text.contains("inside the sandbox"),
            "{text}"
        );
        assert_eq!(project.journal().events("call").len(), 0, "{sandbox}");
    }
    project.assert_nothing_left();
}

#[test]
fn a_core_that_turns_out_to_be_restricted_gets_no_provider() {
    assert_refused(&[
        ("exec setpriv --nnp", "no_new_privs"),
        ("ulimit -t 9999;", "resource limits"),
    ]);
}

#[test]
#[ignore = "ci: needs root"]
fn a_core_that_turns_out_to_be_in_a_sandbox_gets_no_provider() {
    assert_refused(&[
        ("exec unshare -n", "its network,"),
        ("exec unshare -m", "its mounts,"),
        ("exec setpriv --groups 1", "its groups,"),
        ("exec setpriv --bounding-set -net_raw", "its capabilities,"),
    ]);
}

#[test]
fn the_shims_of_asdf_and_tfenv_are_relayed() {
    let mut project = Project::with(Core::Terraform, THING);
    project.script("../bin/asdf", r#"shift 2; exec "$REAL" "$@""#);
    let shim = "# asdf-plugin: terraform 1.15.5\nexec asdf exec \"terraform\" \"$@\"";
    replace_core(&mut project, shim);
    assert!(project.compare(PLAN).profile.was_trimmed());

    let shim = "run() { exec \"$REAL\" \"$@\"; }\nalias tfenv-exec=run\ntfenv-exec \"$@\";";
    replace_core(&mut project, shim);
    project.write("../libexec/tfenv-exec", "");
    project.compare(PLAN).relayed.success();
}

#[test]
#[ignore = "ci: needs mise"]
fn mises_shim_is_relayed_and_doctors_advice_works_under_mise_exec() {
    let mut project = Project::with(Core::Terraform, THING);
    let (mise, root) = (tool("mise", "mise"), project.root().to_owned());
    let installed = root.join("mise/installs/terraform/1.15.5");
    fs::create_dir_all(&installed).unwrap();
    symlink(project.core.path(), installed.join("terraform")).unwrap();
    symlink(tfrelay_binary(), root.join("bin/tfrelay")).unwrap();
    fs::remove_file(root.join("bin/terraform")).unwrap();
    symlink(&mise, root.join("bin/terraform")).unwrap();
    project.env("TFRELAY_PROFILE", project.profile_path());
    project
        .env("MISE_DATA_DIR", root.join("mise"))
        .env("MISE_OFFLINE", "1")
        .write(".tool-versions", "terraform 1.15.5\n");
    project.compare(PLAN).relayed.success();

    let under_mise = |command| run(&mut project.command(&mise, &format!("exec -- {command}")));
    let advice = unwrapped(&under_mise("tfrelay doctor"));
    assert!(
        advice.contains("run `tfrelay terraform`") && !advice.contains("tfrelay setup"),
        "{advice}"
    );
    fs::remove_file(project.profile_path()).unwrap();
    under_mise("tfrelay terraform plan").success();
    assert!(project.profile().was_relayed());
}

/// It does what the wrappers of `setup-terraform` and `setup-opentofu` do.
const NODE_WRAPPER: &str = r#"#!/usr/bin/env node
const core = [process.env.UPPER_CLI_PATH, `lower-bin`].join("/");
const child = require("child_process").spawn(core, process.argv.slice(2));
child.stdout.on("data", (data) => {
  process.stdout.write(data);
  require("fs").appendFileSync(process.env.GITHUB_OUTPUT, data);
});
child.stderr.pipe(process.stderr);
child.on("close", (code) => { process.exitCode = code === 2 ? 0 : code; });
"#;

#[test]
#[ignore = "ci: needs Node"]
fn the_setup_actions_wrappers_are_relayed_and_never_see_the_state() {
    for core in Core::current() {
        let mut project = Project::new(core);
        let _backend = HttpBackend::start(&project);
        project
            .env("FIXTURE_PADDING", "6000")
            .write("main.tf", THING);
        project.init().direct(APPLY).success();
        let (name, bin) = (core.name(), project.root().join("bin"));
        let (upper, wrapper) = (name.to_uppercase(), bin.join(name));
        fs::rename(&wrapper, bin.join(format!("{name}-bin"))).unwrap();
        fs::write(
            &wrapper,
            NODE_WRAPPER.replace("UPPER", &upper).replace("lower", name),
        )
        .unwrap();
        fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755)).unwrap();
        symlink(tool("typescript", "node"), bin.join("node")).unwrap();
        project.env(&format!("{upper}_CLI_PATH"), bin);
        project.env("GITHUB_OUTPUT", project.root().join("outputs"));

        project.compare(PLAN).relayed.success().says("No changes");
        project
            .plan_with_pull(project.relayed_command("", PLAN))
            .success();
        assert!(!project.read("../outputs").contains("lineage"));
    }
}

/// `first/terraform` is the script, and core comes after it on `PATH`.
fn searching(search: &str) -> Project {
    let mut project = Project::with(Core::Terraform, THING);
    // A loop ends in a failure, and not in a hang.
    let guard = r#"[ -z "$ENTERED" ] || exit 9; export ENTERED=1"#;
    let script = project.script("../first/terraform", "");
    let root = project.root().display().to_string();
    fs::write(
        script,
        format!("#!/bin/bash\n{guard}\nexec \"$({search})\" \"$@\"\n"),
    )
    .unwrap();
    project.env("PATH", format!("{root}/first:{root}/bin:/usr/bin:/bin"));
    project
}

const SEARCHES: [&str; 2] = [
    "type -ap terraform | sed -n 2p",
    r#"type -ap terraform | grep -vx "$0" | head -1"#,
];

#[test]
fn a_script_that_searches_path_finds_core_after_setup() {
    for search in SEARCHES {
        let mut project = searching(search);
        project.env("SHELL", "/bin/bash");
        let plan = |command: &str| {
            let outcome = run(&mut project.command("bash", &["-c", &format!("{command} {PLAN}")]));
            normalize_output(&outcome.success().stdout)
        };
        let direct = plan("terraform");
        project.tfrelay("setup --yes").success();
        assert_eq!(plan(". ~/.bashrc; terraform"), direct);
        project.tfrelay("report").says("direct");
        let named = format!(". ~/.bashrc; {} terraform", tfrelay_binary().display());
        assert_eq!(plan(&named), direct);
    }
}

#[test]
#[ignore = "ci: needs Terragrunt"]
fn a_script_that_searches_path_finds_core_under_terragrunt() {
    for search in SEARCHES {
        let project = searching(search);
        let terragrunt = project.root().join("bin/terragrunt");
        symlink(tool("terragrunt", "terragrunt"), terragrunt).unwrap();
        project.write("terragrunt.hcl", "");
        let direct = run(&mut project.command("terragrunt", PLAN));
        for outcome in [direct, project.tfrelay(&format!("terragrunt {PLAN}"))] {
            outcome.success().says("1 to add");
        }
    }
}

#[test]
fn a_link_stays_on_path_for_core_for_other_scripts_and_beside_other_programs() {
    let mut project = Project::new(Core::Terraform);
    let root = project.root().to_owned();
    project.script("../mixed/helper", "");
    fs::create_dir(root.join("links")).unwrap();
    for place in ["links", "mixed"] {
        symlink(tfrelay_binary(), root.join(place).join("terraform")).unwrap();
    }
    let rest = format!("{0}/mixed:{0}/bin:/usr/bin:/bin", root.display());
    let path = format!("{}/links:{rest}", root.display());
    project.env("PATH", &path);
    for (name, expected) in [("terraform", &rest), ("deploy", &path)] {
        project.script(name, r#"echo "<$PATH>""#);
        project
            .tfrelay(&format!("run -- ./{name} init"))
            .says(&format!("<{expected}>"));
    }
    let echo = "data \"sdk_echo\" \"e\" { env = \"PATH\" }\noutput \"o\" { value = data.sdk_echo.e.env_value }";
    project
        .write("main.tf", echo)
        .init()
        .relayed(PLAN)
        .says(&path);
}

#[test]
fn doctor_advises_no_setup_when_something_comes_before_the_link() {
    let mut project = Project::with(Core::Terraform, THING);
    let root = project.root().to_owned();
    symlink(tfrelay_binary(), root.join("home/terraform")).unwrap();
    project.env("PATH", format!("{0}/bin:{0}/home", root.display()));
    let advice = unwrapped(&project.tfrelay("doctor"));
    assert!(
        advice.contains("run `tfrelay terraform`") && !advice.contains("tfrelay setup"),
        "{advice}"
    );
}
