//! The options in which two runs differ, as a user would write them.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

use super::analysis::Analysis;

#[derive(Serialize)]
pub struct OptionChanges {
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

impl OptionChanges {
    /// None if a profile doesn't name its options.
    pub fn of(run: &Analysis, baseline: &Analysis) -> Option<Self> {
        let (now, then) = (written(run)?, written(baseline)?);
        Some(Self {
            added: now.difference(&then).cloned().collect(),
            removed: then.difference(&now).cloned().collect(),
        })
    }
}

/// A setting has its option's name, but for the few below, so a new one needs no line here.
fn written(run: &Analysis) -> Option<BTreeSet<String>> {
    let mut settings = run.settings.clone()?;
    let mut options = BTreeSet::new();
    let parts = [
        &mut settings.read_ahead,
        &mut settings.split_sets,
        &mut settings.trust_cache,
    ];
    if parts.iter().all(|globs| globs.iter().any(|it| it == "*")) {
        parts.into_iter().for_each(Vec::clear);
        let is_look_up = |it: &String| tfrelay_known_providers::look_ups().any(|name| name == it);
        settings.merge_reads.retain(|it| !is_look_up(it));
        options.insert("--fast".into());
    }
    if run.parallelism != 10 {
        options.insert(format!("-parallelism={}", run.parallelism));
    }
    for (field, value) in serde_json::to_value(settings).ok()?.as_object()? {
        let (name, unit) = match field.as_str() {
            "cache_secret" => ("TFRELAY_CACHE_SECRET".into(), ""),
            "limits" => ("--limit".into(), ""),
            "shared_limits" => ("--shared-limit".into(), ""),
            "reuse_reads_seconds" => ("--reuse-reads".into(), "s"),
            _ => (format!("--{}", field.replace('_', "-")), ""),
        };
        match value {
            Value::Bool(true) => options.extend([name]),
            Value::Number(it) if *value != 0 => options.extend([format!("{name} {it}{unit}")]),
            Value::Array(globs) => {
                let globs = globs.iter().filter_map(Value::as_str);
                options.extend(globs.map(|glob| format!("{name}={glob}")));
            }
            _ => {}
        }
    }
    Some(options)
}
