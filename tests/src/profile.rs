//! A run's profile, read as plain JSON as any outside tool would.

use std::path::Path;

use serde_json::Value;

#[derive(Clone, Debug, Default)]
pub struct Profile(pub Vec<Value>);

impl Profile {
    pub fn read(path: &Path) -> Self {
        Self(crate::journal::json_lines(path))
    }

    /// The records of one kind, such as `call`, `schema`, `note` or `process_start`.
    pub fn records(&self, kind: &str) -> Vec<&Value> {
        self.0
            .iter()
            .filter_map(|record| record.get(kind))
            .collect()
    }

    /// The calls of a method, as named on the wire.
    pub fn calls(&self, method: &str) -> Vec<&Value> {
        let mut calls = self.records("call");
        calls.retain(|call| call["method"] == method);
        calls
    }

    /// The calls with this cache outcome, such as `hit`, `miss` or `live`.
    pub fn outcomes(&self, outcome: &str) -> Vec<&Value> {
        let mut calls = self.records("call");
        calls.retain(|call| call["cache"] == outcome);
        calls
    }

    /// Why core was run without the relay, if it was.
    pub fn direct_reason(&self) -> Option<&str> {
        self.records("direct").first()?["reason"].as_str()
    }

    pub fn was_relayed(&self) -> bool {
        !self.records("call").is_empty()
    }

    /// Whether core got less than the whole schema of some provider.
    pub fn was_trimmed(&self) -> bool {
        let smaller = |schema: &&Value| {
            schema["served_bytes"].as_u64().unwrap() < schema["whole_bytes"].as_u64().unwrap()
        };
        self.records("schema").iter().any(smaller)
    }

    /// Covers the real providers too, which keep no journal.
    #[track_caller]
    pub fn assert_configured_once(&self) {
        let calls = [self.calls("Configure"), self.calls("ConfigureProvider")].concat();
        let mut seen = std::collections::BTreeSet::new();
        for process in calls.iter().filter_map(|call| call["process"].as_u64()) {
            assert!(
                seen.insert(process),
                "process {process} was configured twice"
            );
        }
    }
}
