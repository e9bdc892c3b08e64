//! Whether a provider configuration is still the caller that earlier plans read as.
//!
//! Equal files and variables don't prove that: a credential process, an agent or a login can give
//! another identity behind them. Nor does an account, which has many roles. So nothing is reused until
//! a live read has equalled its stored answer.
//!
//! Each stored answer names the plan that read it, and one [`Record`] lists the plans that were shown to
//! be the same caller. So answers of two callers never count together, however their plans overlap.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use prost::Message;
use tfrelay_cache::{ReadKey, StoredReads};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

/// A quicker read may not have left the machine, and would be equal for any caller.
const ROUND_TRIP: Duration = Duration::from_millis(25);
/// The read that is checked changes only for a gain beyond the noise of timing.
const LEAST_GAIN: Duration = Duration::from_millis(500);
const MOST_PLANS: usize = 1000;

/// How surely a read asks the API, and so tells callers apart. The surest is first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Evidence {
    LoggedRequest,
    SlowResource,
    SlowDataSource,
    QuickResource,
    QuickDataSource,
}

impl Evidence {
    pub fn of(is_resource: bool, logged_request: bool, took: Duration) -> Self {
        match (is_resource, took >= ROUND_TRIP) {
            (true, _) if logged_request => Self::LoggedRequest,
            (true, true) => Self::SlowResource,
            (false, true) => Self::SlowDataSource,
            (true, false) => Self::QuickResource,
            (false, false) => Self::QuickDataSource,
        }
    }
}

#[derive(Clone, Message)]
struct StoredAnswer {
    #[prost(fixed64, tag = "1")]
    plan: u64,
    #[prost(uint32, tag = "2")]
    evidence: u32,
    #[prost(bytes = "bytes", tag = "3")]
    message: Bytes,
}

#[derive(Clone, Message)]
struct Record {
    /// The newest first.
    #[prost(fixed64, repeated, tag = "1")]
    plans: Vec<u64>,
    /// The surest of their reads. A less sure one proves nothing.
    #[prost(uint32, tag = "2")]
    evidence: u32,
    /// The request of the read to check. Empty if that isn't a resource's.
    #[prost(bytes = "bytes", tag = "3")]
    check: Bytes,
}

pub struct EarlierRead {
    pub message: Bytes,
    pub age: Duration,
    pub took: Duration,
    evidence: u32,
}

/// A live read whose answer can be stored.
pub struct LiveRead {
    pub request: Bytes,
    pub message: Bytes,
    pub took: Duration,
    pub evidence: Evidence,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Verdict {
    #[default]
    Open,
    Same,
    /// A stored read has failed or found nothing, as it would for a caller who may see only a part.
    Other,
}

/// The lowest is the best read to check.
type Rank = (u32, i128);

#[derive(Default)]
struct Progress {
    verdict: Verdict,
    best: Option<(Rank, Bytes)>,
    /// The check's live answer, until core asks for it.
    checked: Option<(ReadKey, Bytes)>,
}

pub struct Identity {
    pub reads: StoredReads,
    plan: u64,
    record: OnceCell<(ReadKey, Record)>,
    pub checking: OnceCell<()>,
    progress: Mutex<Progress>,
}

impl Identity {
    pub fn new(reads: StoredReads) -> Option<Arc<Self>> {
        Some(Arc::new(Self {
            reads,
            plan: getrandom::u64().ok()?,
            record: OnceCell::new(),
            checking: OnceCell::new(),
            progress: Mutex::default(),
        }))
    }

    /// Comes before all else.
    pub async fn load(self: &Arc<Self>, state_version: &str) -> Option<()> {
        let load = || {
            let (this, version) = (self.clone(), state_version.to_owned());
            spawn_blocking(move || {
                let key = this.reads.key_of_record(&version);
                let record = this
                    .reads
                    .find(key)
                    .and_then(|it| Record::decode(it.content).ok());
                (key, record.unwrap_or_default())
            })
        };
        self.record.get_or_try_init(load).await.ok().map(drop)
    }

    fn record(&self) -> Option<&Record> {
        self.record.get().map(|(_, record)| record)
    }

    /// Reads a file.
    pub fn find(&self, key: ReadKey) -> Option<EarlierRead> {
        let (record, stored) = (self.record()?, self.reads.find(key)?);
        let answer = StoredAnswer::decode(stored.content).ok()?;
        record.plans.contains(&answer.plan).then_some(EarlierRead {
            message: answer.message,
            age: stored.age,
            took: stored.took,
            evidence: answer.evidence,
        })
    }

