//! `tfrelay setup`, with real shells.

use tfrelay_tests::{Core, Project, Terminal, run, tfrelay_binary, tool};

const THING: &str = r#"resource "sdk_thing" "a" { name = "a" }"#;

#[test]
fn a_plain_command_is_relayed_until_the_files_are_restored_exactly() {
    let fish = tool("fish", "fish");
    for (shell, file, before) in [
        ("bash".as_ref(), ".bashrc", Some(&b"# caf\xe9\r\ntrue"[..])),
        ("bash".as_ref(), ".bashrc", Some(b"")),
        (fish.as_path(), ".config/fish/config.fish", None),
    ] {
        let mut project = Project::with(Core::Terraform, THING);
        let (file, links) = (
            project.root().join("home").join(file),
            project.root().join("home/.tfrelay"),
        );
        before.inspect(|text| std::fs::write(&file, text).unwrap());
        project
            .env("SHELL", shell)
            .tfrelay("doctor")
            .says("`terraform` runs without tfrelay");
        project
            .tfrelay("setup")
            .failure()
            .says("This will:")
            .says("nothing was changed");
        assert!(!links.exists());
        project.tfrelay("setup --yes").success();
        project.tfrelay("setup").success().says("nothing to change");

        let commands = format!(
            "source '{}'; terraform plan; '{1}' doctor; '{1}' report",
            file.display(),
            tfrelay_binary().display()
        );
        run(project.command(shell, "-c").arg(commands))
            .success()
            .says("`terraform` goes through tfrelay")
            .says("PlanResourceChange");

        project.tfrelay("setup --undo --yes").success();
        assert_eq!(std::fs::read(&file).ok().as_deref(), before);
        assert!(!links.exists());
    }
}

#[test]
fn it_asks_first_and_goes_before_a_version_managers_shim() {
    let mut project = Project::with(Core::Terraform, THING);
    let core = project.root().join("bin/terraform").canonicalize().unwrap();
    project.script(
        "../shims/terraform",
        &format!("exec '{}' \"$@\"", core.display()),
    );
    let earlier = format!("export PATH={}/shims:$PATH\n", project.root().display());
    project
        .env("SHELL", "/bin/zsh")
        .write("../home/.zshrc", &earlier);
    let mut terminal = Terminal::spawn(project.command(tfrelay_binary(), "setup"));
    terminal.expect("Go on? [y/N] ");
    terminal.send("y\n");
    terminal.wait().success();
    run(project
        .command("sh", "-c")
        .arg(". ~/.zshrc; terraform plan"))
    .success();
    project
        .tfrelay("report")
        .success()
        .says("PlanResourceChange");

    let edited = project.read("../home/.zshrc") + "later\n";
    project
        .write("../home/.zshrc", edited)
        .tfrelay("setup --undo --yes")
        .success();
    assert_eq!(project.read("../home/.zshrc"), earlier + "later\n");
}
