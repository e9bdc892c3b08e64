//! The line that ends a plan with `--reuse-reads`: what it reused, or why it reused nothing.

use std::collections::BTreeSet;
use std::time::Duration;

use tfrelay_workspace::WholeReason;

use crate::recorder::UserMessages;

const MOST_NAMED: usize = 3;

#[derive(Default)]
pub struct Tally {
    reused: u64,
    oldest: Duration,
    /// The sum of all reads, live or reused.
    pub reading_time: Duration,
    /// Whether a read was stored that no earlier plan had, so that the next plan will do better.
    pub stored_new: bool,
    pub lacked_cache: bool,
    pub state_fault: Option<WholeReason>,
    /// A stored answer was there, but its provider wasn't shown to be the same caller.
    pub doubted_identity: bool,
    /// Those that may have an effect.
    pub data_sources: BTreeSet<String>,
}

impl Tally {
    pub fn note_reused(&mut self, age: Duration, took: Duration) {
        (self.reused, self.oldest) = (self.reused + 1, age.max(self.oldest));
        self.reading_time += took;
    }

    /// A plan that reused reads can hide drift, so no option silences that line.
    pub fn tell(&self, messages: &UserMessages) {
        let count = self.reused;
        if count > 0 {
            let reads = if count == 1 { "read" } else { "reads" };
            let age = match self.oldest.as_secs() {
                seconds @ ..120 => format!("{seconds} s"),
                seconds => format!("{} min", seconds.div_ceil(60)),
            };
            messages.tell(format!("tfrelay: this plan reused {count} {reads}, the oldest from {age} ago; to read live, pass --reuse-reads 0\n"));
        } else if let Some(why) = self.obstacle() {
            messages.warn(&format!("no read was reused, because {why}"));
        }
    }

    /// With what would help. None for a first plan, which only stores.
    fn obstacle(&self) -> Option<String> {
        if let Some(fault) = &self.state_fault {
            let help = match fault {
                WholeReason::PullTimedOut => {
                    "check that `state pull` works, and is quicker than the reads"
                }
                WholeReason::PullFailed | WholeReason::PullPrintedNoState => {
                    "check that `state pull` works"
                }
                _ => "-refresh=false skips the reads of resources instead",
            };
            Some(format!(
                "tfrelay can't tell whether the state has changed: {fault}; {help}"
            ))
        } else if self.doubted_identity {
            Some("no live read showed in time that the provider is still the same caller; later plans can reuse what this one has read".into())
        } else if self.stored_new {
            None
        } else if self.lacked_cache {
            Some("the cache is off for this provider; see --no-cache, --cache-exclude and `tfrelay doctor`".into())
        } else {
            let first = self.data_sources.first()?.escape_debug();
            let named = self.data_sources.iter().take(MOST_NAMED);
            let named = Vec::from_iter(named.map(|name| name.escape_debug().to_string()));
            let more = if self.data_sources.len() > MOST_NAMED {
                " and others"
            } else {
                ""
            };
            Some(format!(
                "reading a data source may have an effect ({}{more}); name those that only look something up, as in --merge-reads {first}",
                named.join(", ")
            ))
        }
    }
}
