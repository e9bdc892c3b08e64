//! What the fixture providers saw, in their own words.

use std::path::Path;

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Event {
    /// `start`, `call`, `answer`, `waiting`, `cancelled` or `exit`.
    pub event: String,
    pub provider: String,
    pub pid: u32,
    pub parent: u32,
    /// As protocol 6 names it, for both fixtures.
    pub method: String,
    pub type_name: String,
    /// Equal for equal requests.
    pub request: String,
    pub at_us: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Journal(pub Vec<Event>);

/// The whole lines of a file that may still be growing, or may not exist.
pub(crate) fn json_lines(path: &Path) -> Vec<Value> {
    let bytes = std::fs::read(path).unwrap_or_default();
    bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"))
        .map(|line| serde_json::from_slice(line).unwrap())
        .collect()
}

impl Journal {
    pub fn read(path: &Path) -> Self {
        let event = |line: Value| {
            let text = |key: &str| line[key].as_str().unwrap_or_default().to_owned();
            let number = |key: &str| line[key].as_u64().unwrap().try_into().unwrap();
            Event {
                event: text("event"),
                provider: text("provider"),
                pid: number("pid"),
                parent: number("parent"),
                method: text("method"),
                type_name: text("type"),
                request: text("request"),
                at_us: line["at_us"].as_u64().unwrap(),
            }
        };
        Self(json_lines(path).into_iter().map(event).collect())
    }

    pub fn events(&self, event: &str) -> Vec<&Event> {
        self.0.iter().filter(|entry| entry.event == event).collect()
    }

    pub fn calls(&self, method: &str) -> Vec<&Event> {
        self.0
            .iter()
            .filter(|entry| entry.event == "call" && entry.method == method)
            .collect()
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls(method).len()
    }

    pub fn starts(&self) -> usize {
        self.events("start").len()
    }

    /// The most processes that had started and not yet exited in good order.
    pub fn most_at_once(&self) -> usize {
        let (mut running, mut most) = (0_usize, 0);
        for entry in &self.0 {
            match entry.event.as_str() {
                "start" => running += 1,
                "exit" => running = running.saturating_sub(1),
                _ => {}
            }
            most = most.max(running);
        }
        most
    }

    /// Each read of a resource, sorted, as the requests that configured its process and that made it.
    pub fn reads(&self) -> Vec<(&str, &str)> {
        let configured = self.calls("ConfigureProvider");
        let reads = self.calls("ReadResource").into_iter().map(|read| {
            let configure = configured.iter().find(|call| call.pid == read.pid);
            (&*configure.unwrap().request, &*read.request)
        });
        let mut reads: Vec<_> = reads.collect();
        reads.sort();
        reads
    }

    /// The most calls of these methods that were in flight at once.
    pub fn most_in_flight(&self, methods: &[&str]) -> usize {
        let (mut in_flight, mut most) = (0, 0);
        for entry in self
            .0
            .iter()
            .filter(|entry| methods.contains(&&*entry.method))
        {
            in_flight += usize::from(entry.event == "call");
            in_flight -= usize::from(entry.event == "answer");
            most = most.max(in_flight);
        }
        most
    }

    /// One configuration, one process.
    #[track_caller]
    pub fn assert_configured_once(&self) {
        let mut seen = std::collections::BTreeSet::new();
        for call in self.calls("ConfigureProvider") {
            assert!(
                seen.insert(call.pid),
                "process {} was configured twice",
                call.pid
            );
        }
    }
}
