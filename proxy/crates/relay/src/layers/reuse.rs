//! Stores a plan's reads, and answers them from an earlier plan of the same state.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tfrelay_cache::{ProviderCache, StoredReads};
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{ProviderAddress, Shortcut};
use tfrelay_wire::{Method, Role, reads};

use crate::ahead::read_has_effects;
use crate::call::{Answer, Call, Layer, Next, OwnCalls};
use crate::catalog::Catalog;
use crate::reuse::Reuse;
use crate::state::{ConnectionPhase, ConnectionState};

pub struct ReuseLayer {
    reuse: Arc<Reuse>,
    provider: ProviderAddress,
    reads: Arc<StoredReads>,
    state: Arc<ConnectionState>,
    next: Next,
}

impl ReuseLayer {
    /// Just `next`, where there is nothing to do.
    pub fn over(
        reuse: &Arc<Reuse>,
        provider: &ProviderAddress,
        cache: Option<Arc<ProviderCache>>,
        _catalog: &Arc<Catalog>,
        state: &Arc<ConnectionState>,
        _own_calls: &Arc<OwnCalls>,
        next: Next,
    ) -> Next {
        match cache.filter(|_| !reuse.age.is_zero() && !KnownProvider::of(provider).is_local) {
            Some(cache) => Arc::new(Self {
                reuse: reuse.clone(),
                provider: provider.clone(),
                reads: StoredReads::new(cache, reuse.age, reuse.is_preview),
                state: state.clone(),
                next,
            }),
            None => next,
        }
    }

    fn has_no_effect(&self, method: &Method, type_name: &str) -> bool {
        match method.role {
            Role::Read => !read_has_effects(type_name),
            Role::ReadData => {
                let look_ups = KnownProvider::of(&self.provider).look_ups;
                look_ups.contains(&type_name) || self.reuse.merged.holds(&self.provider, type_name)
            }
            _ => false,
        }
    }

    async fn read(&self, method: &'static Method, request: Bytes, call: Call) -> Answer {
        let version = self.reuse.scope.state_version().await.map(String::from);
        let account = self.state.account().unwrap_or_default().to_owned();
        let configuration = self.state.configuration().and_then(|it| it.key);
        let reads = self.reads.clone();
        let looking = tokio::task::spawn_blocking(move || {
            let key = reads.key(configuration?, [&version?, &account], method, &request)?;
            Some((key, reads.find(&key)))
        });
        let Ok(Some((key, found))) = looking.await else {
            return self.next.answer(call).await;
        };
        if let Some((message, age)) = found {
            self.reuse.note_reused(age);
            let mut notes = call.notes.lock();
            (notes.shortcut, notes.age) = (Some(Shortcut::Reused), age);
            return Answer::Message(message);
        }
        let notes = call.notes.clone();
        let answer = self.next.answer(call).await;
        if let Some(message) = answer.message() {
            let is_plain = match method.role {
                Role::Read => reads::check_read(&message).is_ok(),
                _ => reads::is_plain_data(&message),
            };
            let plain = is_plain.then_some(message);
            self.reads.keep(key, plain, notes.lock().took);
        }
        answer
    }
}

impl Layer for ReuseLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if let ConnectionPhase::Configured(_) = self.state.phase()
            && let Some((method, request)) = call.contents()
            && self.has_no_effect(method, &call.type_name)
        {
            return Box::pin(self.read(method, request, call));
        }
        self.next.answer(call)
    }
}
