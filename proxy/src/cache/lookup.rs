//! A question's way through the cache: memory, disk, the remote store, and last the provider.

use std::collections::BTreeSet;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::entry::{Entry, NO_PATHS};
use super::history::{History, Keyed};
use super::key::{CacheRequest, Configuration, Kind, Slot, Topic};
use super::learning::{Learner, Package};
use super::paths::Sighting;
use super::reply;
use super::run_cache::Cache;
use super::tiers::HEAD_START;
use crate::address::ProviderAddress;
use crate::profile::{CacheOutcome, MissReason};
use crate::wire::grpc::{self, Response};
use crate::wire::{Method, Protocol, Role, digest_message};

pub enum Answer {
    Stored(Bytes),
    /// As the provider sent it. A stored status, which has no message, also comes in this form.
    Live(Response),
}

#[derive(Default)]
pub struct Lookup {
    pub outcome: CacheOutcome,
    pub miss: Option<MissReason>,
    pub saved: Duration,
}

pub struct ProviderCache {
    cache: Arc<Cache>,
    address: ProviderAddress,
    package: String,
    learner: Arc<Learner>,
    history: OnceCell<History>,
    asked_under: Mutex<Vec<Option<Configuration>>>,
}

/// A question that may be cached, and its key.
struct Placed {
    question: CacheRequest,
    topic: Topic,
    slot: Slot,
    sighting: Arc<Sighting>,
    /// The variables that the request names.
    named: BTreeSet<String>,
}

/// What became of a question that memory couldn't answer.
#[derive(Default)]
struct Fetch {
    lookup: Lookup,
    live: Option<Response>,
}

impl ProviderCache {
    /// None for a provider that the user excluded, by any of its names.
    pub fn new(
        cache: &Arc<Cache>,
        address: &ProviderAddress,
        package: Package,
    ) -> Option<Arc<Self>> {
        let excluded = &cache.rules.excluded;
        (!address.names().any(|name| excluded.is_match(name))).then(|| {
            Arc::new(Self {
                cache: cache.clone(),
                address: address.clone(),
                package: package.hash.clone(),
                learner: Learner::new(cache.tiers.clone(), package, cache.variables.clone()),
                history: OnceCell::new(),
                asked_under: Mutex::default(),
            })
        })
    }

    /// `live` makes the call when first polled, and says how long the provider took.
    pub async fn answer(
        self: &Arc<Self>,
        question: CacheRequest,
        live: impl Future<Output = (Response, Duration)>,
    ) -> (Answer, Lookup) {
        let Some(kind) = self.cache.rules.kind_of(&question) else {
            return (Answer::Live(live.await.0), Lookup::default());
        };
        let paths = &self.cache.paths;
        let mut live = pin!(async {
            let (response, took) = live.await;
            paths.earn(took);
            (response, took)
        });
        let Some(placed) = self.place(question, kind).await else {
            return (Answer::Live(live.await.0), Lookup::default());
        };
        if self.cache.verify {
            return self.verify(&placed, live.await).await;
        }
        let memory = &self.cache.store.memory;
        let key = self.cache.tiers.in_memory(placed.slot).await;
        match memory.get(&key).await {
            Some(entry) if entry.is_fresh(kind.lifetime()) => {
                return self.replay(&placed, entry, CacheOutcome::Hit).await;
            }
            Some(_) => memory.invalidate(&key).await,
            None => {}
        }
        // Of equal questions in flight, only one fetches.
        let mut fetch = Fetch::default();
        let fetching = Box::pin(self.fetch(&placed, live.as_mut(), &mut fetch));
        let entry = memory.optionally_get_with(key, fetching).await;
        match (entry, fetch.live) {
            (_, Some(response)) => (Answer::Live(response), fetch.lookup),
            (Some(entry), None) if fetch.lookup.outcome.is_cached() => {
                self.replay(&placed, entry, fetch.lookup.outcome).await
            }
            (Some(entry), None) => self.replay(&placed, entry, CacheOutcome::Merged).await,
            // The other call's failure may be its own.
            (None, None) => (Answer::Live(live.await.0), Lookup::default()),
        }
    }

    /// Reads files. None if no call to a configured provider may be cached.
    pub fn configuration(&self, method: &Method, request: &[u8]) -> Option<Configuration> {
        if !self.cache.rules.caches_configured_calls() {
            return None;
        }
        let value = digest_message(method.request, request).ok()?;
        let paths = self.cache.paths.look(method, request)?.digest;
        let parts: [&[u8]; 2] = [value.as_bytes(), paths.as_bytes()];
        Some(Configuration(self.cache.keyring().digest(&parts)))
    }

    /// Core must be told the protocol before it starts, and only a started provider says it.
    pub async fn protocol(&self, umask: u32) -> Option<Protocol> {
        let environment = self.learner.environment().await;
        let topic = self.protocol_topic(umask);
        let slot = topic.slot(self.cache.keyring(), environment);
        let entry = self.cache.tiers.read(topic.kind, slot).await?;
        self.cache.paths.earn(entry.took);
        Protocol::from_number((*entry.message.first()?).into())
    }

