//! The diff, and what `--write` does to files as users save them.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use tfrelay_tests::{Core, Project, run};

use super::{CURED, PAIR};

fn git(project: &Project, directory: &str, arguments: &str) {
    run(project
        .command("git", arguments)
        .current_dir(project.path(directory)))
    .success();
}

#[test]
fn git_applies_the_diff_and_gets_what_write_writes() {
    let saved = format!(
        "\u{feff}# a\rb\r\n{}",
        PAIR.trim_end().replace('\n', "\r\n")
    );
    let root = format!("{PAIR}module \"m\" {{ source = \"../mó dule\" }}\n");
    let files = [
        ("live/main.tf", &root),
        ("mó dule/a b.tf", &saved),
        ("mó dule/c.tf", &String::new()),
    ];
    let [patched, written] = [(); 2].map(|()| {
        let project = Project::new(Core::Terraform);
        for (name, text) in files {
            project.write(name, text);
        }
        project
    });
    git(&patched, "", "init -q");
    let printed = patched.tfrelay("fix --all --check live");
    assert_eq!(printed.code, 3, "{printed}");
    printed
        .says("main.tf:10: instance-fan-out")
        .says("would change 2 files");
    assert_eq!(patched.read("live/main.tf"), root);
    git(
        patched.write("fix.diff", &printed.stdout),
        "",
        "apply fix.diff",
    );

    assert_eq!(
        written.tfrelay("fix --all --write live").success().stdout,
        ""
    );
    for (name, _) in files {
        assert_eq!(patched.read(name), written.read(name));
    }
    let module = written.read("mó dule/a b.tf");
    assert!(module.starts_with("\u{feff}# a\rb\r\n") && module.contains(CURED));
    assert!(!module.replace("\r\n", "").contains('\n'));
    written
        .tfrelay("fix --all --check live")
        .success()
        .says("nothing to fix");
}

#[test]
fn modes_and_links_stay() {
    let project = Project::new(Core::Terraform);
    let real = project.write("pair.txt", PAIR).path("pair.txt");
    fs::set_permissions(&real, Permissions::from_mode(0o640)).unwrap();
    symlink("pair.txt", project.path("main.tf")).unwrap();
    let entries = project.path("").read_dir().unwrap().count();
    project.tfrelay("fix --all --write").success();
    assert!(project.path("main.tf").is_symlink());
    assert!(project.read("pair.txt").contains(CURED));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(project.path("").read_dir().unwrap().count(), entries);

    fs::hard_link(&real, project.write(&real, PAIR).path("twin")).unwrap();
    project
        .tfrelay("fix --all --write")
        .success()
        .says("a hard link");
    assert_eq!(project.read("main.tf"), PAIR);
}

#[test]
fn what_init_downloaded_is_named_and_left() {
    let project = Project::new(Core::Terraform);
    project.write(
        "remote/main.tf",
        format!("{PAIR}module \"inner\" {{ source = \"./inner\" }}\n"),
    );
    project.write("remote/inner/main.tf", PAIR);
    // For an absolute path, `init` makes a link to the directory itself.
    let call = format!("module \"m\" {{ source = {:?} }}\n", project.path("remote"));
    project.write("main.tf", call).init();
    let outcome = project.tfrelay("fix --all --write");
    outcome
        .success()
        .says("inner/main.tf:10:")
        .says("a module that was downloaded");
    outcome.says("nothing to fix");
    assert_eq!(project.read("remote/inner/main.tf"), PAIR);
}

#[test]
fn bad_input_changes_nothing() {
    let project = Project::new(Core::Terraform);
    project
        .tfrelay("fix --all")
        .failure()
        .says("has no .tf or .tofu files");
    project
        .write("main.tf", PAIR)
        .write("other.tf", "\nlocals {\n  a = \n}\n");
    project
        .tfrelay("fix --all --write")
        .failure()
        .says("other.tf:3 doesn't parse");
    project.write("other.tf", "module \"m\" { source = \"./\" }\n");
    project
        .tfrelay("fix --all --write")
        .failure()
        .says("in a circle");
    project.write("other.tf", "");
    for (arguments, message) in [
        ("--prove", "needs a plan"),
        ("--prove -- terraform apply", "needs a plan"),
        ("--prove -- terraform plan -out=x", "can't use -out"),
        ("--prove -- terragrunt plan", "can't run Terragrunt"),
        ("--write --check", "cannot be used with"),
    ] {
        project
            .tfrelay(&format!("fix {arguments}"))
            .failure()
            .says(message);
    }
    assert_eq!(project.read("main.tf"), PAIR);
}
