//! `--fast` and `--limit`: the same plan as a direct run's, with every read made live and once.

mod applying;
mod aws;
mod effects;
mod faults;
mod generated;
mod known_effects;
mod lifting;
mod limits;
mod merging;
mod overload;
mod owners;
mod processes;
mod provisioners;
mod reuse;
mod scope;
mod settings;
mod telling;
mod unsent;
mod ways;

use tfrelay_tests::{Comparison, Core, Profile, Project};

const PLAN: &str = "plan -no-color -out=saved";
const APPLY: &str = "apply -no-color -auto-approve";

/// Things of both fixtures, each of which core reads only after the one before it.
fn chain(length: usize) -> String {
    let link = |n: usize| {
        let after = n
            .checked_sub(1)
            .map(|n| format!("sdk_thing.t{n}, framework_thing.t{n}"));
        let after = after.unwrap_or_default();
        ["sdk", "framework"].map(|provider| {
            format!(
                "resource \"{provider}_thing\" \"t{n}\" {{\n name = \"{provider}-{n}-\"\n \
                 value = \"v\"\n depends_on = [{after}]\n}}\n"
            )
        })
    };
    (0..length).flat_map(link).collect()
}

/// Applied. Reads linger, which gives a wrong read ahead the time to show. A test that needs a right
/// one waits for it, with [`Project::overlap`].
fn deployed(core: Core, configuration: &str) -> Project {
    let mut project = Project::with(core, configuration);
    project.direct(APPLY).success();
    project.env("FIXTURE_RULES", "ReadResource:sleep=150ms");
    project
}

/// How many of core's reads were answered from a read ahead.
fn served(profile: &Profile) -> usize {
    let reads = profile.calls("ReadResource").into_iter();
    reads
        .filter(|call| call["shortcut"] == "read_ahead")
        .count()
}

/// What became of each read ahead that was sent, sorted.
fn outcomes(profile: &Profile) -> Vec<&str> {
    let own = profile.records("own_call").into_iter();
    let reads = own.filter(|call| call["method"] == "ReadResource");
    let mut outcomes: Vec<_> = reads.filter_map(|call| call["fate"].as_str()).collect();
    outcomes.sort();
    outcomes
}

/// Compares a run with `--fast` and a direct one, and asserts that each provider configuration got
/// the very same reads. Only a read whose answer was dropped may have come twice.
#[track_caller]
fn compare(project: &Project, arguments: &str) -> Comparison {
    let run = project.compare_with("--fast", arguments);
    let (mut direct, mut relayed) = (run.direct_journal.reads(), run.journal.reads());
    let outcomes = outcomes(&run.profile);
    let dropped = outcomes.iter().filter(|fate| **fate != "used").count();
    assert_eq!(
        relayed.len(),
        direct.len() + dropped,
        "`{arguments}`: {outcomes:?}"
    );
    assert!(
        !outcomes.contains(&"unasked"),
        "`{arguments}`: {outcomes:?}"
    );
    direct.dedup();
    relayed.dedup();
    assert_eq!(direct, relayed, "`{arguments}`");
    run
}
