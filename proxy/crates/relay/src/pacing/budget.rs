//! One run's share of one service's [`Quota`]. It reserves one read's requests at a time, so runs take
//! turns, and one that dies holds nothing.

use std::sync::{Arc, Weak};
use std::time::Duration;

use blake3::Hash;
use parking_lot::Mutex;
use tfrelay_cache::Ledger;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::quota::{Grant, Quota, QuotaUsage};

/// Stands for a service in the budget of a limit on all of them together.
pub const ALL_SERVICES: &str = "";

const REPORT_INTERVAL: Duration = Duration::from_millis(40);
/// How soon a run learns that another was refused by a service that it doesn't pace.
const UNPACED_FOR: Duration = Duration::from_millis(200);
/// What reads have reserved and not sent within this time, they never will.
const RESERVED_FOR: Duration = Duration::from_secs(3);

pub struct ServiceBudget {
    ledger: Arc<Ledger>,
    name: Hash,
    pub service: String,
    share: Mutex<RunShare>,
    turn: tokio::sync::Mutex<()>,
    /// Only one read ahead at a time stands in line with core's.
    ahead_turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct RunShare {
    unreported: QuotaUsage,
    /// Granted, and given to no read yet.
    credit: f64,
    /// Given to reads, and not sent yet.
    reserved: f64,
    last_used: Option<Instant>,
    unpaced_until: Option<Instant>,
    learned: Option<f64>,
}

impl ServiceBudget {
    pub fn new(ledger: &Arc<Ledger>, name: Hash, service: &str) -> Arc<Self> {
        let budget = Arc::new(Self {
            ledger: ledger.clone(),
            name,
            service: service.into(),
            share: Mutex::default(),
            turn: Default::default(),
            ahead_turn: Default::default(),
        });
        tokio::spawn(report(Arc::downgrade(&budget)));
        budget
    }

    pub fn learned(&self) -> Option<f64> {
        self.share.lock().learned
    }

    pub fn is_paced(&self) -> bool {
        self.share.lock().unpaced_until.is_none()
    }

    /// A read's cost is an estimate, so whatever it sends beyond that is charged afterwards.
    pub fn sent(&self) {
        let mut share = self.share.lock();
        let covered = share.reserved.min(1.0);
        share.reserved -= covered;
        share.unreported.unreserved += 1.0 - covered;
        share.last_used = Some(Instant::now());
    }

    pub fn answered(&self, throttled: bool, retry_after: Option<Duration>) {
        let share = &mut *self.share.lock();
        let usage = &mut share.unreported;
        if !throttled {
            usage.accepted += 1.0;
            return;
        }
        usage.refused += 1.0;
        let retry_after = retry_after.unwrap_or_default().as_secs_f64();
        usage.retry_after = usage.retry_after.max(retry_after);
        // Room is left for the retry, since a second refusal doubles its back-off.
        usage.unreserved += 1.0;
        (share.reserved, share.credit, share.unpaced_until) = (share.reserved + 1.0, 0.0, None);
    }

    /// Waits until a read of so many requests may start. `wanted` is a read ahead's.
    pub async fn take(&self, requests: f64, wanted: Option<&CancellationToken>) {
        let _ahead = match wanted {
            Some(wanted) => wanted.run_until_cancelled(self.ahead_turn.lock()).await,
            None => None,
        };
        let _turn = self.turn.lock().await;
        while let Some(lacking) = self.try_take(requests) {
            match self.exchange(lacking).await {
                Grant::Unpaced => {
                    self.share.lock().unpaced_until = Some(Instant::now() + UNPACED_FOR)
                }
                Grant::AskAgainIn(wait) => sleep(seconds(wait) + Duration::from_millis(1)).await,
                Grant::Requests(granted, wait) => {
                    self.share.lock().unpaced_until = None;
                    if wait > 0.0 {
                        sleep(seconds(wait)).await;
                    }
                    self.share.lock().credit += granted;
                }
            }
        }
    }

    /// Returns what is lacking, if anything.
    fn try_take(&self, requests: f64) -> Option<f64> {
        let (mut share, now) = (self.share.lock(), Instant::now());
        if share.unpaced_until < Some(now) {
            if share.credit + 1e-6 < requests {
                return Some(requests - share.credit);
            }
            share.credit -= requests;
        }
        let last_used = share.last_used.replace(now);
        if last_used.is_some_and(|used| now - used > RESERVED_FOR) {
            share.reserved = 0.0;
        }
        share.reserved += requests;
        None
    }

    async fn exchange(&self, requests: f64) -> Grant {
        let usage = std::mem::take(&mut self.share.lock().unreported);
        let change = |quota: &mut Quota, now| {
            // Few APIs have such a quota, so it is paced only once it has refused.
            if self.service == ALL_SERVICES {
                quota.start_open(now);
            }
            quota.note(now, usage);
            let grant = (requests > 0.0).then(|| quota.reserve(now, requests));
            (grant, quota.learned())
        };
        let (grant, learned) = self.ledger.update(self.name, change).await;
        self.share.lock().learned = learned;
        grant.unwrap_or_default()
    }
}

async fn report(budget: Weak<ServiceBudget>) -> Option<()> {
    loop {
        sleep(REPORT_INTERVAL).await;
        let budget = budget.upgrade()?;
        if budget.share.lock().unreported != QuotaUsage::default() {
            budget.exchange(0.0).await;
        }
    }
}

fn seconds(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
