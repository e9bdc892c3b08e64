//! The top of the stack, which only core's calls pass. It writes the connection's state.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tfrelay_cache::{ConfigurationKey, ProviderCache};
use tfrelay_profile::Phase;
use tfrelay_wire::{Method, Role};

use super::ConnectionPhase::{Configured, Configuring, Misconfigured, Unconfigured};
use super::{ConnectionPhase, ConnectionState, ProviderConfiguration, ProviderInstance};
use crate::call::{Answer, Call, Layer, Next};

pub struct TrackLayer {
    pub state: Arc<ConnectionState>,
    pub cache: Option<Arc<ProviderCache>>,
    pub next: Next,
}

impl TrackLayer {
    async fn configure(&self, method: &'static Method, call: Call) -> Answer {
        let state = &self.state;
        self.advance(|phase| match phase.instance() {
            None => Configuring(ProviderInstance {
                number: state.walks.add_instance(),
            }),
            Some(first) => Misconfigured(first),
        });
        let request = call.message();
        let key = self.key(method, request.clone()).await;
        state.configuration.get_or_init(|| ProviderConfiguration {
            method,
            request,
            key,
        });
        let answer = self.next.answer(call).await;
        self.advance(|phase| match phase {
            Configuring(instance) if answer.is_error(Some(method)) => Misconfigured(instance),
            Configuring(instance) => Configured(instance),
            Unconfigured | Configured(_) | Misconfigured(_) => phase,
        });
        answer
    }

    async fn key(
        &self,
        method: &'static Method,
        request: Option<Bytes>,
    ) -> Option<ConfigurationKey> {
        let (cache, request) = self.cache.clone().zip(request)?;
        let keying = tokio::task::spawn_blocking(move || cache.configuration(method, &request));
        keying.await.ok()?
    }

    fn advance(&self, next: impl FnOnce(ConnectionPhase) -> ConnectionPhase) {
        let mut phase = self.state.phase.lock();
        *phase = next(*phase);
    }

    /// Only a resource's own node makes such a call, and that is part of one walk.
    fn note_resource_call(&self, call: &Call) {
        let (state, role) = (&self.state, call.role());
        if let Some(instance) = state.phase().instance() {
            state.walks.note_call(instance.number, role == Role::Read);
        }
        if matches!(role, Role::Read | Role::Plan) && !call.plans_a_creation() {
            for types in [&state.types_with_objects, &state.walks.types_with_objects] {
                types.lock().insert(call.type_name.clone());
            }
        }
    }
}

impl Layer for TrackLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match call.role() {
            Role::Configure if let Some(method) = call.method => {
                return Box::pin(self.configure(method, call));
            }
            Role::Schema => self.state.asked_for_schema.store(true, Relaxed),
            Role::Stop => self.state.stopped.cancel(),
            Role::Read | Role::ReadData | Role::Validate | Role::Plan => {
                self.note_resource_call(&call)
            }
            _ if call.phase() == Phase::Applying => self.state.walks.applying.cancel(),
            _ => {}
        }
        self.next.answer(call)
    }
}
