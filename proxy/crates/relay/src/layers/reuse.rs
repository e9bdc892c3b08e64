//! Stores a plan's reads, and answers them from an earlier plan of the same state. Any live read
//! removes the stored one, with or without `--reuse-reads`.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tfrelay_cache::{ProviderCache, ReadKey, ReadName};
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{OwnCallKind, ProviderAddress, Shortcut};
use tfrelay_wire::{Method, Role, Type, digest_message, reads};

use crate::ahead::read_has_effects;
use crate::call::{Answer, Call, Layer, Next, OwnCalls};
use crate::catalog::Catalog;
use crate::reuse::{EarlierRead, Evidence, Identity, LiveRead, Reuse};
use crate::state::{ConnectionPhase, ConnectionState};

pub struct ReuseLayer {
    reuse: Arc<Reuse>,
    provider: ProviderAddress,
    cache: Option<Arc<ProviderCache>>,
    catalog: Arc<Catalog>,
    state: Arc<ConnectionState>,
    own_calls: Arc<OwnCalls>,
    next: Next,
}

struct Read {
    method: &'static Method,
    request: Bytes,
    of: Arc<Type>,
}

/// Where a read is stored, and what an earlier plan left there.
struct Place {
    identity: Arc<Identity>,
    key: ReadKey,
    earlier: Option<EarlierRead>,
}

impl ReuseLayer {
    /// Just `next`, where there is nothing to do.
    pub fn over(
        reuse: &Arc<Reuse>,
        provider: &ProviderAddress,
        cache: Option<Arc<ProviderCache>>,
        catalog: &Arc<Catalog>,
        state: &Arc<ConnectionState>,
        own_calls: &Arc<OwnCalls>,
        next: Next,
    ) -> Next {
        if reuse.is_idle() || KnownProvider::of(provider).is_local {
            return next;
        }
        Arc::new(Self {
            reuse: reuse.clone(),
            provider: provider.clone(),
            cache,
            catalog: catalog.clone(),
            state: state.clone(),
            own_calls: own_calls.clone(),
            next,
        })
    }

    /// A pull takes a while, which core spends on other calls.
    fn read_state(&self) {
        let (reuse, stopped) = (self.reuse.clone(), self.state.stopped.clone());
        tokio::spawn(stopped.run_until_cancelled_owned(async move {
            // The pull goes on after the wait for it has ended.
            drop(tokio::join!(
                reuse.state_version(),
                reuse.scope.state_whenever()
            ));
        }));
    }

    fn has_no_effect(&self, method: &Method, type_name: &str) -> bool {
        if method.role == Role::Read {
            return !read_has_effects(type_name);
        }
        let is_look_up = KnownProvider::of(&self.provider)
            .look_ups
            .contains(&type_name)
            || self.reuse.merged.holds(&self.provider, type_name);
        if !is_look_up {
            self.reuse
                .tally
                .lock()
                .data_sources
                .insert(type_name.into());
        }
        is_look_up
    }

    /// With the state's version. None for a read that isn't stored.
    async fn identity(&self, method: &Method, type_name: &str) -> Option<(Arc<Identity>, String)> {
        let reuse = &self.reuse;
        reuse.tally.lock().lacked_cache |= self.cache.is_none();
        if !reuse.stores_reads() || !self.has_no_effect(method, type_name) {
            return None;
        }
        let cached = self.cache.as_ref().zip(self.state.configuration()?.key);
        let identity = cached.and_then(|(cache, key)| reuse.identity(&self.provider, cache, key));
        reuse.tally.lock().lacked_cache |= identity.is_none();
        let (identity, version) = (identity?, reuse.state_version().await);
        let version = version.map_err(|fault| reuse.tally.lock().state_fault = Some(fault));
        let version = version.ok()??;
        identity.load(version).await?;
        Some((identity, version.into()))
    }

    async fn look_up(
        &self,
        read: &Arc<Read>,
        type_name: &str,
    ) -> Option<(ReadName, Option<Place>)> {
        let found_reads = self.reuse.found_reads().await;
        let stored = self.identity(read.method, type_name).await;
        if !found_reads && stored.is_none() {
            return None;
        }
        let (read, state) = (read.clone(), self.state.clone());
        let looking = self.reuse.in_store(move |store| {
            let (method, request) = (read.method, &read.request);
            // An object is the same whoever reads it, but equal data sources of two regions are not.
            let (asker, whole) = match method.role {
                Role::Read => (None, reads::read_key(&read.of, request)?),
                _ => {
                    let configure = state.configuration()?;
                    let asker =
                        digest_message(configure.method.request, configure.request.as_ref()?);
                    (
                        Some(asker.ok()?),
                        digest_message(method.request, request).ok()?,
                    )
                }
            };
            let name = store.read_name(&[
                method.type_name(request)?.as_bytes(),
                reads::asked_value(&read.of, request)?.as_bytes(),
                asker.as_ref().map_or(&[], |asker| asker.as_bytes()),
            ]);
            let place = stored.and_then(|(identity, version)| {
                let account = state.account().unwrap_or_default();
                let context = [version.as_bytes(), account.as_bytes(), whole.as_bytes()];
                let key = identity.reads.key(name, &context, method, request)?;
                let earlier = identity.find(key);
                Some(Place {
                    identity,
                    key,
                    earlier,
                })
            });
            Some((name, place))
        });
        looking.await?
    }

