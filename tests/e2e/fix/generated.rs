//! Generated configurations plan and apply alike before and after `fix`. Nothing here relies on
//! `--prove`.

use std::ops::Range;

use serde_json::{Value, json};
use tfrelay_tests::{Core, Project};

use super::generator;

/// So many are called from one root module, which saves core's start.
const BATCH: u64 = 20;

/// `FIX_SEEDS=100..200` tries others.
#[test]
#[ignore = "long: eight plans and four applies"]
fn plans_and_recorded_dependencies_stay_the_same() {
    let seeds = std::env::var("FIX_SEEDS").unwrap_or("0..20".into());
    let (start, end) = seeds.split_once("..").expect("FIX_SEEDS is START..END");
    let (start, end): (u64, u64) = (start.parse().unwrap(), end.parse().unwrap());
    for first in (start..end).step_by(BATCH as usize) {
        for core in Core::current() {
            compare(core, first..end.min(first + BATCH));
        }
    }
}

fn compare(core: Core, seeds: Range<u64>) {
    let [plain, fixed] = [(); 2].map(|()| {
        let project = Project::new(core);
        let calls = String::from_iter(seeds.clone().map(|seed| generator::write(&project, seed)));
        project.write("main.tf", format!("variable \"round\" {{}}\n{calls}"));
        project.write(
            "empty.tfstate",
            r#"{"version": 4, "serial": 1, "lineage": "x"}"#,
        );
        project.direct("get").success();
        project
    });
    fixed.direct("fmt -recursive").success();
    let remarks = fixed.tfrelay("fix --all --write").success().stderr.clone();
    let [made, left] = ["Use local.", "Left alone"].map(|it| remarks.matches(it).count());
    println!("{core:?} {seeds:?}: {made} rewritten, {left} left");
    assert!(made > 0 || seeds.end - seeds.start < BATCH, "{remarks}");
    fixed.direct("fmt -recursive -check -diff").success();
    fixed.tfrelay("fix --all --check").success();

    let [before, after] = [&plain, &fixed].map(|project| {
        let first = plan(project, 1)?;
        project.direct("apply saved").success();
        Some([first, applied(project), plan(project, 2)?])
    });
    assert_eq!(before.is_some(), after.is_some(), "{core:?} {seeds:?}");
    let Some((before, after)) = before.zip(after) else {
        println!("{core:?} {seeds:?}: a cycle, before as after");
        let middle = seeds.start.midpoint(seeds.end);
        if middle > seeds.start {
            compare(core, seeds.start..middle);
            compare(core, middle..seeds.end);
        }
        return;
    };
    for (before, after) in before.iter().zip(&after) {
        assert_eq!(before.len(), after.len(), "{core:?} {seeds:?}");
        for (before, after) in before.iter().zip(after) {
            assert_eq!(before, after, "{core:?} {seeds:?}");
        }
    }
}

/// None for a cycle, which core makes of some mixes of `create_before_destroy` and removed keys.
fn plan(project: &Project, round: u8) -> Option<Vec<Value>> {
    let outcome = project.direct(&format!("plan -no-color -out=saved -var=round={round}"));
    if outcome.stderr.contains("Error: Cycle") {
        return None;
    }
    outcome.success();
    let plan = project.direct("show -json saved").success().json();
    let mut facts = plan["resource_changes"]
        .as_array()
        .cloned()
        .unwrap_or_default();
    facts.push(plan["output_changes"].clone());
    for check in plan["checks"].as_array().into_iter().flatten() {
        facts.push(json!([check["address"], check["status"]]));
        facts.extend(check["instances"].as_array().into_iter().flatten().cloned());
    }
    Some(comparable(facts))
}

/// With each instance's values and dependencies.
fn applied(project: &Project) -> Vec<Value> {
    let state = project.state();
    let mut facts = state["resources"].as_array().unwrap().clone();
    facts.push(state["outputs"].clone());
    comparable(facts)
}

/// IDs are random, and core writes some lists in the order of a Go map.
fn comparable(mut facts: Vec<Value>) -> Vec<Value> {
    fn settle(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(settle),
            Value::Object(fields) => {
                fields.retain(|key, value| !(key == "id" && value.is_string()));
                fields.values_mut().for_each(settle);
                if let Some(Value::Array(paths)) = fields.get_mut("sensitive_attributes") {
                    paths.sort_by_key(Value::to_string);
                }
            }
            _ => {}
        }
    }
    facts.iter_mut().for_each(settle);
    facts.sort_by_cached_key(|it| (it["address"].to_string(), it.to_string()));
    facts
}