    pub fn remember_protocol(&self, umask: u32, protocol: Protocol, start_took: Duration) {
        self.cache.paths.earn(start_took);
        let entry = Entry::new(vec![protocol as u8].into(), start_took, NO_PATHS);
        self.write_unconfigured(self.protocol_topic(umask), entry);
    }

    /// Notes this run, for the reasons of the next one's misses.
    pub fn finish(self: &Arc<Self>) {
        self.learner.close();
        let this = self.clone();
        self.cache.tiers.spawn_blocking(move || {
            let (cache, address) = (&this.cache, this.address.as_str());
            let before = History::read(&cache.store, address, &cache.paths.directory);
            let mut history = before.clone();
            for configuration in this.asked_under.lock().iter() {
                let environment = match configuration {
                    Some(_) => &cache.configured_environment().0,
                    None => cache.variables.unconfigured(cache.keyring()),
                };
                history.note(&this.package, environment, *configuration);
            }
            history.write(&before, &cache.store, address, &cache.paths.directory);
        });
    }

    fn protocol_topic(&self, umask: u32) -> Topic {
        // The entry also vouches that the provider's socket is closed to other users.
        let others_may_write = [u8::from(umask & 0o002 == 0)];
        let parts = [b"protocol", &others_may_write[..], self.package.as_bytes()];
        Topic {
            kind: Kind::Schema,
            digest: self.cache.keyring().digest(&parts),
            paths: NO_PATHS,
        }
    }

    async fn place(self: &Arc<Self>, question: CacheRequest, kind: Kind) -> Option<Placed> {
        {
            let mut asked_under = self.asked_under.lock();
            if !asked_under.contains(&question.configuration) {
                asked_under.push(question.configuration);
            }
        }
        let (this, unconfigured) = (self.clone(), self.learner.environment().await);
        let placing = spawn_blocking(move || {
            let (cache, keyring) = (&this.cache, this.cache.keyring());
            let (method, request) = (question.method, &question.request);
            let sighting = cache.paths.look(method, request)?;
            // A validator may read a variable that its request names, and no schema shows that.
            let (environment, setting, named) = match question.configuration {
                Some(configuration) => {
                    let environment = cache.configured_environment().1;
                    (environment, configuration.0, BTreeSet::new())
                }
                None => {
                    let (named, digest) = cache.variables.named_in(request, keyring)?;
                    (unconfigured, digest, named)
                }
            };
            // The request holds the type name and the client's capabilities.
            let digest = keyring.digest(&[
                this.package.as_bytes(),
                &[
                    question.protocol as u8,
                    question.configuration.is_some().into(),
                ],
                method.name().as_bytes(),
                setting.as_bytes(),
                digest_message(method.request, request).ok()?.as_bytes(),
            ]);
            let topic = Topic {
                kind,
                digest,
                paths: sighting.digest,
            };
            Some(Placed {
                slot: topic.slot(keyring, environment),
                question,
                topic,
                sighting: sighting.into(),
                named,
            })
        });
        placing.await.ok()?
    }

    async fn replay(
        &self,
        placed: &Placed,
        entry: Entry,
        outcome: CacheOutcome,
    ) -> (Answer, Lookup) {
        // An environment in no class finds only a schema of its own, which is as good as a live one.
        if self.learner.standing().await.class.is_none() {
            self.observe(placed, &entry.message).await;
        }
        self.cache.paths.earn(entry.took);
        let lookup = Lookup {
            outcome,
            miss: None,
            saved: entry.took,
        };
        match reply::status_in(&entry.message) {
            Some(response) => (Answer::Live(response), lookup),
            None => (Answer::Stored(entry.message), lookup),
        }
    }

    async fn fetch(
        self: &Arc<Self>,
        placed: &Placed,
        mut live: Pin<&mut impl Future<Output = (Response, Duration)>>,
        fetch: &mut Fetch,
    ) -> Option<Entry> {
        let (tiers, kind, slot) = (&self.cache.tiers, placed.topic.kind, placed.slot);
        let fault = match tiers.read_local(kind, slot).await {
            Ok(entry) => {
                fetch.lookup.outcome = CacheOutcome::Hit;
                return Some(entry);
            }
            Err(fault) => fault,
        };
        let racing = placed.question.provider_running && kind != Kind::Schema;
        let (response, took) = tokio::select! {
            biased;
            Some(entry) = tiers.read_remote(kind, slot, racing) => {
                fetch.lookup.outcome = CacheOutcome::RemoteHit;
                return Some(entry);
            }
            // With no race to run, the provider is left alone until the store has answered.
            answer = &mut live, if racing => answer,
            else => live.await,
        };
        fetch.lookup.outcome = CacheOutcome::Miss;
        fetch.lookup.miss = Some(match fault {
            Some(fault) => fault,
            None => self.explain(placed).await,
        });
        let stored = reply::storable(placed.question.method, &response);
        fetch.live = Some(response);
        self.keep(placed, stored?, took).await
    }

