//! `cargo install`, outside the checkout.

use std::fs;
use std::process::Command;

use tfrelay_tests::{Core, Project, repository, run};

use super::{BuildDirectory, THINGS, build, in_repository};

/// Installs from `source`, removes the sources, and compares a plan with a direct one.
fn installs_and_plans(sources: tempfile::TempDir, source: &[&str]) {
    let project = Project::with(Core::Terraform, THINGS);
    // A package has no profiles, and with other settings the compiled dependencies are no use.
    let manifest = fs::read_to_string(repository().join("Cargo.toml")).unwrap();
    let profiles = project.root().join("profiles.toml");
    fs::write(&profiles, &manifest[manifest.find("[profile.").unwrap()..]).unwrap();
    let intermediates = BuildDirectory::take();
    build(
        Command::new("cargo")
            .current_dir(&sources)
            .args(["install", "--debug", "--locked", "--config"])
            .arg(profiles)
            .args(source)
            .env("CARGO_INSTALL_ROOT", project.root())
            .env("CARGO_INCREMENTAL", "0")
            .env("CARGO_TARGET_DIR", project.root().join("target"))
            .env("CARGO_BUILD_BUILD_DIR", &intermediates.path),
    );
    drop((intermediates, sources));

    let mut plan = project.command(project.root().join("bin/tfrelay"), "terraform plan");
    let relayed = run(plan.env("TFRELAY_PROFILE", project.profile_path()));
    assert_eq!(relayed.success().stdout, project.direct("plan").stdout);
    assert_eq!(project.profile().calls("PlanResourceChange").len(), 2);
}

#[test]
#[ignore = "slow: builds tfrelay again"]
fn from_the_package() {
    let sources = tempfile::tempdir().unwrap();
    let package = "package --workspace --exclude tfrelay-tests --locked --allow-dirty --no-verify --target-dir";
    build(in_repository("cargo", package).arg(sources.path()));

    // No registry has the other packages, so they are patched in.
    let mut patches = String::from("[patch.crates-io]\n");
    let version = concat!("-", env!("CARGO_PKG_VERSION"));
    for entry in fs::read_dir(sources.path().join("package")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        let Some(name) = file.strip_suffix(&format!("{version}.crate")) else {
            continue;
        };
        let mut tar = Command::new("tar");
        build(
            tar.current_dir(&sources)
                .args(["-xzf", &format!("package/{file}")]),
        );
        if name != "tfrelay" {
            patches += &format!("{name} = {{ path = \"{name}{version}\" }}\n");
        }
    }
    fs::create_dir(sources.path().join(".cargo")).unwrap();
    fs::write(sources.path().join(".cargo/config.toml"), patches).unwrap();

    let name = concat!("tfrelay-", env!("CARGO_PKG_VERSION"));
    let main = sources.path().join(name);
    assert!(main.join("LICENSE").is_file());
    // This moves the patched packages in the lock file, and no other.
    build(
        Command::new("cargo")
            .current_dir(main)
            .args(["update", "--workspace", "--offline"]),
    );
    installs_and_plans(sources, &["--path", name]);
}

#[test]
#[ignore = "slow: builds tfrelay again"]
fn from_git() {
    // A repository of the working tree, so that changes are tested before they are committed.
    let sources = tempfile::tempdir().unwrap();
    build(in_repository("git", "init --quiet --bare").arg(sources.path()));
    for step in [
        "add --all",
        "-c user.name=test -c user.email=test@example.com -c commit.gpgsign=false commit -m tree",
    ] {
        let mut git = in_repository("git", step);
        build(
            git.env("GIT_DIR", sources.path())
                .env("GIT_WORK_TREE", repository()),
        );
    }
    let url = format!("file://{}", sources.path().display());
    installs_and_plans(sources, &["--git", &url, "tfrelay"]);
}
