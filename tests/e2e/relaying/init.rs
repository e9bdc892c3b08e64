//! The quick `init`, against a direct one in a copy of the same directory.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tfrelay_tests::{Core, HttpBackend, Outcome, Project, Running, run, tools};
use walkdir::WalkDir;

use super::{APPLY, PLAN, THINGS};

const INIT: &str = "init -no-color -input=false";
const LOCK_FILE: &str = ".terraform.lock.hcl";
const SDK: &str = r#"resource "sdk_thing" "b" { name = "b" }"#;

fn requiring(constraint: &str) -> String {
    format!(
        "terraform {{\n required_providers {{\n sdk = {{ version = \"{constraint}\" }}\n }}\n}}\n"
    )
}

/// As after `git clone`: a lock file, and nothing installed.
fn checkout(core: Core, configuration: &str) -> Project {
    let project = Project::with(core, configuration);
    fs::remove_dir_all(project.path(".terraform")).unwrap();
    project
}

fn use_plugin_cache(project: &mut Project) -> PathBuf {
    let cache = project.path("plügin cache");
    fs::create_dir(&cache).unwrap();
    project.env("TF_PLUGIN_CACHE_DIR", &cache);
    cache
}

/// The lock file, and where each package of the data directory and the plugin cache really is.
fn installed(project: &Project) -> (Option<String>, BTreeMap<PathBuf, PathBuf>) {
    let entries = WalkDir::new(project.path("")).into_iter().flatten();
    let paths = entries.map(|it| it.into_path());
    let packages = paths.filter(|it| it.ends_with("linux_amd64"));
    let resolved = packages.map(|it| (it.clone(), it.canonicalize().unwrap()));
    let lock_file = fs::read_to_string(project.path(LOCK_FILE)).ok();
    (lock_file, resolved.collect())
}

/// Returns the quick run, and how many providers it took over.
#[track_caller]
fn compare(project: &Project, arguments: &str) -> (Outcome, u64) {
    let (work, copy) = (project.root().join("work"), project.root().join("copy"));
    run(project.command("cp", "-a").args([&work, &copy])).success();
    let (direct, expected) = (project.direct(arguments), installed(project));
    fs::remove_dir_all(&work).unwrap();
    fs::rename(&copy, &work).unwrap();

    let quick = project.relayed_with("--fast", arguments);
    assert_eq!(quick.code, direct.code, "{direct}\n{quick}");
    assert_eq!(installed(project), expected, "{direct}\n{quick}");
    assert!(quick.stderr.ends_with(&direct.stderr), "{direct}\n{quick}");
    assert_eq!(project.journal().starts(), 0);
    project.assert_nothing_left();
    let taken = project.profile().records("run")[0]["init"]["taken_over"].as_u64();
    (quick, taken.unwrap_or(0))
}

#[test]
fn locked_providers_are_linked_as_core_would_link_them() {
    for core in Core::all() {
        let mut project = checkout(core, THINGS);
        let from = |project: &Project, place: &str| {
            let (quick, taken) = compare(project, INIT);
            assert_eq!(taken, 2, "{place}");
            assert!(!quick.success().stdout.contains("hashicorp/sdk v"));
        };
        from(&project, "the mirror");
        from(&project, "the data directory");
        use_plugin_cache(&mut project);
        for place in ["the mirror, through the cache", "the cache"] {
            fs::remove_dir_all(project.path(".terraform")).unwrap();
            from(&project, place);
        }
        project.direct(PLAN).success();
    }
}

#[test]
#[ignore = "long: many runs of init"]
fn arguments_that_change_what_is_installed_leave_it_to_core() {
    for core in Core::current() {
        let project = checkout(core, &format!("{}{THINGS}", requiring("1.0.0")));
        project.write("main.tf", THINGS);
        let plugins = format!("-plugin-dir={}", tools("fixtures").join("mirror").display());
        for argument in [&plugins, "-from-module=./none", "-upgrade", "-unknown"] {
            assert_eq!(compare(&project, &format!("{INIT} {argument}")).1, 0);
        }
        assert!(!project.read(LOCK_FILE).contains("1.0.0"));
        let usual = "-lockfile=readonly -reconfigure -backend=false -lock-timeout 1s";
        assert_eq!(compare(&project, &format!("{INIT} {usual}")).1, 2);

        project.write(".tfrelay.toml", "no-fast-init = true");
        assert_eq!(compare(&project, INIT).1, 0);
        fs::remove_file(project.path(".tfrelay.toml")).unwrap();
        fs::remove_file(project.path(LOCK_FILE)).unwrap();
        assert_eq!(compare(&project, INIT).1, 0);
    }
}

