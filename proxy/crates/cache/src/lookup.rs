//! A call's way through the cache: memory, disk, the remote store, and last the provider.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use blake3::Hash;
use bytes::Bytes;
use parking_lot::Mutex;
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{CacheOutcome, MissReason, ProviderAddress};
use tfrelay_wire::grpc::{self, Response};
use tfrelay_wire::{Method, Protocol, digest_message};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use super::entry::{AnswerKey, CacheEntry, EntryKind, NO_PATHS};
use super::history::{History, KeyContext};
use super::keyring::EntryKey;
use super::paths::PathSnapshot;
use super::policy::{self, CacheRequest, ConfigurationKey, KeyScope, Retention};
use super::reply;
use super::run_cache::Cache;
use super::tiers::HEAD_START;
use super::variables::KeyedEnvironment;

pub enum CacheAnswer {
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
    pub(super) cache: Arc<Cache>,
    address: ProviderAddress,
    pub(super) package: String,
    schema_environment: KeyedEnvironment,
    history: OnceCell<History>,
    contexts: Mutex<Vec<KeyContext>>,
}

/// A call whose answer may be used again, and its key.
struct KeyedRequest {
    call: CacheRequest,
    kind: EntryKind,
    key: AnswerKey,
    paths: Arc<PathSnapshot>,
}

/// What became of a call that memory couldn't answer.
#[derive(Default)]
struct Fetch {
    lookup: Lookup,
    live: Option<Response>,
}

/// Makes the call when first polled, and says how long the provider took.
pub trait LiveCall: Future<Output = (Response, Duration)> {}
impl<T: Future<Output = (Response, Duration)>> LiveCall for T {}

impl ProviderCache {
    /// `package` is its hash. None for a provider that the user excluded, by any of its names.
    pub fn new(cache: &Arc<Cache>, address: &ProviderAddress, package: &str) -> Option<Arc<Self>> {
        if cache.policy.excludes(address) {
            return None;
        }
        let prefixes = KnownProvider::of(address)
            .schema_variables
            .unwrap_or_default();
        Some(Arc::new(Self {
            cache: cache.clone(),
            address: address.clone(),
            package: package.into(),
            schema_environment: cache.variables.with_prefixes(cache.keyring(), prefixes),
            history: OnceCell::new(),
            contexts: Mutex::default(),
        }))
    }

    /// Whether a run that uses this provider is sure to ask a live process.
    pub fn needs_process(&self) -> bool {
        self.cache.verify || self.cache.policy.needs_process(&self.address)
    }

    pub async fn answer(
        self: &Arc<Self>,
        call: CacheRequest,
        live: impl LiveCall,
    ) -> (CacheAnswer, Lookup) {
        let cache = &self.cache;
        let Some((kind, retention)) = cache.policy.of(&self.address, &call) else {
            let answer = pass(live).await;
            if policy::may_have_effects(call.method) {
                cache.effects.fetch_add(1, SeqCst);
            }
            return answer;
        };
        let live = pin!(async {
            let (response, took) = live.await;
            cache.paths.earn(took);
            (response, took)
        });
        let this = self.clone();
        let keying = spawn_blocking(move || this.key(call, kind, retention));
        match (keying.await.ok().flatten(), retention) {
            (Some(request), Retention::Run) if !cache.verify => self.share(&request, live).await,
            (Some(request), Retention::Stored(scope)) if cache.verify => {
                self.verify(&request, scope, live.await).await
            }
            (Some(request), Retention::Stored(scope)) => self.look_up(&request, scope, live).await,
            _ => pass(live).await,
        }
    }

    /// Reads files. None if no call to a configured provider may be cached.
    pub fn configuration(&self, method: &Method, request: &[u8]) -> Option<ConfigurationKey> {
        if !self.cache.policy.caches_configured_calls() {
            return None;
        }
        let value = digest_message(method.request, request).ok()?;
        let paths = self.cache.paths.snapshot(method, request)?.digest;
        let parts: [&[u8]; 2] = [value.as_bytes(), paths.as_bytes()];
        Some(ConfigurationKey(self.cache.keyring().digest(&parts)))
    }

    /// Core must be told the protocol before it starts, and only a started provider says it. It is
    /// stored only where the schema is, since whatever can change the one can change the other.
    pub async fn protocol(&self, umask: u32) -> Option<Protocol> {
        let key = self.protocol_key(umask)?;
        let entry = self.cache.tiers.read(EntryKind::Schema, key).await?;
        self.cache.paths.earn(entry.took);
        Protocol::from_number((*entry.message.first()?).into())
    }

    pub fn remember_protocol(&self, umask: u32, protocol: Protocol, start_took: Duration) {
        self.cache.paths.earn(start_took);
        if let Some(key) = self.protocol_key(umask) {
            let entry = CacheEntry::new(vec![protocol as u8].into(), start_took, NO_PATHS);
            self.cache.tiers.write(key.entry, entry, true);
        }
    }

