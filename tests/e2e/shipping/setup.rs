//! `tfrelay setup`, with real shells.

use std::fs;
use std::os::unix::fs::symlink;

use tfrelay_tests::{Core, Outcome, Project, Terminal, run, tfrelay_binary, tool};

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
        before.inspect(|text| fs::write(&file, text).unwrap());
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
        assert_eq!(fs::read(&file).ok().as_deref(), before);
        assert!(!links.exists());
    }
}

#[test]
fn it_asks_first_and_goes_before_a_version_managers_shim() {
    let mut project = Project::with(Core::Terraform, THING);
    let core = project.root().join("bin/terraform").canonicalize().unwrap();
    project.launcher(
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

fn with_shell(shell: &str) -> Project {
    let mut project = Project::new(Core::Terraform);
    project.env("SHELL", shell);
    project
}

/// Each name in the home directory, with where it links and what it holds.
fn home(project: &Project) -> Vec<String> {
    let entries = walkdir::WalkDir::new(project.path("../home")).sort_by_file_name();
    let describe = |entry: walkdir::DirEntry| {
        let path = entry.path();
        let (target, text) = (path.read_link().ok(), fs::read_to_string(path).ok());
        format!("{path:?} {target:?} {text:?}")
    };
    entries.into_iter().flatten().map(describe).collect()
}

fn limited_to_4096_bytes(project: &Project, arguments: &str) -> Outcome {
    let mut command = project.command("bash", "-c");
    command.arg(format!("ulimit -f 4; exec \"$0\" {arguments}"));
    run(command.arg(tfrelay_binary()))
}

#[test]
fn a_write_that_fails_leaves_the_file_whole() {
    let project = with_shell("bash");
    // The limit falls inside tfrelay's second line.
    let short = "true\n".repeat(803);
    project.write("../home/.bashrc", &short);
    limited_to_4096_bytes(&project, "setup --yes")
        .failure()
        .says(".bashrc");
    assert_eq!(project.read("../home/.bashrc"), short);

    let long = "true\n".repeat(3000);
    project
        .write("../home/.bashrc", &long)
        .tfrelay("setup --yes")
        .success();
    limited_to_4096_bytes(&project, "setup --undo --yes").success();
    assert_eq!(project.read("../home/.bashrc"), long);

    project
        .write("../home/.bashrc", "")
        .tfrelay("setup --yes")
        .success();
    project.write("../home/.bashrc", project.read("../home/.bashrc") + &long);
    let before = home(&project);
    limited_to_4096_bytes(&project, "setup --undo --yes")
        .failure()
        .says(".bashrc, so it is unchanged");
    assert_eq!(home(&project), before);
    project.tfrelay("setup --undo --yes").success();
    assert_eq!(project.read("../home/.bashrc"), long);
}

#[test]
fn a_file_with_two_names_gets_the_lines_once_and_keeps_its_links() {
    for is_hard in [false, true] {
        let project = with_shell("bash");
        project.write("../home/.bashrc", "true");
        let [file, link] = ["../home/.bashrc", "../home/.bash_profile"].map(|it| project.path(it));
        match is_hard {
            true => fs::hard_link(&file, link).unwrap(),
            false => symlink(".bashrc", link).unwrap(),
        }
        let before = home(&project);
        project.tfrelay("setup --yes").success();
        let text = project.read("../home/.bash_profile");
        assert_eq!(text.matches("export PATH").count(), 1);
        // As a merge of two machines' files can leave it.
        fs::write(file, text.clone() + &text["true".len()..]).unwrap();
        project.tfrelay("setup --undo --yes").success();
        assert_eq!(home(&project), before);
    }
}

#[test]
fn undoing_removes_only_what_was_made() {
    for (shell, directory) in [
        ("fish", ""),
        ("fish", ".config"),
        ("fish", ".config/fish"),
        ("bash", ".config"),
        ("zsh", ""),
    ] {
        let project = with_shell(shell);
        fs::create_dir_all(project.path("../home").join(directory)).unwrap();
        let before = home(&project);
        project.tfrelay("setup --yes").success();
        project.tfrelay("setup --undo --yes").success();
        assert_eq!(home(&project), before);
    }
}

#[test]
fn a_line_that_the_user_has_edited_is_left() {
    let project = with_shell("zsh");
    project.tfrelay("setup --yes").success();
    let text = project.read("../home/.zshrc");
    let (mark, export) = text.split_once('\n').unwrap();
    let edited = format!("if [ -d ~/.tfrelay/bin ]; then\n  {export}fi\n");
    project.write("../home/.zshrc", format!("{mark}\n{edited}"));
    project
        .tfrelay("setup --undo --yes")
        .success()
        .says("left to you");
    assert_eq!(project.read("../home/.zshrc"), edited);
}

#[test]
fn an_edit_made_while_it_asks_is_kept() {
    let project = with_shell("zsh");
    project.tfrelay("setup --yes").success();
    let mut terminal = Terminal::spawn(project.command(tfrelay_binary(), "setup --undo"));
    terminal.expect("Go on? [y/N] ");
    project.write("../home/.zshrc", project.read("../home/.zshrc") + "later\n");
    terminal.send("y\n");
    terminal.wait().success();
    assert_eq!(project.read("../home/.zshrc"), "later\n");
}

/// As in Debian's `.profile`, which puts that directory first after it has read `.bashrc`.
const OWN_PROGRAMS: &str = "PATH=\"$HOME/.local/bin:$PATH\"\n";

fn assert_a_login_finds_the_link(project: &Project) {
    let found = run(project.command("bash", "-lc").arg("command -v terraform"));
    found.success().says("/.tfrelay/bin/terraform");
}

#[test]
fn a_login_shell_finds_the_link_whichever_file_it_reads() {
    for file in [".profile", ".bash_login", ".bash_profile", "unread"] {
        let project = with_shell("bash");
        project.script("../home/.local/bin/terraform", "exit 1");
        project.write("../home/.bashrc", "").write(
            format!("../home/{file}"),
            format!(". ~/.bashrc\n{OWN_PROGRAMS}"),
        );
        let before = home(&project);
        project.tfrelay("setup --yes").success();
        assert_a_login_finds_the_link(&project);
        project.tfrelay("setup --undo --yes").success();
        assert_eq!(home(&project), before);
    }
}

#[test]
fn running_it_again_goes_before_what_was_added_since() {
    let project = with_shell("bash");
    project.tfrelay("setup --yes").success();
    project.script("../home/.local/bin/terraform", "exit 1");
    project.write(
        "../home/.profile",
        project.read("../home/.profile") + OWN_PROGRAMS,
    );
    project.tfrelay("setup --yes").success().says(".profile");
    assert_a_login_finds_the_link(&project);
    project.tfrelay("setup --undo --yes").success();
    assert_eq!(project.read("../home/.profile"), OWN_PROGRAMS);
}