    /// The request of a ReadResource that could show the caller to be the same.
    pub fn check(&self) -> Option<&Bytes> {
        let is_open = self.progress.lock().verdict == Verdict::Open;
        Some(&self.record()?.check).filter(|check| is_open && !check.is_empty())
    }

    pub fn is_same(&self) -> bool {
        self.progress.lock().verdict == Verdict::Same
    }

    pub fn note_equal(&self, earlier: &EarlierRead) {
        if self
            .record()
            .is_some_and(|it| earlier.evidence <= it.evidence)
        {
            self.decide(Verdict::Same);
        }
    }

    pub fn note_failure(&self) {
        self.decide(Verdict::Other);
    }

    fn decide(&self, verdict: Verdict) {
        let mut progress = self.progress.lock();
        if progress.verdict == Verdict::Open {
            progress.verdict = verdict;
        }
    }

    pub fn note_checked(&self, key: ReadKey, message: Bytes) {
        self.progress.lock().checked = Some((key, message));
    }

    pub fn take_checked(&self, key: ReadKey) -> Option<Bytes> {
        let checked = self.progress.lock().checked.take_if(|it| it.0 == key);
        checked.map(|(_, message)| message)
    }

    pub fn note_reused(&self, request: &Bytes, earlier: &EarlierRead) {
        self.consider(request, earlier.evidence, earlier.took, false);
    }

    /// An object that `has_drifted` may do so all the time, and is a poor one to check.
    pub fn keep(&self, key: ReadKey, read: LiveRead, has_drifted: bool) {
        let evidence = read.evidence as u32;
        self.consider(&read.request, evidence, read.took, has_drifted);
        let answer = StoredAnswer {
            plan: self.plan,
            evidence,
            message: read.message,
        };
        self.reads
            .keep(key, answer.encode_to_vec().into(), read.took);
    }

    fn consider(&self, request: &Bytes, evidence: u32, took: Duration, has_drifted: bool) {
        let was_checked = self.record().is_some_and(|it| it.check == request);
        let rank = match has_drifted {
            true => (evidence, i128::MAX),
            false => rank(evidence, took, was_checked),
        };
        let best = &mut self.progress.lock().best;
        if best.as_ref().is_none_or(|(best, _)| rank < *best) {
            *best = Some((rank, request.clone()));
        }
    }

    /// Leaves the record for the next plan.
    pub fn finish(&self) {
        let progress = self.progress.lock();
        let (Some((key, earlier)), Some(((evidence, _), request))) =
            (self.record.get(), &progress.best)
        else {
            return;
        };
        let mut record = Record {
            plans: vec![self.plan],
            evidence: *evidence,
            check: Bytes::new(),
        };
        if progress.verdict == Verdict::Same {
            record.plans.extend(earlier.plans.iter().take(MOST_PLANS));
            record.evidence = earlier.evidence.min(*evidence);
        }
        let data_sources =
            [Evidence::SlowDataSource, Evidence::QuickDataSource].map(|it| it as u32);
        if record.evidence == *evidence && !data_sources.contains(evidence) {
            record.check = request.clone();
        }
        self.reads
            .keep(*key, record.encode_to_vec().into(), Duration::ZERO);
    }
}

/// The quickest of the surest reads. Where all may have stayed on the machine, the slowest.
fn rank(evidence: u32, took: Duration, was_checked: bool) -> Rank {
    let cost = match evidence >= Evidence::QuickResource as u32 {
        true => -(took.as_micros() as i128),
        false => took.as_micros() as i128,
    };
    (
        evidence,
        cost - i128::from(was_checked) * LEAST_GAIN.as_micros() as i128,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_is_the_quickest_read_that_asks_the_api() {
        // Each read's milliseconds, whether the log showed its request, and whether it was the last check.
        let chosen = |reads: &[(u64, bool, bool)]| {
            let best = reads.iter().min_by_key(|(took, logged, was_checked)| {
                let took = Duration::from_millis(*took);
                rank(Evidence::of(true, *logged, took) as u32, took, *was_checked)
            });
            best.unwrap().0
        };
        let plain = |took| (took, false, false);
        assert_eq!(chosen(&[900, 1, 80, 300].map(plain)), 80);
        assert_eq!(chosen(&[1, 6, 2].map(plain)), 6);
        assert_eq!(
            chosen(&[plain(40), (200, true, false), (300, true, false)]),
            200
        );
        assert_eq!(chosen(&[plain(80), (300, false, true)]), 300);
        assert_eq!(chosen(&[plain(80), (900, false, true)]), 80);
        assert_eq!(chosen(&[plain(80), (1, false, true)]), 80);
    }
}
