//! Stores a plan's reads, and answers them from an earlier plan of the same state.

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tfrelay_cache::{ConfigurationKey, StoredReads};
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{ProviderAddress, Selection, Shortcut};
use tfrelay_wire::{Method, Role, reads};

use crate::ahead::read_has_effects;
use crate::call::{Answer, Call, Layer, Next};
use crate::recorder::Recorder;
use crate::scope::Scope;
use crate::state::{ConnectionPhase, ConnectionState};

pub struct ReuseLayer {
    pub provider: ProviderAddress,
    pub reads: Arc<StoredReads>,
    /// The data sources that the user says have no effect.
    pub merged: Selection,
    pub configuration: Arc<OnceLock<ConfigurationKey>>,
    pub state: Arc<ConnectionState>,
    pub scope: Arc<Scope>,
    pub recorder: Arc<Recorder>,
    pub next: Next,
}

impl ReuseLayer {
    fn has_no_effect(&self, method: &Method, type_name: &str) -> bool {
        match method.role {
            Role::Read => !read_has_effects(type_name),
            Role::ReadData => {
                let look_ups = KnownProvider::of(&self.provider).look_ups;
                look_ups.contains(&type_name) || self.merged.holds(&self.provider, type_name)
            }
            _ => false,
        }
    }

    async fn read(&self, method: &'static Method, request: Bytes, call: Call) -> Answer {
        let version = self.scope.state_version().await.map(String::from);
        let api = &self.recorder.api;
        let account = api.account(self.state.number).unwrap_or_default();
        let (reads, configuration) = (self.reads.clone(), self.configuration.get().copied());
        let looking = tokio::task::spawn_blocking(move || {
            let key = reads.key(configuration?, [&version?, &account], method, &request)?;
            Some((key, reads.find(&key)))
        });
        let Ok(Some((key, found))) = looking.await else {
            return self.next.answer(call).await;
        };
        if let Some((message, age)) = found {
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