#[test]
#[ignore = "long: many runs of init"]
fn the_lock_file_ends_as_after_a_direct_run() {
    for core in Core::all() {
        let project = checkout(core, SDK);
        project.write("main.tf", THINGS);
        let (added, taken) = compare(&project, INIT);
        assert!(taken == 1 && added.stderr.is_empty(), "{added}");

        // One provider goes, and the other's constraints are written anew.
        fs::remove_dir_all(project.path(".terraform")).unwrap();
        project.write("main.tf", format!("{}{SDK}", requiring(">= 1")));
        compare(&project, INIT).0.says("running init again");

        fs::remove_dir_all(project.path(".terraform")).unwrap();
        let lock_file = project.read(LOCK_FILE);
        project.write(LOCK_FILE, lock_file.replace("h1:", "h1:A"));
        let (wrong_hash, taken) = compare(&project, INIT);
        assert!(taken == 0 && wrong_hash.failure().stderr.contains("checksum"));

        let (start, _) = lock_file.split_once("  hashes").unwrap();
        project.write(LOCK_FILE, format!("{start}}}\n"));
        assert_eq!(compare(&project, INIT).1, 0);
    }
}

#[test]
fn a_constraint_that_rules_the_locked_version_out_fails_it() {
    for core in Core::current() {
        let project = checkout(core, SDK);
        project.write("old.tf", requiring("< 2"));
        let (quick, taken) = compare(&project, INIT);
        assert!(taken == 0 && !quick.failure().stdout.contains("successfully"));

        project
            .write("old.tf", r#"module "m" { source = "./m" }"#)
            .write("m/main.tf", requiring("< 2"));
        let (quick, taken) = compare(&project, INIT);
        assert_eq!(taken, 1);
        quick.failure().says("running init again");
    }
}

#[test]
fn a_backend_migration_asks_as_it_does_direct() {
    let project = Project::with(Core::Terraform, THINGS);
    project.direct(APPLY).success();
    let _backend = HttpBackend::start(&project);
    project.write("../answer", "yes\n");
    let answer = File::open(project.path("../answer")).unwrap();
    let mut init = project.relayed_command("--fast", "init -no-color");
    let mut running = Running::spawn_with(&mut init, |it| _ = it.stdin(Stdio::from(answer)));
    running.wait().success().says("copy existing state");
    assert_eq!(project.profile().direct_reason(), None);
    project.direct(PLAN).success().says("No changes");
}

#[test]
fn a_shim_that_moves_the_data_directory_gets_a_direct_init() {
    let project = checkout(Core::Terraform, THINGS);
    let (core, shim) = (project.core.path(), project.root().join("bin/terraform"));
    fs::remove_file(&shim).unwrap();
    project.script(shim, r#"exec asdf exec terraform "$@""#);
    for (variables, is_repeated) in [("TF_DATA_DIR=elsewhere", true), ("TF_VAR_a=1", false)] {
        project.script(
            "../bin/asdf",
            &format!("shift 2; {variables} exec {core:?} \"$@\""),
        );
        let (quick, taken) = compare(&project, INIT);
        assert_eq!(taken, 2);
        assert!(quick.success().stderr.contains("shim") || !is_repeated);
    }
}

#[test]
fn settings_from_a_pipe_are_read_once() {
    let project = checkout(Core::Terraform, THINGS);
    let backend = "terraform {\n backend \"local\" {}\n}\n";
    project.write("main.tf", format!("{backend}{}{SDK}", requiring(">= 1")));
    let init = r#""$0" --fast terraform init -reconfigure -backend-config=<(echo 'path = "prod"')"#;
    run(project
        .command("bash", &["-c", init])
        .arg(tfrelay_tests::tfrelay_binary()))
    .success();
    assert!(
        project
            .read(".terraform/terraform.tfstate")
            .contains("\"prod\"")
    );
}

#[test]
fn links_outlive_the_starting_directory_and_a_failed_backend() {
    let mut project = checkout(Core::Terraform, SDK);
    use_plugin_cache(&mut project);
    project.env("TF_PLUGIN_CACHE_DIR", "plügin cache");
    project.write("backend.tf", "terraform {\n backend \"http\" {}\n}\n");
    fs::create_dir(project.path("start")).unwrap();
    let mut init = project.relayed_command("--fast", &format!("-chdir=.. {INIT}"));
    run(init.current_dir(project.path("start"))).failure();
    assert_eq!(project.profile().direct_reason(), None);
    fs::remove_dir(project.path("start")).unwrap();
    project.direct("validate").success();
}

/// A mirror of archives, which core must unpack.
fn packed_mirror(project: &Project) -> PathBuf {
    let (mirror, address) = (project.root().join("packed"), project.core.address("sdk"));
    let name = "terraform-provider-sdk_v2.0.0";
    let source = tools("fixtures").join(format!("mirror/{address}/2.0.0/linux_amd64/{name}"));
    fs::create_dir_all(mirror.join(&address)).unwrap();
    let path = mirror.join(format!(
        "{address}/terraform-provider-sdk_2.0.0_linux_amd64.zip"
    ));
    let mut archive = zip::ZipWriter::new(File::create(path).unwrap());
    let options = zip::write::SimpleFileOptions::default().unix_permissions(0o755);
    let stored = options.compression_method(zip::CompressionMethod::Stored);
    archive.start_file(name, stored).unwrap();
    archive.write_all(&fs::read(source).unwrap()).unwrap();
    archive.finish().unwrap();
    mirror
}

fn use_mirrors(project: &mut Project, settings: &str, mirrors: &[(&Path, &str)]) {
    let block = |(path, rule): &(&Path, &str)| {
        format!("filesystem_mirror {{\n path = {path:?}\n {rule}\n}}\n")
    };
    let blocks = String::from_iter(mirrors.iter().map(block));
    let text = format!("{settings}\nprovider_installation {{\n{blocks}}}\n");
    project.write("../home/.terraformrc", text.replace('\n', "\r\n"));
    project.unset("TF_CLI_CONFIG_FILE");
}

#[test]
#[ignore = "long: many runs of init"]
fn only_the_mirror_that_core_would_choose_is_used() {
    for core in Core::current() {
        let mut project = checkout(core, SDK);
        let (packed, unpacked) = (packed_mirror(&project), tools("fixtures").join("mirror"));
        let mut taken = |settings: &str, rule: &str| {
            use_mirrors(&mut project, settings, &[(&packed, rule), (&unpacked, "")]);
            let taken = compare(&project, INIT).1;
            fs::remove_dir_all(project.path(".terraform")).unwrap();
            taken
        };
        assert_eq!(taken("", ""), 0);
        assert_eq!(taken("", r#"exclude = ["a/b", "hashicorp/*"]"#), 1);
        assert_eq!(taken("", r#"include = ["*/*/framework"]"#), 1);
        let cache = r#"plugin_cache_dir = "${HOME}/../work""#;
        assert_eq!([taken(cache, ""), taken(cache, "")], [0, 1]);
    }
}

#[test]
#[ignore = "long: forty runs of core"]
fn twenty_inits_and_plans_share_a_cold_plugin_cache() {
    let mut project = checkout(Core::Terraform, SDK);
    let (cache, mirror) = (use_plugin_cache(&mut project), packed_mirror(&project));
    use_mirrors(&mut project, "", &[(&mirror, "")]);
    // What a killed `init` leaves: half a package, and a link that leads nowhere.
    let package = format!("{}/2.0.0/linux_amd64", project.core.address("sdk"));
    project.write(
        cache.join(&package).join("terraform-provider-sdk_v2.0.0"),
        "half",
    );
    let start = |unit: usize| {
        for name in ["main.tf", LOCK_FILE] {
            project.write(format!("{unit}/{name}"), project.read(name));
        }
        let link = project.path(format!("{unit}/.terraform/providers/{package}"));
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        symlink("/nowhere", link).unwrap();
        let both = format!(
            "cd {unit} && \"$0\" --fast terraform {INIT} && \"$0\" --fast terraform {PLAN}"
        );
        let mut command = project.command("sh", &["-c", &both]);
        Running::spawn(command.arg(tfrelay_tests::tfrelay_binary()))
    };
    let outcomes = Vec::from_iter((0..20).map(start))
        .into_iter()
        .map(|mut it| it.wait());
    let installs = |it: &Outcome| {
        it.success()
            .says("1 to add")
            .stdout
            .contains("- Installing")
    };
    assert_eq!(outcomes.filter(installs).count(), 1);
}
