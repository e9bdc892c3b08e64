//! How many requests one read of a type makes to each service.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// An estimate that was read from a damaged cache can't be larger.
const MOST_REQUESTS: f64 = 100.0;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Counts {
    reads: f64,
    requests: BTreeMap<String, f64>,
}

/// By type. Where the log names no type, all are under the empty name.
#[derive(Default, Serialize, Deserialize)]
pub struct Costs {
    /// These come first, since a run's own count is low while its reads are unfinished.
    earlier: BTreeMap<String, Counts>,
    #[serde(skip)]
    own: BTreeMap<String, Counts>,
    /// Whether this run's log has shown a request. Without answers to learn from, nothing is paced.
    #[serde(skip)]
    pub sees_requests: bool,
}

impl Costs {
    pub fn note(&mut self, type_name: String, service: &str, is_first_of_read: bool) {
        let counts = self.own.entry(type_name).or_default();
        counts.reads += f64::from(u8::from(is_first_of_read));
        *counts.requests.entry(service.into()).or_default() += 1.0;
    }

    pub fn expects_requests(&self) -> bool {
        self.sees_requests || !self.earlier.is_empty()
    }

    pub fn of(&self, type_name: &str) -> Option<Vec<(String, f64)>> {
        let find = |name| self.earlier.get(name).or(self.own.get(name));
        let counts = find(type_name).or(find(""));
        let Counts { reads, requests } = counts.filter(|_| self.sees_requests)?;
        let per_read = |(service, count): (&String, &f64)| {
            (service.clone(), (count / reads.max(1.0)).min(MOST_REQUESTS))
        };
        Some(requests.iter().map(per_read).collect())
    }

    /// What the next run should start from, if this one has learned anything.
    pub fn for_next_run(&self) -> Option<Self> {
        let mut next = Self::default();
        next.earlier.extend(self.earlier.clone());
        next.earlier.extend(self.own.clone());
        (!self.own.is_empty()).then_some(next)
    }
}
