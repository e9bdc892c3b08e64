//! Faults in the middle of a run. In each, no apply call is repeated, the state keeps what a
//! direct run's keeps, and nothing is left.

mod backends;
mod changes;
mod limits;
mod providers;
mod signals;
mod surroundings;
mod unseen;

use std::collections::BTreeSet;

use tfrelay_tests::{Core, Project};

const APPLY: &str = "apply -no-color -auto-approve";

/// Created one after the other.
const CHAIN: &str = r#"
resource "sdk_thing" "first" { name = "first" }
resource "sdk_thing" "second" {
  name       = "second"
  depends_on = [sdk_thing.first]
}
resource "sdk_thing" "third" {
  name       = "third"
  depends_on = [sdk_thing.second]
}
"#;

/// The provider does `action` when asked to create the second thing.
fn project(action: &str) -> Project {
    let mut project = Project::with(Core::Terraform, CHAIN);
    project.env(
        "FIXTURE_RULES",
        format!("ApplyResourceChange@second:{action}"),
    );
    project
}

fn is_under_way(project: &Project) -> bool {
    !project.journal().events("waiting").is_empty()
}

/// The process that is applying.
fn provider(project: &Project) -> (u32, u32) {
    let journal = project.journal();
    let waiting = journal.events("waiting")[0];
    (waiting.pid, waiting.parent)
}

#[track_caller]
fn assert_aftermath(project: &Project, in_state: &[&str]) {
    project.assert_nothing_left();
    assert_eq!(project.journal().count("ApplyResourceChange"), 2);
    let state = project.state();
    let resources = state["resources"].as_array().unwrap().iter();
    let kept: BTreeSet<_> = resources
        .filter(|resource| resource["instances"][0].is_object())
        .map(|resource| resource["name"].as_str().unwrap())
        .collect();
    assert_eq!(Vec::from_iter(kept), in_state);
}