    /// Notes this run, for the reasons of the next one's misses.
    pub fn finish(self: &Arc<Self>) {
        let (this, contexts) = (self.clone(), self.contexts.lock().clone());
        if contexts.is_empty() {
            return;
        }
        self.cache.tiers.spawn_blocking(move || {
            let (cache, before) = (&this.cache, this.read_history());
            let mut history = before.clone();
            for context @ (scope, _) in contexts {
                let variables = &this.environment(scope).variables;
                history.note(&this.package, variables, context);
            }
            let address = this.address.as_str();
            history.write(&before, &cache.store, address, &cache.paths.directory);
        });
    }

    fn environment(&self, scope: KeyScope) -> &KeyedEnvironment {
        match scope {
            KeyScope::KnownSchema => &self.schema_environment,
            KeyScope::Unconfigured => self.cache.unconfigured_environment(),
            KeyScope::Configured => self.cache.configured_environment(),
        }
    }

    fn stored_key(&self, scope: KeyScope, request: Hash) -> EntryKey {
        self.cache.keyring().key(&[
            b"stored answer",
            self.package.as_bytes(),
            &[scope as u8],
            self.environment(scope).digest.as_bytes(),
            request.as_bytes(),
        ])
    }

    fn protocol_key(&self, umask: u32) -> Option<AnswerKey> {
        let scope = self.cache.policy.schema_scope(&self.address)?;
        // The entry also vouches that the provider's socket is closed to other users.
        let others_may_write = [u8::from(umask & 0o002 == 0)];
        let request = (self.cache.keyring()).digest(&[b"protocol", &others_may_write]);
        let (entry, paths) = (self.stored_key(scope, request), NO_PATHS);
        Some(AnswerKey { entry, paths })
    }

    /// Reads files.
    fn key(
        &self,
        call: CacheRequest,
        kind: EntryKind,
        retention: Retention,
    ) -> Option<KeyedRequest> {
        let (cache, method, configuration) = (&self.cache, call.method, call.configuration);
        let paths = Arc::new(cache.paths.snapshot(method, &call.request)?);
        // The request holds the type name and the client's capabilities.
        let value = digest_message(method.request, &call.request).ok()?;
        let request = cache.keyring().digest(&[
            &[call.protocol as u8],
            method.name().as_bytes(),
            configuration.as_ref().map_or(&[], |it| it.0.as_bytes()),
            value.as_bytes(),
        ]);
        let entry = match retention {
            Retention::Stored(scope) => {
                let mut contexts = self.contexts.lock();
                if !contexts.contains(&(scope, configuration)) {
                    contexts.push((scope, configuration));
                }
                drop(contexts);
                self.stored_key(scope, request)
            }
            Retention::Run => {
                // Core holds to the first schema that it gets.
                let effects = match kind {
                    EntryKind::Schema => 0,
                    _ => cache.effects.load(SeqCst),
                };
                let address = self.address.as_str().as_bytes();
                let parts = [address, request.as_bytes(), &effects.to_le_bytes()];
                cache.keyring().key(&parts)
            }
        };
        let key = AnswerKey {
            entry,
            paths: paths.digest,
        };
        Some(KeyedRequest {
            call,
            kind,
            key,
            paths,
        })
    }

    /// Gives the run's equal calls the answer to the first of them.
    async fn share(
        &self,
        request: &KeyedRequest,
        mut live: Pin<&mut impl LiveCall>,
    ) -> (CacheAnswer, Lookup) {
        let mut own = None;
        let asking = Box::pin(async {
            let (response, took) = live.as_mut().await;
            let message = reply::storable(request.call.method, &response);
            own = Some(response);
            self.entry_of(request, message?, took).await
        });
        let answers = &self.cache.own_answers;
        match (answers.optionally_get_with(request.key, asking).await, own) {
            (_, Some(response)) => (CacheAnswer::Live(response), Lookup::default()),
            (Some(entry), None) => self.replay(entry, CacheOutcome::Merged),
            // The other call's failure may be its own.
            (None, None) => pass(live).await,
        }
    }

    async fn look_up(
        self: &Arc<Self>,
        request: &KeyedRequest,
        scope: KeyScope,
        mut live: Pin<&mut impl LiveCall>,
    ) -> (CacheAnswer, Lookup) {
        let memory = &self.cache.store.memory;
        let key = self.cache.tiers.in_memory(request.key).await;
        match memory.get(&key).await {
            Some(entry) if entry.is_fresh(request.kind.lifetime()) => {
                return self.replay(entry, CacheOutcome::Hit);
            }
            Some(_) => memory.invalidate(&key).await,
            None => {}
        }
        // Of equal calls in flight, only one fetches.
        let mut fetch = Fetch::default();
        let fetching = Box::pin(self.fetch(request, scope, live.as_mut(), &mut fetch));
        let entry = memory.optionally_get_with(key, fetching).await;
        match (entry, fetch.live) {
            (_, Some(response)) => (CacheAnswer::Live(response), fetch.lookup),
            (Some(entry), None) if fetch.lookup.outcome.is_cached() => {
                self.replay(entry, fetch.lookup.outcome)
            }
            (Some(entry), None) => self.replay(entry, CacheOutcome::Merged),
            (None, None) => pass(live).await,
        }
    }

