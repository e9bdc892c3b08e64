//! A `--shared-limit` across runs. Each run has one call at a time in line, so they take turns.

use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfrelay_cache::Ledger;
use tfrelay_profile::{Phase, ProviderAddress};
use tfrelay_schedule::Bound;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::queue::QueueSettings;
use super::rule::Limit;
use crate::recorder::UserMessages;

/// Names the shared counts in which a provider's calls have a place. A run that such a call starts,
/// as an `external` program may, would wait for that very place for ever. So it borrows the place.
pub const HELD_LIMITS: &str = "TFRELAY_HELD_LIMITS";
/// A place that isn't renewed for so many seconds is a dead run's.
const LEASE: f64 = 4.0;
const RENEWAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(15);

/// The value of [`HELD_LIMITS`] for a provider with these types, if it needs one.
pub fn held_limits(
    shared: &[Limit],
    provider: &ProviderAddress,
    types: &[&str],
    inherited: &str,
) -> Option<String> {
    let is_held = |limit: &&Limit| {
        let covers = |name: &&str| limit.covers(provider, name, Phase::Refresh);
        matches!(limit.bound, Bound::InFlight(_)) && types.iter().any(covers)
    };
    let held = Vec::from_iter(shared.iter().filter(is_held).map(Limit::subject));
    (!held.is_empty()).then(|| format!("{inherited}\n{}", held.join("\n")))
}

#[derive(Default, Serialize, Deserialize)]
struct SharedRate {
    last_start: Option<f64>,
}

impl SharedRate {
    /// Starts a call, or says how long to wait. Nothing is reserved, so a run that dies holds nothing.
    fn try_start(&mut self, interval: f64, now: f64) -> f64 {
        // The clock may have been set back.
        self.last_start = self.last_start.map(|last| last.min(now));
        let wait = self.last_start.map_or(0.0, |last| last + interval - now);
        if wait <= 0.0 {
            self.last_start = Some(now);
        }
        wait
    }
}

#[derive(Default, Serialize, Deserialize)]
struct SharedCount {
    places: Vec<Place>,
    /// When a run found that the document had been lost, and with it the places of calls in flight.
    lost_at: Option<f64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Place {
    id: u64,
    renewed: Option<f64>,
    is_in_flight: bool,
}

impl SharedCount {
    /// Returns the place as it is now.
    fn renew(&mut self, mut own: Place, most: usize, now: f64) -> Option<Place> {
        let is_recent = |at: Option<f64>, within| at.is_some_and(|at| (now - at).abs() < within);
        (self.places).retain(|it| it.id == own.id || is_recent(it.renewed, LEASE));
        let position = self.places.iter().position(|it| it.id == own.id);
        if position.is_none() && is_recent(own.renewed, LEASE) {
            self.lost_at.get_or_insert(now);
        }
        // By then every call in flight has renewed its place.
        let is_whole = !is_recent(self.lost_at, 1.5 * RENEWAL.as_secs_f64());
        self.lost_at.take_if(|_| is_whole);
        let position = position.unwrap_or(self.places.len());
        let is_before = |(at, it): &(usize, &Place)| *at < position || it.is_in_flight;
        own.is_in_flight |=
            is_whole && self.places.iter().enumerate().filter(is_before).count() < most;
        own.renewed = Some(now);
        self.places
            .splice(position..self.places.len().min(position + 1), [own]);
        Some(own)
    }
}

#[derive(Clone)]
struct Documents {
    ledger: Arc<Ledger>,
    messages: Arc<UserMessages>,
}

pub struct SharedLimits {
    documents: Documents,
    /// By the queue's indices. None for a limit of this run alone.
    limits: Vec<Option<Limit>>,
    borrowed: Vec<usize>,
}

impl SharedLimits {
    pub fn new(
        settings: &QueueSettings,
        ledger: &Arc<Ledger>,
        messages: &Arc<UserMessages>,
    ) -> Self {
        let (mut limits, mut borrowed) = (vec![None; settings.limits.len()], Vec::new());
        for limit in settings.shared_limits {
            let is_borrowed = settings.held_limits.lines().any(|it| it == limit.subject());
            borrowed.extend(is_borrowed.then_some(limits.len()));
            limits.push((!is_borrowed).then(|| limit.clone()));
        }
        let (ledger, messages) = (ledger.clone(), messages.clone());
        let documents = Documents { ledger, messages };
        Self {
            documents,
            limits,
            borrowed,
        }
    }