    async fn verify(
        self: &Arc<Self>,
        placed: &Placed,
        (response, took): (Response, Duration),
    ) -> (Answer, Lookup) {
        let (cache, method) = (&self.cache, placed.question.method);
        let stored = cache.tiers.read(placed.topic.kind, placed.slot).await;
        let live = reply::storable(method, &response);
        let mut lookup = Lookup::default();
        match stored {
            // A call that broke off says nothing about the entry.
            _ if live.is_none() && grpc::message(&response).is_none() => {}
            None => {
                lookup.outcome = CacheOutcome::Miss;
                lookup.miss = Some(self.explain(placed).await);
                if let Some(live) = live {
                    self.keep(placed, live, took).await;
                }
            }
            Some(entry) => {
                if let Some(live) = &live {
                    self.observe(placed, live).await;
                }
                let comparing = spawn_blocking(move || {
                    live.is_some_and(|live| reply::are_equal(method, &live, &entry.message))
                });
                lookup.outcome = CacheOutcome::Verified;
                if !comparing.await.unwrap_or(false) {
                    lookup.outcome = CacheOutcome::Differed;
                    cache.distrusted.lock().insert(placed.slot.key);
                    cache.tiers.evict(placed.slot).await;
                }
            }
        }
        (Answer::Live(response), lookup)
    }

    /// False if the message is a schema that doesn't belong in its slot.
    async fn observe(&self, placed: &Placed, message: &Bytes) -> bool {
        let CacheRequest {
            protocol, method, ..
        } = placed.question;
        method.role != Role::Schema
            || self
                .learner
                .observe(protocol, method, message.clone())
                .await
    }

    /// Returns the entry that memory may hold in the question's slot.
    async fn keep(&self, placed: &Placed, message: Bytes, took: Duration) -> Option<Entry> {
        let (cache, topic) = (self.cache.clone(), placed.topic);
        let configured = placed.question.configuration.is_some();
        if cache.distrusted.lock().contains(&placed.slot.key) {
            return None;
        }
        let (answer, request) = (message.clone(), placed.question.request.clone());
        let sighting = placed.sighting.clone();
        let checking = spawn_blocking(move || {
            let quotes = topic.kind == Kind::Validation
                && cache.variables.are_quoted_in(&answer, &request, configured);
            // A file may have changed while the provider looked at it.
            !quotes && cache.paths.are_unchanged(&sighting)
        });
        if !checking.await.ok()? {
            return None;
        }
        let belongs = self.observe(placed, &message).await;
        let entry = Entry::new(message, took, topic.paths);
        if configured {
            let share = took > HEAD_START;
            self.cache
                .tiers
                .write(placed.slot.key, entry.clone(), share);
        } else {
            self.write_unconfigured(topic, entry.clone());
        }
        belongs.then_some(entry)
    }

    /// Such an answer is always shared, since it can spare another machine a provider's whole start.
    fn write_unconfigured(&self, topic: Topic, entry: Entry) {
        let (learner, tiers) = (self.learner.clone(), self.cache.tiers.clone());
        self.cache.tiers.spawn(async move {
            let slot = topic.slot(&tiers.store.keyring, learner.settled().await);
            tiers.write(slot.key, entry, true);
        });
    }

    async fn explain(self: &Arc<Self>, placed: &Placed) -> MissReason {
        let cache = &self.cache;
        let Some(disk) = (cache.store.disk.as_ref()).filter(|disk| !disk.is_unwritable()) else {
            return MissReason::Unwritable;
        };
        let read = || async {
            let this = self.clone();
            let reading = spawn_blocking(move || {
                let (cache, address) = (&this.cache, this.address.as_str());
                History::read(&cache.store, address, &cache.paths.directory)
            });
            reading.await.unwrap_or_default()
        };
        let history = self.history.get_or_init(read).await;
        if history.is_empty() && disk.was_written_under_another_key() {
            return MissReason::OtherKey;
        }
        let standing = self.learner.standing().await;
        let unconfigured = cache.variables.unconfigured(cache.keyring());
        let (environment, keyed) = match (placed.question.configuration, &standing.class) {
            (Some(configuration), _) => (
                &cache.configured_environment().0,
                Keyed::Configured(configuration),
            ),
            (None, Some(class)) => {
                let named = &placed.named;
                (unconfigured, Keyed::InClass { class, named })
            }
            (None, None) => (unconfigured, Keyed::Outside(standing.culprits.as_ref())),
        };
        history.explain(&self.package, environment, keyed)
    }
}

/// A run that fails to open never finishes, and its writes must not wait for ever.
impl Drop for ProviderCache {
    fn drop(&mut self) {
        self.learner.close();
    }
}

#[cfg(test)]
mod tests;