    fn replay(&self, entry: CacheEntry, outcome: CacheOutcome) -> (CacheAnswer, Lookup) {
        self.cache.paths.earn(entry.took);
        let lookup = Lookup {
            outcome,
            miss: None,
            saved: entry.took,
        };
        match reply::status_in(&entry.message) {
            Some(response) => (CacheAnswer::Live(response), lookup),
            None => (CacheAnswer::Stored(entry.message), lookup),
        }
    }

    async fn fetch(
        self: &Arc<Self>,
        request: &KeyedRequest,
        scope: KeyScope,
        mut live: Pin<&mut impl LiveCall>,
        fetch: &mut Fetch,
    ) -> Option<CacheEntry> {
        let (tiers, kind, key) = (&self.cache.tiers, request.kind, request.key);
        let fault = match tiers.read_local(kind, key).await {
            Ok(entry) => {
                fetch.lookup.outcome = CacheOutcome::Hit;
                return Some(entry);
            }
            Err(fault) => fault,
        };
        let racing = request.call.provider_running && kind != EntryKind::Schema;
        let (response, took) = tokio::select! {
            biased;
            Some(entry) = tiers.read_remote(kind, key, racing) => {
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
            None => self.explain(request, scope).await,
        });
        let message = reply::storable(request.call.method, &response);
        fetch.live = Some(response);
        self.store(request, message?, took).await
    }

    async fn verify(
        self: &Arc<Self>,
        request: &KeyedRequest,
        scope: KeyScope,
        (response, took): (Response, Duration),
    ) -> (CacheAnswer, Lookup) {
        let (cache, method) = (&self.cache, request.call.method);
        let stored = cache.tiers.read(request.kind, request.key).await;
        let live = reply::storable(method, &response);
        let mut lookup = Lookup::default();
        match stored {
            // A call that broke off says nothing about the entry.
            _ if live.is_none() && grpc::message(&response).is_none() => {}
            None => {
                lookup.outcome = CacheOutcome::Miss;
                lookup.miss = Some(self.explain(request, scope).await);
                if let Some(live) = live {
                    self.store(request, live, took).await;
                }
            }
            Some(entry) => {
                let comparing = spawn_blocking(move || {
                    live.is_some_and(|live| reply::are_equal(method, &live, &entry.message))
                });
                lookup.outcome = CacheOutcome::Verified;
                if !comparing.await.unwrap_or(false) {
                    lookup.outcome = CacheOutcome::Differed;
                    cache.evicted.lock().insert(request.key.entry);
                    cache.tiers.evict(request.key).await;
                }
            }
        }
        (CacheAnswer::Live(response), lookup)
    }

    /// None if a file that the request names has changed while the provider looked at it.
    async fn entry_of(
        &self,
        request: &KeyedRequest,
        message: Bytes,
        took: Duration,
    ) -> Option<CacheEntry> {
        let (cache, paths) = (self.cache.clone(), request.paths.clone());
        let unchanged = spawn_blocking(move || cache.paths.are_unchanged(&paths)).await;
        (unchanged.ok()?).then(|| CacheEntry::new(message, took, request.key.paths))
    }

    async fn store(
        &self,
        request: &KeyedRequest,
        message: Bytes,
        took: Duration,
    ) -> Option<CacheEntry> {
        let (cache, configured) = (&self.cache, request.call.configuration.is_some());
        let is_private = request.kind == EntryKind::Validation
            && cache.variables.are_quoted_in(&message, configured);
        if is_private || cache.evicted.lock().contains(&request.key.entry) {
            return None;
        }
        let entry = self.entry_of(request, message, took).await?;
        // An unconfigured provider's answer can spare another machine that provider's whole start.
        let upload = !configured || took > HEAD_START;
        cache.tiers.write(request.key.entry, entry.clone(), upload);
        Some(entry)
    }

    fn read_history(&self) -> History {
        let (cache, address) = (&self.cache, self.address.as_str());
        History::read(&cache.store, address, &cache.paths.directory)
    }

    async fn explain(self: &Arc<Self>, request: &KeyedRequest, scope: KeyScope) -> MissReason {
        let disk = self.cache.store.disk.as_ref();
        let Some(disk) = disk.filter(|disk| !disk.is_unwritable()) else {
            return MissReason::Unwritable;
        };
        let read = || async {
            let this = self.clone();
            let reading = spawn_blocking(move || this.read_history());
            reading.await.unwrap_or_default()
        };
        let history = self.history.get_or_init(read).await;
        if history.is_empty() && disk.was_written_under_another_key() {
            return MissReason::OtherKey;
        }
        let context = (scope, request.call.configuration);
        history.explain(&self.package, &self.environment(scope).variables, context)
    }
}

async fn pass(live: impl LiveCall) -> (CacheAnswer, Lookup) {
    (CacheAnswer::Live(live.await.0), Lookup::default())
}

#[cfg(test)]
mod tests;
