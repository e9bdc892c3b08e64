//! Providers that the user supplies by other means: `dev_overrides` and `TF_REATTACH_PROVIDERS`.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use super::address::{Dialect, Source};
use super::cli_configuration::{self, tokens};
use super::invocation::Invocation;
use super::reasons::DirectReason;

pub fn reattached(invocation: &Invocation) -> Result<Vec<Source>, DirectReason> {
    let Some(text) = invocation.environment.get_os("TF_REATTACH_PROVIDERS") else {
        return Ok(Vec::new());
    };
    let entries: BTreeMap<String, IgnoredAny> = serde_json::from_slice(text.as_encoded_bytes())
        .map_err(|_| DirectReason::ReattachVariable)?;
    let source = |key: &String| Source::parse(key).ok_or(DirectReason::ReattachVariable);
    entries.keys().map(source).collect()
}

/// From every file that either core may read: leaving a provider to core is never wrong.
pub fn in_development(invocation: &Invocation) -> Result<Vec<Source>, DirectReason> {
    let texts = cli_configuration::read(invocation, &Dialect::BOTH)?;
    let keys = texts.iter().flat_map(|text| overridden(text));
    Ok(keys.filter_map(Source::parse).collect())
}

/// The keys of `dev_overrides`.
fn overridden(text: &str) -> Vec<&str> {
    let mut keys = Vec::new();
    let mut depth: Option<usize> = None;
    let mut previous = "";
    for token in tokens(text) {
        match (token, depth) {
            ("dev_overrides", None) => depth = Some(0),
            ("{" | "[", Some(open)) => depth = Some(open + 1),
            ("}" | "]", Some(open)) => depth = (open > 1).then(|| open - 1),
            ("=" | ":", Some(1..)) => keys.push(previous),
            _ => {}
        }
        previous = token;
    }
    keys
}
