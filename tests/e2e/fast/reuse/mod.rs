//! `--reuse-reads`. Each guard has a test in which a reused read would hide drift.

mod ending;
mod identity;
mod reusing;
mod storage;
mod telling;

use std::path::PathBuf;

use tfrelay_tests::{Core, Project};

use super::APPLY;

const REUSE: &str = "--reuse-reads 15m";
const LOOK: &str = "plan -no-color";
/// As long as a round trip, so that every read counts as asking an API. The file stands for a login.
const RULES: &str = "ReadResource:sleep=30ms;ReadResource:need=../login";

/// Each fixture gets its turn by the core.
fn type_name(core: Core) -> &'static str {
    match core {
        Core::Terraform => "sdk_thing",
        _ => "framework_thing",
    }
}

/// The things `name0` and so on, and one more called `check`.
fn things(core: Core, values: &[impl AsRef<str>]) -> String {
    let thing = |name: &str, value: &str| {
        let type_name = type_name(core);
        format!(
            "resource \"{type_name}\" \"{name}\" {{\n name = \"{name}\"\n value = \"{value}\"\n}}\n"
        )
    };
    let numbered = (0..)
        .zip(values)
        .map(|(n, value)| thing(&format!("name{n}"), value.as_ref()));
    numbered.chain([thing("check", "canary")]).collect()
}

fn only_check(core: Core) -> String {
    format!("{LOOK} -target={}.check", type_name(core))
}

/// Applied. A plan has read `check` alone, so that is the read that later plans make live.
fn deployed(core: Core, configuration: &str) -> Project {
    let mut project = Project::with(core, configuration);
    project.direct(APPLY).success();
    project.env("FIXTURE_RULES", RULES).write("../login", "");
    assert_eq!(
        project
            .relayed_with(REUSE, &only_check(core))
            .success()
            .stderr,
        ""
    );
    project
}

fn drift(project: &Project, name: &str, value: &str) {
    std::fs::write(project.thing(name), value).unwrap();
}

/// Two things beside `check` that a plan has read, of which the first has drifted since.
fn drifted(core: Core) -> Project {
    let project = deployed(core, &things(core, &["canary-0", "canary-1"]));
    project.relayed_with(REUSE, LOOK).success();
    drift(&project, "name0", "drift");
    project
}

/// The reads, and each provider configuration's record of them.
fn stored(project: &Project) -> Vec<PathBuf> {
    let files = project
        .cache_directory()
        .join("entries-v1/reads")
        .read_dir();
    files
        .into_iter()
        .flatten()
        .map(|file| file.unwrap().path())
        .collect()
}

#[track_caller]
fn assert_reuses(project: &Project, options: &str, expected: bool) {
    let run = project.relayed_with(options, LOOK);
    run.success()
        .says(if expected { "No changes" } else { "\"drift\"" });
    assert_eq!(run.stderr.contains("this plan reused"), expected, "{run}");
}
