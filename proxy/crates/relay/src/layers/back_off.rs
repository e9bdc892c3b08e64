//! Keeps reads ahead from failing a run by their load. A failure ends reading ahead for its provider,
//! and a read of core's that failed beside them is made once more, when they have drained.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use tfrelay_profile::{OwnCallKind, Phase, ProviderAddress, Record};
use tfrelay_wire::{Role, grpc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::ahead::{BackOff, read_has_effects};
use crate::call::{Answer, Call, Layer, Next};
use crate::recorder::Recorder;

pub struct BackOffLayer {
    pub provider: ProviderAddress,
    /// Then a failure is hardly the load's fault, and reading ahead only pauses for its type.
    pub provider_retries: bool,
    pub back_off: Arc<BackOff>,
    pub recorder: Arc<Recorder>,
    pub stopped: CancellationToken,
    pub next: Next,
}

impl BackOffLayer {
    async fn read_ahead(&self, call: Call) -> Answer {
        let (method, notes) = (call.method, call.notes.clone());
        let _in_flight = self.back_off.begin();
        let mut answer = pin!(async { self.next.answer(call).await });
        let answer = tokio::select! {
            biased;
            () = self.back_off.halted.cancelled() => {
                if !notes.lock().sent {
                    return Answer::stopped();
                }
                answer.await
            }
            answer = &mut answer => answer,
        };
        if !self.provider_retries && answer.is_error(method) {
            self.halt();
        }
        answer
    }

    async fn try_twice(&self, call: Call, message: Bytes) -> Answer {
        let (method, notes, began) = (call.method, call.notes.clone(), Instant::now());
        let (number, span, uri) = (call.number, call.span.clone(), call.request.uri().clone());
        let answer = self.next.answer(call).await;
        if !answer.is_error(method) || !self.back_off.was_beside(began) {
            return answer;
        }
        self.halt();
        let drained = self.back_off.drained();
        if self.stopped.run_until_cancelled(drained).await.is_none() {
            return answer;
        }
        let mut again = Call::new(method, grpc::request(uri.path(), &message));
        (again.number, again.span, again.notes) = (number, span, notes);
        self.next.answer(again).await
    }

    fn halt(&self) {
        if !self.back_off.halted.is_cancelled() && !self.stopped.is_cancelled() {
            self.back_off.halted.cancel();
            self.recorder.record(&Record::Note {
                subject: self.provider.to_string(),
                text: "reading ahead stopped, because a read failed".into(),
            });
        }
    }

    /// Data sources, imports and plans use the same API, but some have effects. So they are repeated
    /// only for a provider that wouldn't have done so by itself.
    fn may_repeat(&self, call: &Call) -> bool {
        let only_asks = call.method.is_some_and(|method| method.reaches_api)
            && matches!(call.phase(), Phase::Refresh | Phase::Planning);
        match call.role() {
            Role::Read => !read_has_effects(&call.type_name),
            role => only_asks && role != Role::Stream && !self.provider_retries,
        }
    }
}

impl Layer for BackOffLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match (call.own, call.message()) {
            (Some(OwnCallKind::ReadAhead), _) if call.role() == Role::Read => {
                Box::pin(self.read_ahead(call))
            }
            (None, Some(message)) if self.may_repeat(&call) => {
                Box::pin(self.try_twice(call, message))
            }
            _ => self.next.answer(call),
        }
    }
}
