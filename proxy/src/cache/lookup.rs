//! A question's way through the cache: memory, disk, the remote store, and last the provider.

use std::pin::{Pin, pin};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::entry::Entry;
use super::history::History;
use super::key::{Kind, Slot};
use super::tiers::HEAD_START;
use super::{Cache, Configuration};
use crate::address::ProviderAddress;
use crate::profile::{CacheOutcome, MissReason};
use crate::wire::grpc::{self, Response};
use crate::wire::{Method, Protocol, digest_message};

#[derive(Clone)]
pub struct Question {
    pub protocol: Protocol,
    pub method: &'static Method,
    pub request: Bytes,
    /// None on an unconfigured provider.
    pub configuration: Option<Configuration>,
    /// Whether a process is there to answer, or on its way.
    pub provider_running: bool,
}

pub enum Answer {
    Stored(Bytes),
    Live(Response),
}

#[derive(Default)]
pub struct Lookup {
    pub outcome: CacheOutcome,
    pub miss: Option<MissReason>,
    pub saved: Duration,
}

pub struct ProviderCache {
    pub(super) cache: Arc<Cache>,
    pub(super) address: ProviderAddress,
    pub(super) package: String,
    pub(super) history: OnceLock<Option<History>>,
    pub(super) asked_under: Mutex<Vec<Option<Configuration>>>,
}

/// What became of a question that memory couldn't answer.
#[derive(Default)]
struct Fetch {
    lookup: Lookup,
    live: Option<Response>,
}

impl ProviderCache {
    /// None for a provider that the user excluded, by any of its names.
    pub fn new(cache: &Arc<Cache>, address: &ProviderAddress, package: &str) -> Option<Arc<Self>> {
        (!address.names().any(|name| cache.excluded.is_match(name))).then(|| {
            Arc::new(Self {
                cache: cache.clone(),
                address: address.clone(),
                package: package.into(),
                history: OnceLock::new(),
                asked_under: Mutex::default(),
            })
        })
    }

    /// `live` makes the call when first polled, and says how long the provider took.
    pub async fn answer(
        self: &Arc<Self>,
        question: Question,
        live: impl Future<Output = (Response, Duration)>,
    ) -> (Answer, Lookup) {
        let mut live = pin!(live);
        let Some((kind, slot)) = self.place(&question).await else {
            return (Answer::Live(live.await.0), Lookup::default());
        };
        if self.cache.verify {
            return self.verify(&question, kind, slot, live.await).await;
        }
        let memory = &self.cache.store.memory;
        let stored = |entry: Entry, outcome| {
            (
                Answer::Stored(entry.message),
                Lookup {
                    outcome,
                    miss: None,
                    saved: entry.took,
                },
            )
        };
        match memory.get(&slot).await {
            Some(entry) if entry.is_fresh(kind.lifetime()) => {
                return stored(entry, CacheOutcome::Hit);
            }
            Some(_) => memory.invalidate(&slot).await,
            None => {}
        }
        // Of equal questions in flight, only one fetches.
        let mut fetch = Fetch::default();
        let fetching = Box::pin(self.fetch(&question, kind, slot, live.as_mut(), &mut fetch));
        match (memory.optionally_get_with(slot, fetching).await, fetch) {
            (
                _,
                Fetch {
                    live: Some(response),
                    lookup,
                },
            ) => (Answer::Live(response), lookup),
            (Some(entry), Fetch { lookup, .. }) if lookup.outcome.is_cached() => {
                stored(entry, lookup.outcome)
            }
            (Some(entry), _) => stored(entry, CacheOutcome::Merged),
            // The other call's failure may be its own.
            (None, _) => (Answer::Live(live.await.0), Lookup::default()),
        }
    }

    async fn place(self: &Arc<Self>, question: &Question) -> Option<(Kind, Slot)> {
        let kind = self.kind_of(question)?;
        {
            let mut asked_under = self.asked_under.lock();
            if !asked_under.contains(&question.configuration) {
                asked_under.push(question.configuration);
            }
        }
        Some((kind, self.slot(question).await?))
    }

