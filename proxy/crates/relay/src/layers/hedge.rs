//! Sends a copy of a read that sleeps in its provider's back-off, once the scheduler finds that the API
//! has room again. A provider can sleep for many seconds after the quota has recovered.

use std::sync::Arc;

use futures_util::future::{BoxFuture, Either, select};
use tfrelay_wire::{Role, grpc};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::ahead::{WritingTypes, read_has_effects};
use crate::call::{Answer, Call, Next};

pub struct Hedging {
    pub writes: Arc<WritingTypes>,
    pub stopped: CancellationToken,
    pub applying: CancellationToken,
}

impl Hedging {
    /// Never for a data source, since some of those start a task or make a credential.
    pub fn allows(&self, call: &Call) -> bool {
        call.role() == Role::Read && call.message().is_some() && self.is_harmless(&call.type_name)
    }

    fn is_harmless(&self, type_name: &str) -> bool {
        !read_has_effects(type_name) && !self.writes.holds(type_name)
    }

    /// For a call that has its ticket. Any answer of its own counts, and so does a copy's that is no
    /// error. So it fails only when it would have failed alone, and no later.
    pub async fn race(&self, call: Call, next: &Next) -> Answer {
        let (method, message) = (call.method, call.message().unwrap_or_default());
        let (number, span, uri) = (call.number, call.span.clone(), call.request.uri().clone());
        let (ticket, notes, began) = (call.ticket.clone(), call.notes.clone(), Instant::now());
        let (type_name, mut original) = (call.type_name.clone(), send(call, next));
        let copy_ticket = async { Some(ticket.get()?.copy().await) };
        let ticket = tokio::select! {
            biased;
            answer = &mut original => return answer,
            Some(ticket) = copy_ticket => ticket,
        };
        if !self.is_harmless(&type_name) || self.stopped.is_cancelled() {
            drop(ticket);
            return original.await;
        }
        let mut copy = Call::new(method, grpc::request(uri.path(), &message));
        (copy.number, copy.span) = (number, span);
        copy.ticket = Arc::new(ticket.into());
        let (answer, loser) = match select(original, send(copy, next)).await {
            Either::Right((answer, original)) if answer.is_error(method) => return original.await,
            raced => raced.into_inner(),
        };
        // Some providers retry even a cancelled read, so the loser keeps its places until it ends.
        let (stopped, applying) = (self.stopped.clone(), self.applying.clone());
        tokio::spawn(async move {
            let loser = applying.run_until_cancelled(loser);
            stopped.run_until_cancelled(loser).await;
        });
        let mut notes = notes.lock();
        notes.took = began.elapsed().saturating_sub(notes.waited);
        answer
    }
}

fn send(call: Call, next: &Next) -> BoxFuture<'static, Answer> {
    let (next, ticket) = (next.clone(), call.ticket.clone());
    Box::pin(async move {
        let _ticket = ticket;
        next.answer(call).await
    })
}