    async fn check_identity(&self, identity: &Identity) -> Option<Answer> {
        let (method, request) = (Method::named("ReadResource")?, identity.check()?);
        let check = self
            .own_calls
            .prepare(OwnCallKind::IdentityCheck, method, request);
        self.own_calls.send(check).await
    }

    async fn reused(
        &self,
        read: &Read,
        name: ReadName,
        place: &Place,
        call: &Call,
    ) -> Option<Bytes> {
        let (reuse, identity) = (&self.reuse, &place.identity);
        let is_check = call.own == Some(OwnCallKind::IdentityCheck);
        if is_check || !reuse.is_preview || !identity.reads.may_be_reused() {
            return None;
        }
        // While the check is made, its own stored answer is gone.
        if place.earlier.is_some() || reuse.read_live.lock().contains(&name) {
            let check = || async { drop(self.check_identity(identity).await) };
            identity.checking.get_or_init(check).await;
        }
        if let Some(message) = identity.take_checked(place.key) {
            call.notes.lock().shortcut = Some(Shortcut::IdentityCheck);
            return Some(message);
        }
        let earlier = place.earlier.as_ref()?;
        if !identity.is_same() {
            reuse.tally.lock().doubted_identity = true;
            return None;
        } else if reuse.read_live.lock().contains(&name) {
            return None;
        }
        identity.note_reused(&read.request, earlier);
        reuse.tally.lock().note_reused(earlier.age, earlier.took);
        let mut notes = call.notes.lock();
        (notes.shortcut, notes.age) = (Some(Shortcut::Reused), earlier.age);
        Some(earlier.message.clone())
    }

    async fn read_live(&self, read: &Read, place: Place, call: Call) -> Answer {
        let (notes, own, type_name) = (call.notes.clone(), call.own, call.type_name.clone());
        let (answer, identity) = (self.next.answer(call).await, &place.identity);
        let is_resource = read.method.role == Role::Read;
        let is_plain = |message: &Bytes| match is_resource {
            true => reads::check_read(message).is_ok(),
            false => reads::is_plain_data(message),
        };
        let Some(message) = answer.message().filter(is_plain) else {
            if place.earlier.is_some() && notes.lock().sent {
                identity.note_failure();
            }
            return answer;
        };
        let is_equal =
            |earlier: &&EarlierRead| reads::give_equal_values(&read.of, &earlier.message, &message);
        let equal = place.earlier.as_ref().filter(is_equal);
        equal.inspect(|earlier| identity.note_equal(earlier));
        if own == Some(OwnCallKind::IdentityCheck) {
            identity.note_checked(place.key, message.clone());
        }
        let took = notes.lock().took;
        let live = LiveRead {
            request: read.request.clone(),
            message,
            took,
            evidence: Evidence::of(is_resource, self.state.reads_from_api(&type_name), took),
        };
        identity.keep(place.key, live, place.earlier.is_some() && equal.is_none());
        self.reuse.tally.lock().stored_new |= place.earlier.is_none();
        answer
    }

    async fn read(&self, read: Arc<Read>, call: Call) -> Answer {
        let looking = async {
            let (name, place) = self.look_up(&read, &call.type_name).await?;
            let reused = match &place {
                Some(place) => self.reused(&read, name, place, &call).await,
                None => None,
            };
            Some((name, place, reused))
        };
        let place = match self.state.stopped.run_until_cancelled(looking).await {
            None => return Answer::stopped(),
            Some(None) => None,
            Some(Some((.., Some(message)))) => return Answer::Message(message),
            Some(Some((name, place, None))) => {
                // First, so that it is gone however this run ends.
                self.reuse.read_live.lock().insert(name);
                self.reuse
                    .in_store(move |store| store.forget_read(name))
                    .await;
                place
            }
        };
        let notes = call.notes.clone();
        let answer = match place {
            Some(place) => self.read_live(&read, place, call).await,
            None => self.next.answer(call).await,
        };
        if self.reuse.stores_reads() {
            let took = notes.lock().took;
            self.reuse.tally.lock().reading_time += took;
        }
        answer
    }

    fn as_read(&self, call: &Call) -> Option<Read> {
        let is_read = matches!(call.role(), Role::Read | Role::ReadData);
        let is_configured = matches!(self.state.phase(), ConnectionPhase::Configured(_));
        if !is_read || !is_configured || self.reuse.is_idle() {
            return None;
        }
        let (method, request) = call.contents()?;
        let of = self.catalog.type_of(method.mode?, &call.type_name)?;
        Some(Read {
            method,
            request,
            of,
        })
    }
}

impl Layer for ReuseLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if call.role() == Role::Configure && self.reuse.stores_reads() && self.cache.is_some() {
            self.read_state();
        }
        match self.as_read(&call) {
            Some(read) => Box::pin(self.read(read.into(), call)),
            None => self.next.answer(call),
        }
    }
}
