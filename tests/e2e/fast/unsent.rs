//! Ctrl-C while changes are held back: an object that no provider has touched stays exactly as it was.

use serde_json::Value;
use tfrelay_tests::{Core, Outcome, Project, Running, Signal};

use super::APPLY;

const PROVIDERS: [&str; 2] = ["sdk", "framework"];
pub const CHANGE: &str = "ApplyResourceChange";

/// Each thing's label, name and value, for both fixtures.
pub fn things(things: &[(&str, &str, &str)]) -> String {
    let of_provider = |provider: &str| {
        let block = |(label, name, value): &(&str, &str, &str)| {
            let first = *label == "replaced";
            format!(
                "resource \"{provider}_thing\" \"{label}\" {{\n name = \"{provider}-{name}\"\n value = \"{value}\"\n \
                 lifecycle {{ create_before_destroy = {first} }}\n}}\n"
            )
        };
        things.iter().map(block).collect::<String>()
    };
    PROVIDERS.map(of_provider).concat()
}

pub fn resources(project: &Project) -> Vec<Value> {
    let mut resources = project.state()["resources"].as_array().unwrap().clone();
    resources.retain(|it| it["instances"] != Value::Array(Vec::new()));
    resources
}

pub fn count(project: &Project, kind: &str, method: &str) -> usize {
    let profile = project.profile();
    profile
        .records(kind)
        .into_iter()
        .filter(|it| it["method"] == method)
        .count()
}

fn apply_saved(project: &Project) -> Running {
    let limits = "--limit sdk=1 --limit framework=1";
    project.clear_journal();
    Running::spawn(&mut project.relayed_command(limits, "apply -no-color -parallelism=20 saved"))
}

/// Once each provider works on one change, and `held` others wait.
fn interrupt(project: &Project, mut running: Running, held: usize) -> Outcome {
    running.until("all changes have been asked for", |_| {
        count(project, "call_start", CHANGE) == held + 2 && project.journal().count(CHANGE) == 2
    });
    running.signal(Signal::INT);
    running.until("the held ones are given up", |_| {
        count(project, "call", CHANGE) == held
    });
    project.write("release", "");
    let outcome = running.wait();
    outcome.failure();
    assert_eq!(project.journal().count(CHANGE), 2);
    outcome
}

/// Holds every other call back until each provider's `blocker` is being deleted.
fn behind_blockers() -> String {
    let rules = |provider| {
        format!(
            "ValidateResourceConfig/{provider}_thing:wait={provider};UpgradeResourceState/{provider}_thing@deleted:wait={provider};\
             {CHANGE}/{provider}_thing:touch={provider};"
        )
    };
    PROVIDERS.map(rules).concat() + CHANGE + ":hold=release"
}

#[test]
fn a_held_update_keeps_its_private_data_and_identity() {
    for core in Core::all() {
        let all = |value| things(&["a", "b", "c"].map(|name| (name, name, value)));
        let mut project = Project::with(core, &all("old"));
        project.direct(APPLY).success();
        let before = resources(&project);
        project
            .write("main.tf", all("new"))
            .direct("plan -out=saved")
            .success();
        project.env(
            "FIXTURE_RULES",
            format!("PlanResourceChange:wait=planned;{CHANGE}:hold=release"),
        );
        let mut running = apply_saved(&project);
        // Core plans each change again, and those calls must be first in the queue.
        running.until("all plans wait", |_| {
            count(&project, "call_start", "PlanResourceChange") == 6
        });
        project.write("planned", "");
        let outcome = interrupt(&project, running, 4);

        let is_untouched = |it: &&Value| {
            let name = it["instances"][0]["attributes"]["name"].as_str().unwrap();
            std::fs::read(project.thing(name)).unwrap() == b"old"
        };
        let after = resources(&project);
        let [before, after] =
            [&before, &after].map(|all| Vec::from_iter(all.iter().filter(is_untouched)));
        assert_eq!((before.len(), &before), (4, &after), "{core:?}");
        outcome.says("The change was not made");
        assert!(
            before
                .iter()
                .any(|it| it["instances"][0]["private"].is_string())
        );
    }
}

#[test]
fn a_held_creation_deletion_or_replacement_leaves_no_trace() {
    for core in Core::all() {
        let kept = [
            ("deleted", "deleted", "v"),
            ("replaced", "first", "v"),
            ("updated", "updated", "old"),
        ];
        let mut project = Project::with(
            core,
            &(things(&kept) + &things(&[("blocker", "blocker", "v")])),
        );
        project.direct(APPLY).success();
        let mut before = resources(&project);
        before.retain(|it| it["name"] != "blocker");
        let wanted = [
            ("created", "created", "v"),
            ("replaced", "second", "v"),
            ("updated", "updated", "new"),
        ];
        project
            .write("main.tf", things(&wanted))
            .direct("plan -out=saved")
            .success();
        project.env("FIXTURE_RULES", behind_blockers());
        // The updates get no further than their plans.
        interrupt(&project, apply_saved(&project), 6);
        assert_eq!(resources(&project), before, "{core:?}");
    }
}

#[test]
#[ignore = "slow: core takes long over a value of 17 MiB"]
fn a_held_change_that_is_too_large_to_look_into_keeps_its_identity() {
    let all = things(&[("deleted", "deleted", "v"), ("blocker", "blocker", "v")]);
    let mut project = Project::with(Core::Terraform, &all);
    project.direct(APPLY).success();
    std::fs::write(project.thing("framework-deleted"), "v".repeat(17 << 20)).unwrap();
    let identity = |project: &Project| {
        resources(project).into_iter().find_map(|it| {
            (it["type"] == "framework_thing" && it["name"] == "deleted")
                .then(|| it["instances"][0]["identity"].clone())
        })
    };
    let before = identity(&project).filter(Value::is_object).unwrap();
    project.direct("plan -destroy -json -out=saved").success();
    project.env("FIXTURE_RULES", behind_blockers());
    interrupt(&project, apply_saved(&project), 2);
    assert_eq!(identity(&project), Some(before));
}

#[test]
fn a_crash_damages_only_the_object_whose_change_was_sent() {
    let all = |value| things(&["a", "b", "c", "d"].map(|name| (name, name, value)));
    let mut project = Project::with(Core::Terraform, &all("old"));
    project.direct(APPLY).success();
    let before = resources(&project);
    project
        .write("main.tf", all("new"))
        .direct("plan -out=saved")
        .success();
    let rules = format!("PlanResourceChange:wait=planned;{CHANGE}:hold=release;{CHANGE}:panic");
    project.env("FIXTURE_RULES", rules);
    let mut running = apply_saved(&project);
    for (method, gate) in [("PlanResourceChange", "planned"), (CHANGE, "release")] {
        running.until("all have been asked for", |_| {
            count(&project, "call_start", method) == 8
        });
        project.write(gate, "");
    }
    running.wait().failure();
    let after = resources(&project);
    let whole = after.iter().filter(|it| before.contains(it)).count();
    assert_eq!((project.journal().count(CHANGE), whole), (2, 6));
}
