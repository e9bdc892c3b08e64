//! Compares two plans in the form of `show -json`. It names what differs, and never a value.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};
use tfrelay_profile::without_keys;

/// The instances that a plan has, with the data sources that it has read.
pub fn addresses(plan: &Value) -> Vec<&str> {
    let all = list(&plan["resource_changes"]).iter().chain(stored(plan));
    all.filter_map(|it| it["address"].as_str()).collect()
}

/// Apart from what moving conditions to the `checkers` must change.
pub fn differences(before: &Value, after: &Value, checkers: &[(String, String)]) -> Vec<String> {
    let [before, after] = [before, after].map(|plan| facts(plan, checkers));
    let subjects: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let differing = subjects.into_iter().filter_map(|subject| {
        Some(match (before.get(subject), after.get(subject)) {
            (Some(before), Some(after)) if before == after => return None,
            (Some(before), Some(after)) => format!("{subject}{}", fields(before, after)),
            (Some(_), None) => format!("{subject}, which is gone"),
            _ => format!("{subject}, which is new"),
        })
    });
    differing.collect()
}

/// Deeper keys may be those of a sensitive map.
fn fields(before: &Value, after: &Value) -> String {
    let keys = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(Map::keys);
    let keys: BTreeSet<_> = keys
        .filter(|key| before[key] != after[key])
        .cloned()
        .collect();
    match keys.is_empty() {
        true => String::new(),
        false => format!(", in {}", Vec::from_iter(keys).join(", ")),
    }
}

fn facts(plan: &Value, checkers: &[(String, String)]) -> BTreeMap<String, Value> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let is_checker = |address: &Value| {
        let block = without_keys(&text(address));
        checkers.iter().any(|(checker, _)| *checker == block)
    };
    let name = |it: &Value, key: &str| match it[key].as_str() {
        Some(deposed) => format!("{} (deposed {deposed})", text(&it["address"])),
        None => text(&it["address"]),
    };
    let mut facts = BTreeMap::new();
    for resource in list(&plan["resource_changes"])
        .iter()
        .filter(|it| !is_checker(&it["address"]))
    {
        let mut change = resource["change"].as_object().cloned().unwrap_or_default();
        change.insert(
            "replace_paths".into(),
            sorted(&resource["change"]["replace_paths"]),
        );
        for key in ["action_reason", "previous_address", "provider_name"] {
            change.insert(key.into(), resource[key].clone());
        }
        // A resource's own attributes are named by its schema, so they are no secret.
        if let Some(Value::Object(attributes)) = change.get("after").cloned() {
            change.remove("after");
            change.extend(
                attributes
                    .into_iter()
                    .map(|(key, it)| (format!("after.{key}"), it)),
            );
        }
        facts.insert(
            format!("the change of {}", name(resource, "deposed")),
            change.into(),
        );
    }
    for resource in stored(plan)
        .into_iter()
        .filter(|it| !is_checker(&it["address"]))
    {
        let mut kept = resource.clone();
        let dependencies = list(&resource["depends_on"])
            .iter()
            .filter(|it| !is_checker(it));
        kept["depends_on"] = sorted(&dependencies.cloned().collect());
        facts.insert(
            format!("the state of {}", name(resource, "deposed_key")),
            kept,
        );
    }
    for (name, change) in plan["output_changes"].as_object().into_iter().flatten() {
        facts.insert(format!("the output {name}"), change.clone());
    }
    for check in list(&plan["checks"]) {
        let address = text(&check["address"]["to_display"]);
        if !checkers
            .iter()
            .any(|(checker, checked)| [checker, checked].contains(&&address))
        {
            let result =
                json!({ "status": check["status"], "instances": sorted(&check["instances"]) });
            facts.insert(format!("the checks of {address}"), result);
        }
    }
    for key in ["deferred_changes", "action_invocations"] {
        facts.insert(format!("the plan's {key}"), sorted(&plan[key]));
    }
    facts
}

/// The instances of the state that the plan starts from.
fn stored(plan: &Value) -> Vec<&Value> {
    let (mut found, mut modules) = (
        Vec::new(),
        vec![&plan["prior_state"]["values"]["root_module"]],
    );
    while let Some(module) = modules.pop() {
        found.extend(list(&module["resources"]));
        modules.extend(list(&module["child_modules"]));
    }
    found
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// Core writes some lists in the order of a Go map.
fn sorted(value: &Value) -> Value {
    let mut items = list(value).to_vec();
    items.sort_by_cached_key(Value::to_string);
    items.into()
}
