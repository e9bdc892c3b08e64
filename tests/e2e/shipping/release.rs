//! A release's files, and what installs them.

use std::process::Command;

use tfrelay_tests::{Core, Outcome, Project, Server, repository, run, tfrelay_binary, tool};

/// With the binary under test, served on loopback.
fn release(project: &Project) -> Server {
    let files = project.root().join("release");
    let script = |arguments: &[&str]| {
        let mut command = Command::new(repository().join("scripts/release"));
        run(command
            .env("TFRELAY_BIN", tfrelay_binary())
            .env("GZIP", "-1")
            .arg(arguments[0])
            .arg(&files)
            .args(&arguments[1..]))
        .success();
    };
    script(&["archive"]);
    let server = Server::start(|port| {
        let mut command = project.command(
            tool("mockapi", "mockapi"),
            &format!("-listen 127.0.0.1:{port} -files"),
        );
        command.arg(&files);
        command
    });
    script(&["index", &server.url()]);
    server
}

fn script(project: &Project, path: &str) -> Outcome {
    run(&mut project.command(repository().join(path), ""))
}

#[test]
#[ignore = "long: many runs of core"]
fn the_installer_and_the_action_install_only_what_matches_its_checksum() {
    let mut project = Project::with(
        Core::Terraform,
        "variable \"name\" {}\nresource \"sdk_thing\" \"a\" { name = var.name }",
    );
    let (server, root) = (release(&project), project.root().to_owned());
    let install = |project: &Project| run(&mut project.command("sh", "../release/install.sh"));
    install(&project).success().says("Installed tfrelay 0.");
    run(&mut project.command(
        root.join("home/.local/bin/tfrelay"),
        "terraform plan -var name=a",
    ))
    .success()
    .says("1 to add");
    let sums = project.read("../release/SHA256SUMS");
    let (sum, archive) = sums.trim().split_once("  ").unwrap();
    let formula = project.read("../release/tfrelay.rb");
    assert!(
        formula.contains(&format!(
            "url \"{}/{archive}\"\n    sha256 \"{sum}\"",
            server.url()
        )),
        "{formula}"
    );

    project
        .env("RUNNER_TEMP", root.join("runner"))
        .env("GITHUB_PATH", root.join("path"))
        .env("TFRELAY_DOWNLOAD_URL", server.url());
    script(&project, "deploy/ci/action-install.sh").success();
    let path = format!(
        "{}:{}",
        project.read("../path").trim(),
        project.variable("PATH").unwrap().display()
    );
    project
        .env("PATH", path)
        .env("GITHUB_STEP_SUMMARY", root.join("summary"))
        .env("PLAN_TOOL", "terraform");
    project.env("PLAN_ARGUMENTS", "-no-color\r\n-var=name=a $(b)\n");
    script(&project, "deploy/ci/action-plan.sh")
        .success()
        .says("\"a $(b)\"");
    assert!(project.read("../summary").contains("Where the time went"));

    project
        .env("TFRELAY_INSTALL_DIR", root.join("other"))
        .write(format!("../release/{archive}"), "cut");
    install(&project)
        .failure()
        .says("doesn't match its checksum");
    assert!(!root.join("other").exists());
}
