//! Removes what differs between two direct runs too: times, and the order of parallel work.

use serde_json::Value;

const PROGRESS: [&str; 13] = [
    ": Refreshing state...",
    ": Reading...",
    ": Creating...",
    ": Modifying...",
    ": Destroying...",
    ": Importing...",
    ": Preparing import...",
    ": Import complete",
    ": Opening...",
    ": Closing...",
    ": Provisioning with",
    " (local-exec): ",
    " complete after ",
];

/// Core's output, with its progress lines sorted and put last.
pub fn normalize_output(text: &str) -> String {
    let (mut ordered, mut progress) = (Vec::new(), Vec::new());
    for line in text.split('\n') {
        if line.starts_with('{')
            && let Ok(value) = serde_json::from_str::<Value>(line)
        {
            let kind = value["type"].as_str().unwrap_or_default();
            if !kind.ends_with("_progress") && value["test_run"]["progress"] != "running" {
                let list = if value.get("@level").is_some() {
                    &mut progress
                } else {
                    &mut ordered
                };
                list.push(without_duration(&normalize_json(value).to_string()));
            }
        } else if PROGRESS.iter().any(|mark| line.contains(mark)) {
            progress.push(without_duration(line));
        } else if !depends_on_speed(line) {
            ordered.push(line.to_owned());
        }
    }
    progress.sort();
    ordered.append(&mut progress);
    ordered.join("\n")
}

fn depends_on_speed(line: &str) -> bool {
    (line.contains(": Still ") && line.contains(" elapsed]"))
        || line.contains(" state lock. This may take a few moments")
}

fn without_duration(line: &str) -> String {
    match line.split_once(" complete after ") {
        Some((before, after)) => {
            let rest = after.trim_start_matches(|c: char| c.is_ascii_digit() || "hms".contains(c));
            format!("{before} complete{rest}")
        }
        None => line.to_owned(),
    }
}

/// A state, a plan from `show -json`, or a line of `-json` output.
pub fn normalize_json(mut value: Value) -> Value {
    if let Some(object) = value.as_object_mut() {
        for key in ["timestamp", "@timestamp", "lineage", "serial"] {
            object.remove(key);
        }
        for key in ["relevant_attributes", "check_results", "checks"] {
            if let Some(Value::Array(items)) = object.get_mut(key) {
                for item in items.iter_mut() {
                    for inner in ["objects", "instances"] {
                        if let Some(Value::Array(members)) = item.get_mut(inner) {
                            members.sort_by_key(Value::to_string);
                        }
                    }
                }
                items.sort_by_key(Value::to_string);
            }
        }
        // OpenTofu 1.9 writes these paths in the order of a map.
        let resources = object.get_mut("resources").and_then(Value::as_array_mut);
        for resource in resources.into_iter().flatten() {
            let instances = resource.get_mut("instances").and_then(Value::as_array_mut);
            for instance in instances.into_iter().flatten() {
                if let Some(Value::Array(paths)) = instance.get_mut("sensitive_attributes") {
                    paths.sort_by_key(Value::to_string);
                }
            }
        }
        if let Some(plan) = object.get_mut("test_plan") {
            *plan = normalize_json(plan.take());
        }
        if let Some(Value::Object(hook)) = object.get_mut("hook") {
            hook.remove("elapsed_seconds");
        }
    }
    value
}

#[cfg(test)]
mod tests {
    use super::normalize_output;

    #[test]
    fn hides_only_times_and_the_order_of_progress() {
        let same = |left, right| normalize_output(left) == normalize_output(right);
        assert!(same(
            "a: Creating...\nb: Creating...",
            "b: Creating...\na: Creating..."
        ));
        assert!(same(
            "a: Read complete after 0s [id=1]",
            "a: Read complete after 1m2s [id=1]"
        ));
        assert!(!same(
            "a: Read complete after 0s [id=1]",
            "a: Read complete after 0s [id=2]"
        ));
        assert!(!same("a: Creating...", "a: Creating...\na: Creating..."));
        assert!(!same("+ a\n+ b", "+ b\n+ a"));
        assert!(!same("done\n", "done"));
    }
}
