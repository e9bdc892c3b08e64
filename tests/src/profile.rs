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
        let smaller =
            |schema: &&Value| schema["served_bytes"].as_u64() < schema["whole_bytes"].as_u64();
        self.records("schema").iter().any(smaller)
    }
}