    /// Within this run.
    pub fn own_bound(&self, index: usize, limit: &Limit) -> Bound {
        match self.borrowed.contains(&index) {
            true => Bound::InFlight(1),
            false => limit.bound,
        }
    }

    pub fn holds(&self, index: usize) -> bool {
        self.limits.get(index).is_some_and(Option::is_some)
    }

    /// A call in flight keeps its places until the guards are dropped.
    pub async fn admit(&self, indices: &[usize]) -> Vec<DropGuard> {
        let mut limits = Vec::from_iter(indices.iter().flat_map(|index| &self.limits[*index]));
        // Every run takes counts in one order, so that no two wait for each other, and rates last.
        limits.sort_by_key(|it| (matches!(it.bound, Bound::Interval(_)), it.subject()));
        limits.dedup_by_key(|it| it.subject());
        let (documents, mut guards) = (&self.documents, Vec::new());
        for limit in limits {
            let name = (documents.ledger).name(&[b"limit", limit.subject().as_bytes()]);
            match limit.bound {
                Bound::Interval(interval) => documents.await_rate(name, interval).await,
                Bound::InFlight(most) => {
                    let (admitted, ended) = (CancellationToken::new(), CancellationToken::new());
                    guards.push(ended.clone().drop_guard());
                    let holding =
                        (documents.clone()).hold_place(name, most, admitted.clone(), ended);
                    documents.ledger.tasks.spawn(holding);
                    admitted.cancelled().await;
                }
            }
        }
        guards
    }
}

impl Documents {
    async fn update<T, R>(&self, name: Hash, change: impl Fn(&mut T, f64) -> R + Sync) -> R
    where
        T: Default + Serialize + DeserializeOwned,
        R: Default + Send,
    {
        let (result, problem) = self.ledger.update(name, change).await;
        if let Some(problem) = problem {
            self.messages.warn(&format!("--shared-limit {problem}"));
        }
        result
    }

    async fn await_rate(&self, name: Hash, interval: f64) {
        let start = |rate: &mut SharedRate, now| rate.try_start(interval, now);
        while let Ok(wait) = Duration::try_from_secs_f64(self.update(name, start).await)
            && !wait.is_zero()
        {
            sleep(wait).await;
        }
    }

    async fn hold_place(
        self,
        name: Hash,
        most: usize,
        admitted: CancellationToken,
        ended: CancellationToken,
    ) {
        let id = getrandom::u64().unwrap_or_default();
        let mut own = Place {
            id,
            renewed: None,
            is_in_flight: false,
        };
        while !ended.is_cancelled() {
            let renew = move |count: &mut SharedCount, now| count.renew(own, most, now);
            own = self.update(name, renew).await.unwrap_or(own);
            if own.is_in_flight {
                admitted.cancel();
            }
            let pause = if own.is_in_flight { RENEWAL } else { POLL };
            ended.run_until_cancelled(sleep(pause)).await;
        }
        let leave = |count: &mut SharedCount, _| count.places.retain(|it| it.id != id);
        self.update(name, leave).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_keeps_its_own_distance_from_the_last_start() {
        let mut rate = SharedRate::default();
        assert_eq!(rate.try_start(3600.0, 100.0), 0.0);
        assert_eq!(rate.try_start(3600.0, 100.0), 3600.0);
        assert_eq!(rate.try_start(0.5, 100.25), 0.25);
        assert_eq!(rate.try_start(0.5, 100.5), 0.0);
        assert_eq!(rate.try_start(0.5, 20.0), 0.5);
    }

    #[test]
    fn calls_in_flight_keep_their_places_when_the_document_is_lost() {
        let new = |id| Place {
            id,
            renewed: None,
            is_in_flight: false,
        };
        let mut count = SharedCount::default();
        let [flying, waiting] = [1, 2].map(|id| count.renew(new(id), 1, 0.0).unwrap());
        assert!(flying.is_in_flight && !waiting.is_in_flight);
        let mut count = SharedCount::default();
        assert!(!count.renew(waiting, 1, 0.1).unwrap().is_in_flight);
        assert!(count.renew(flying, 1, 1.0).unwrap().is_in_flight);
        assert!(!count.renew(waiting, 1, 2.0).unwrap().is_in_flight);
        assert!(count.renew(waiting, 1, 1.1 + LEASE).unwrap().is_in_flight);
        // A place from before the clock was set back is a dead run's.
        assert!(count.renew(new(3), 1, -100.0).unwrap().is_in_flight);
    }
}
