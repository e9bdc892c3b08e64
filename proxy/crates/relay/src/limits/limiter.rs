//! Admits calls by all the limits that cover them. Core's calls go before tfrelay's own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tfrelay_cache::Ledger;
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{Phase, ProviderAddress};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::DropGuard;

use super::rule::{Bound, Limit};
use super::shared;

/// Of all providers and aliases together, in a run that reads ahead.
const MOST_READS: usize = 256;

/// The limits that cover a call.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LimitSet {
    /// Indices of the run's bounds.
    indices: Vec<usize>,
    /// Whether there is any but [`MOST_READS`].
    pub is_narrow: bool,
}

impl LimitSet {
    pub fn is_empty(&self) -> bool {
        self.indices.is_empty()
    }
}

#[derive(Clone, Default)]
struct LimitUsage {
    in_flight: usize,
    next_start: Option<Instant>,
    urgent_waiting: usize,
}

type LimitQueue = Arc<tokio::sync::Mutex<()>>;

/// One for a whole run, so that a limit holds across aliases.
pub struct Limiter {
    limits: Vec<Limit>,
    /// The indices of those that hold across runs too.
    shared: std::ops::Range<usize>,
    ledger: Arc<Ledger>,
    /// One for each limit. A run that reads ahead has two more: `-parallelism` and [`MOST_READS`].
    bounds: Vec<Bound>,
    usage: Mutex<Vec<LimitUsage>>,
    /// Calls of the same limits and urgency are admitted in the order that they came.
    queues: Mutex<HashMap<(LimitSet, bool), LimitQueue>>,
    changed: Notify,
}

/// Holds a place in a count, for as long as it lives.
pub struct LimitPermit {
    limiter: Arc<Limiter>,
    limits: LimitSet,
    count: fn(&mut LimitUsage) -> &mut usize,
    shared_places: Vec<DropGuard>,
}

impl Limiter {
    /// `parallelism` is core's, and is given only for a run that reads ahead.
    pub fn new(
        own: &[Limit],
        shared: &[Limit],
        ledger: &Arc<Ledger>,
        parallelism: Option<usize>,
    ) -> Self {
        let limits = [own, shared].concat();
        let mut bounds = Vec::from_iter(limits.iter().map(|limit| limit.bound));
        if let Some(cores) = parallelism {
            bounds.extend([cores.max(1), cores.max(MOST_READS)].map(Bound::InFlight));
        }
        Self {
            usage: vec![LimitUsage::default(); bounds.len()].into(),
            shared: own.len()..limits.len(),
            ledger: ledger.clone(),
            limits,
            bounds,
            queues: Mutex::default(),
            changed: Notify::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.bounds.is_empty()
    }

    pub fn limits_on(&self, provider: &ProviderAddress, type_name: &str, phase: Phase) -> LimitSet {
        let named = self.limits.len();
        let covers = |index: &usize| self.limits[*index].covers(provider, type_name, phase);
        let mut indices = Vec::from_iter((0..named).filter(covers));
        let reads_ahead = self.bounds.len() > named && phase != Phase::Applying;
        // Such a provider may fail, or answer wrongly, with more at once than a direct run sends.
        let is_count = |index: &usize| matches!(self.bounds[*index], Bound::InFlight(_));
        if reads_ahead && !KnownProvider::of(provider).retries && !indices.iter().any(is_count) {
            indices.push(named);
        }
        let is_narrow = !indices.is_empty();
        indices.extend(reads_ahead.then_some(named + 1));
        LimitSet { indices, is_narrow }
    }

    pub async fn admit(self: &Arc<Self>, limits: &LimitSet, urgent: bool) -> LimitPermit {
        let _waiting = urgent.then(|| {
            self.each(limits, |usage| usage.urgent_waiting += 1);
            self.permit(limits, |usage| &mut usage.urgent_waiting)
        });
        let key = (limits.clone(), urgent);
        let queue = self.queues.lock().entry(key).or_default().clone();
        let _turn = queue.lock().await;
        let mut permit = loop {
            let changed = self.changed.notified();
            match self.try_admit(limits, urgent) {
                Ok(()) => break self.permit(limits, |usage| &mut usage.in_flight),
                Err(Some(due)) => sleep_until(due).await,
                Err(None) => changed.await,
            }
        };
        let shared = limits.indices.iter().filter(|it| self.shared.contains(it));
        let mut shared = Vec::from_iter(shared.map(|index| &self.limits[*index]));
        // Every run takes counts in one order, so that no two wait for each other, and rates last.
        shared.sort_by_key(|limit| (matches!(limit.bound, Bound::Interval(_)), limit.subject()));
        shared.dedup_by_key(|limit| limit.subject());
        for limit in shared {
            let name = self.ledger.name(&[b"limit", limit.subject().as_bytes()]);
            let place = shared::admit(&self.ledger, name, limit.bound).await;
            permit.shared_places.extend(place);
        }
        permit
    }

    /// The error says when to try again, unless that depends on other calls.
    fn try_admit(&self, limits: &LimitSet, urgent: bool) -> Result<(), Option<Instant>> {
        let (mut usage, now) = (self.usage.lock(), Instant::now());
        for &index in &limits.indices {
            let usage = &usage[index];
            let is_full = match self.bounds[index] {
                // One place is kept for core, so that it never waits behind tfrelay's calls alone.
                Bound::InFlight(most) => usage.in_flight + usize::from(!urgent) >= most,
                Bound::Interval(_) => false,
            };
            if is_full || (!urgent && usage.urgent_waiting > 0) {
                return Err(None);
            }
            if usage.next_start > Some(now) {
                return Err(usage.next_start);
            }
        }
        for &index in &limits.indices {
            usage[index].in_flight += 1;
            if let Bound::Interval(interval) = self.bounds[index] {
                usage[index].next_start = Some(now + interval);
            }
        }
        Ok(())
    }

    fn permit(
        self: &Arc<Self>,
        limits: &LimitSet,
        count: fn(&mut LimitUsage) -> &mut usize,
    ) -> LimitPermit {
        LimitPermit {
            limiter: self.clone(),
            limits: limits.clone(),
            count,
            shared_places: Vec::new(),
        }
    }

    fn each(&self, limits: &LimitSet, change: impl Fn(&mut LimitUsage)) {
        let mut usage = self.usage.lock();
        for &index in &limits.indices {
            change(&mut usage[index]);
        }
    }
}

impl Drop for LimitPermit {
    fn drop(&mut self) {
        self.limiter
            .each(&self.limits, |usage| *(self.count)(usage) -= 1);
        self.limiter.changed.notify_waiters();
    }
}
