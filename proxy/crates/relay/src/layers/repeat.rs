//! Keeps reads ahead from failing a run by their load. A failure ends reading ahead for its provider,
//! and a read of core's that failed beside them is made once more, when they have drained.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{OwnCallKind, ProviderAddress, Record, Selection};
use tfrelay_wire::Role;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::ahead::{AheadLoad, WritingTypes, read_has_effects};
use crate::call::{Answer, Call, Layer, Next};
use crate::recorder::ProfileBuffer;

pub struct RepeatLayer {
    pub provider: ProviderAddress,
    /// The data sources that the user says have no effect.
    pub merged: Selection,
    pub load: Arc<AheadLoad>,
    pub writes: Arc<WritingTypes>,
    pub profile: Arc<ProfileBuffer>,
    pub stopped: CancellationToken,
    pub next: Next,
}

impl RepeatLayer {
    async fn read_ahead(&self, call: Call) -> Answer {
        let (method, notes) = (call.method, call.notes.clone());
        let _in_flight = self.load.begin();
        let mut answer = pin!(async { self.next.answer(call).await });
        let answer = tokio::select! {
            biased;
            () = self.load.halted.cancelled() => {
                if !notes.lock().sent {
                    return Answer::stopped();
                }
                answer.await
            }
            answer = &mut answer => answer,
        };
        // Where the provider retries, a failure is hardly the load's fault.
        if !KnownProvider::of(&self.provider).retries && answer.is_error(method) {
            self.halt();
        }
        answer
    }

    async fn try_twice(&self, call: Call, repeat: impl FnOnce() -> Call) -> Answer {
        let (method, notes, began) = (call.method, call.notes.clone(), Instant::now());
        let type_name = call.type_name.clone();
        let answer = self.next.answer(call).await;
        if !answer.is_error(method) || !self.load.was_beside(began) {
            return answer;
        }
        self.halt();
        let drained = self.load.drained();
        if self.stopped.run_until_cancelled(drained).await.is_none()
            || self.writes.holds(&type_name)
        {
            return answer;
        }
        self.next.answer(Call { notes, ..repeat() }).await
    }

    fn halt(&self) {
        if !self.load.halted.is_cancelled() && !self.stopped.is_cancelled() {
            self.load.halted.cancel();
            self.profile.append(&Record::Note {
                subject: self.provider.to_string(),
                text: "reading ahead stopped, because a read failed".into(),
            });
        }
    }

    /// Only what is known to have no effect.
    fn may_repeat(&self, call: &Call) -> bool {
        let (known, type_name) = (KnownProvider::of(&self.provider), call.type_name.as_str());
        match call.role() {
            Role::Read => !read_has_effects(type_name),
            Role::ReadData => {
                known.look_ups.contains(&type_name) || self.merged.holds(&self.provider, type_name)
            }
            // Core itself plans each change twice.
            Role::Plan => !known.retries && call.method.is_some_and(|it| it.reaches_api),
            _ => false,
        }
    }
}

impl Layer for RepeatLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match call.own {
            Some(OwnCallKind::ReadAhead) if call.role() == Role::Read => {
                Box::pin(self.read_ahead(call))
            }
            None if self.may_repeat(&call) => match call.repeater() {
                Some(repeat) => Box::pin(self.try_twice(call, repeat)),
                None => self.next.answer(call),
            },
            _ => self.next.answer(call),
        }
    }
}
