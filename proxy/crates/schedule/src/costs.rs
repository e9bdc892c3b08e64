//! How many requests one call of each kind makes to each service. A kind is a method and a type.

use std::collections::BTreeMap;

use crate::Work;

/// An estimate from a damaged cache can't be larger.
const MOST_REQUESTS: f64 = 100.0;

/// What a run leaves for the next: by kind, and then by service.
pub type Costs = BTreeMap<String, BTreeMap<String, f64>>;

/// One kind's calls in one account. Services are indices of the scheduler's quotas.
#[derive(Default)]
pub struct Counts {
    pub work: Work,
    /// When the first started.
    pub began: f64,
    pub started: f64,
    pub ended: f64,
    pub requests: BTreeMap<usize, f64>,
    /// For each call, in an earlier run.
    pub earlier: Option<BTreeMap<usize, f64>>,
}

impl Counts {
    /// None until a call has made a request or has ended.
    pub fn per_call(&self) -> Option<impl Iterator<Item = (usize, f64)> + Clone> {
        // This run's own count is too low while many of its calls are unfinished.
        let (requests, calls) = match &self.earlier {
            Some(earlier) if self.ended <= 0.9 * self.started => (earlier, 1.0),
            _ if self.ended == 0.0 && self.requests.is_empty() => return None,
            // An unfinished change has made about half of its requests.
            _ if self.work == Work::Changes => {
                (&self.requests, self.started.midpoint(self.ended).max(1.0))
            }
            _ => (&self.requests, self.started.max(1.0)),
        };
        let each = move |count: f64| (count / calls).clamp(0.0, MOST_REQUESTS);
        Some(requests.iter().map(move |(it, count)| (*it, each(*count))))
    }
}
