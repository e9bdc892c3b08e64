//! The manual's commands work, and its links lead somewhere.

use std::fs::read_to_string;
use std::os::unix::fs::symlink;

use tfrelay_tests::{Core, Project, repository, run, tfrelay_binary};

#[test]
fn the_commands_of_the_guide_and_of_the_tasks_succeed() {
    let mut project = Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    );
    symlink(tfrelay_binary(), project.root().join("bin/tfrelay")).unwrap();
    project
        .env("SHELL", "/bin/bash")
        .direct("apply -auto-approve")
        .success();
    for page in ["guide", "fast", "reports", "cache"] {
        let text = read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        let blocks = text
            .split("```sh\n")
            .skip(1)
            .flat_map(|block| block.split("```").next());
        let commands = Vec::from_iter(
            blocks
                .flat_map(str::lines)
                .filter(|line| line.starts_with("tfrelay ")),
        );
        assert!(commands.len() > 2, "{page}");
        for command in commands {
            run(project
                .command("sh", "-c")
                .arg(format!("echo y | {command}")))
            .success();
        }
    }
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let folders = ["", "docs", "docs/maintainers", "examples", "tests/fixtures"];
    let files = folders
        .iter()
        .flat_map(|folder| repository().join(folder).read_dir().unwrap());
    let mut links = 0;
    for page in files
        .map(|file| file.unwrap().path())
        .filter(|it| it.extension().is_some_and(|it| it == "md"))
    {
        let text = read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .flat_map(|rest| rest.split(')').next())
        {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() {
                page.clone()
            } else {
                page.with_file_name(path)
            };
            let is_named = |line: &str| {
                let heading = line
                    .trim_start_matches(['#', ' '])
                    .to_lowercase()
                    .replace(' ', "-");
                line.starts_with('#')
                    && heading.replace(|it: char| it != '-' && !it.is_alphanumeric(), "") == anchor
            };
            let is_there = target.exists()
                && (anchor.is_empty() || read_to_string(&target).unwrap().lines().any(is_named));
            assert!(is_there, "{}: {link}", page.display());
            links += 1;
        }
    }
    assert!(links > 50, "{links}");
}
