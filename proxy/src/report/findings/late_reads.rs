//! Guesses that an API throttles, for a provider whose log shows no requests. Its retries then show
//! only as reads that take much longer than others of their type.

use std::collections::BTreeMap;

use crate::address::ProviderAddress;
use crate::profile::Call;
use crate::report::measure::{Measured, covered, work_span, work_us};
use crate::report::units::{SECOND, counted};

/// Fewer may just be objects that are larger than the rest.
const MANY: u64 = 10;

pub struct Throttling {
    provider: ProviderAddress,
    late: u64,
    lost_us: u64,
    /// The reads in flight that would have done the same work in the same time, with no retry.
    served: u64,
}

impl Throttling {
    /// Of the provider that lost the most. Data sources don't count, as their queries differ.
    pub fn of(run: &Measured) -> Option<Self> {
        let mut by_provider: BTreeMap<&str, Vec<&Call>> = BTreeMap::new();
        for call in run.recording.calls.iter().chain(&run.recording.own_calls) {
            if call.method == "ReadResource" && call.process.is_some() && call.status == 0 {
                by_provider.entry(&call.provider).or_default().push(call);
            }
        }
        by_provider.retain(|provider, _| !run.services.iter().any(|it| it.provider == *provider));
        (by_provider.into_iter())
            .filter_map(|(provider, reads)| Self::among(provider, reads))
            .max_by_key(|throttling| throttling.lost_us)
    }

    fn among(provider: &str, mut reads: Vec<&Call>) -> Option<Self> {
        reads.sort_by_key(|call| (&call.type_name, provider_us(call)));
        let (mut late, mut lost_us, mut needed_us, mut total_us) = (0, 0, 0, 0);
        for of_type in reads.chunk_by(|a, b| a.type_name == b.type_name) {
            // Not the very quickest, which may have found its object gone.
            let usual = provider_us(of_type[of_type.len() / 10]);
            for took in of_type.iter().map(|call| provider_us(call)) {
                needed_us += usual;
                total_us += took;
                if took > 2 * usual + SECOND {
                    late += 1;
                    lost_us += took - usual;
                }
            }
        }
        let reading = covered(reads.iter().map(|call| work_span(call)));
        (late >= MANY && lost_us >= total_us / 3).then(|| Self {
            provider: provider.into(),
            late,
            lost_us,
            served: (needed_us / reading).max(1),
        })
    }

    pub fn evidence(&self) -> String {
        format!(
            "The API seems to throttle: {} took far longer than others of their type, as when a \
             provider retries refused requests.",
            counted(self.late, "read"),
        )
    }

    pub fn advice(&self) -> String {
        format!(
            "Have fewer requests refused, with --limit {}={} or less. To gain much time, ask for a \
             higher rate limit or split the root module. A higher -parallelism won't help.",
            self.provider.short_name(),
            self.served,
        )
    }
}

/// Without the wait for a `--limit`.
fn provider_us(call: &Call) -> u64 {
    work_us(call) - call.limited_us
}