    async fn slot(self: &Arc<Self>, question: &Question) -> Option<Slot> {
        let (this, question) = (self.clone(), question.clone());
        spawn_blocking(move || this.slot_of(&question)).await.ok()?
    }

    async fn fetch(
        self: &Arc<Self>,
        question: &Question,
        kind: Kind,
        slot: Slot,
        mut live: Pin<&mut impl Future<Output = (Response, Duration)>>,
        fetch: &mut Fetch,
    ) -> Option<Entry> {
        let fault = match self.read_local(kind, slot).await {
            Ok(entry) => {
                fetch.lookup.outcome = CacheOutcome::Hit;
                return Some(entry);
            }
            Err(fault) => fault,
        };
        let racing = question.provider_running && kind != Kind::Schema;
        let (response, took) = tokio::select! {
            biased;
            Some(entry) = self.read_remote(kind, slot, racing) => {
                fetch.lookup.outcome = CacheOutcome::RemoteHit;
                return Some(entry);
            }
            // With no race to run, the provider is left alone until the store has answered.
            answer = &mut live, if racing => answer,
            else => live.await,
        };
        let entry = self
            .keep(question, kind, slot, grpc::message(&response), took)
            .await;
        let miss = Some(fault.unwrap_or_else(|| self.explain(question.configuration)));
        *fetch = Fetch {
            lookup: Lookup {
                outcome: CacheOutcome::Miss,
                miss,
                ..Lookup::default()
            },
            live: Some(response),
        };
        entry
    }

    async fn verify(
        self: &Arc<Self>,
        question: &Question,
        kind: Kind,
        slot: Slot,
        (response, took): (Response, Duration),
    ) -> (Answer, Lookup) {
        let (cache, method) = (&self.cache, question.method);
        let stored = match self.read_local(kind, slot).await {
            Ok(entry) => Some(entry),
            Err(_) => self.read_remote(kind, slot, false).await,
        };
        let value = |message: &[u8]| {
            digest_message(method.response, message).map_err(|_| blake3::hash(message))
        };
        let mut lookup = Lookup::default();
        match (stored, grpc::message(&response)) {
            // A call that broke off says nothing about the entry.
            (_, None) => {}
            (None, message) => {
                lookup.outcome = CacheOutcome::Miss;
                lookup.miss = Some(self.explain(question.configuration));
                self.keep(question, kind, slot, message, took).await;
            }
            (Some(entry), Some(message))
                if method
                    .storable(message.clone())
                    .is_some_and(|live| value(&live) == value(&entry.message)) =>
            {
                lookup.outcome = CacheOutcome::Verified;
            }
            (Some(_), Some(_)) => {
                lookup.outcome = CacheOutcome::Differed;
                self.evict(slot).await;
                cache.distrusted.lock().insert(slot.key);
            }
        }
        (Answer::Live(response), lookup)
    }

    async fn keep(
        self: &Arc<Self>,
        question: &Question,
        kind: Kind,
        slot: Slot,
        message: Option<Bytes>,
        took: Duration,
    ) -> Option<Entry> {
        let message = question.method.storable(message?)?;
        let unconfigured = question.configuration.is_none();
        let quotes_credential =
            kind == Kind::Validation && self.cache.variables.are_quoted_in(&message, !unconfigured);
        let distrusted = self.cache.distrusted.lock().contains(&slot.key);
        // A file may have changed while the provider looked at it.
        if quotes_credential || distrusted || self.slot(question).await != Some(slot) {
            return None;
        }
        let entry = Entry::new(message, took, slot.paths);
        // An unconfigured answer can spare another machine a provider's whole start.
        self.write(slot, entry.clone(), unconfigured || took > HEAD_START);
        Some(entry)
    }
}

#[cfg(test)]
mod tests;
