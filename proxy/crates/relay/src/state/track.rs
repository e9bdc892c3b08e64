//! The top of the stack, which only core's calls pass. It writes the connection's state.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::BoxFuture;
use tfrelay_profile::Phase;
use tfrelay_wire::Role;

use super::ConnectionPhase::{Configured, Configuring, Misconfigured, Unconfigured};
use super::{ConnectionPhase, ConnectionState, ProviderInstance};
use crate::call::{Answer, Call, Layer, Next};

pub struct TrackLayer {
    pub state: Arc<ConnectionState>,
    pub next: Next,
}

impl TrackLayer {
    async fn configure(&self, call: Call) -> Answer {
        let (state, method) = (&self.state, call.method);
        let unique = state.number.to_le_bytes();
        let configuration = blake3::hash(call.message().as_deref().unwrap_or(&unique));
        self.advance(|phase| match phase.instance() {
            None => Configuring(ProviderInstance {
                number: state.walks.add_instance(),
                configuration,
            }),
            Some(first) => Misconfigured(ProviderInstance {
                configuration,
                ..first
            }),
        });
        let answer = self.next.answer(call).await;
        self.advance(|phase| match phase {
            Configuring(instance) if answer.is_error(method) => Misconfigured(instance),
            Configuring(instance) => Configured(instance),
            Unconfigured | Configured(_) | Misconfigured(_) => phase,
        });
        answer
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
            let type_name = call.type_name.clone();
            state.types_with_objects.lock().insert(type_name);
        }
    }
}

impl Layer for TrackLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match call.role() {
            Role::Configure => return Box::pin(self.configure(call)),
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
