//! A run's profile, read as plain JSON as any outside tool would.

use std::path::Path;

use serde_json::{Value, json};

use crate::Project;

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

impl Project {
    /// Rewrites the last profile's times, so that no finding depends on this machine's speed. Each
    /// call follows the one before, after `core_ms` in which core computes. It takes 0.1 ms, unless
    /// `slow` has a time in milliseconds for its method.
    pub fn retime(&self, core_ms: u64, slow: &[(&str, u64)]) {
        let Profile(mut records) = self.profile();
        let timed = [
            "core_start",
            "core_sample",
            "package_check",
            "process_start",
            "process_end",
            "end",
        ];
        records.retain(|record| timed.iter().all(|kind| record.get(kind).is_none()));
        let calls = records.iter_mut().filter_map(|it| it.get_mut("call"));
        let mut calls = Vec::from_iter(calls);
        calls.sort_by_key(|call| call["start_us"].as_u64());
        let (mut now, mut cpu) = (0, 0);
        let mut times = vec![json!({"core_start": {"at_us": 0}})];
        for call in calls {
            let slow = slow.iter().find(|(method, _)| call["method"] == *method);
            let duration = slow.map_or(100, |(_, ms)| ms * 1000);
            (now, cpu) = (now + core_ms * 1000, cpu + core_ms * 1000);
            (call["start_us"], call["duration_us"]) = (now.into(), duration.into());
            call["waited_us"] = 0.into();
            for at_us in [now, now + duration] {
                times.push(json!({"core_sample": {"at_us": at_us, "cpu_us": cpu}}));
            }
            now += duration;
        }
        times.push(json!({"end": {"at_us": now, "exit_code": 0}}));
        let lines = records.iter().chain(&times).map(|it| format!("{it}\n"));
        std::fs::write(self.profile_path(), String::from_iter(lines)).unwrap();
    }
}
