//! Sends a copy of a read that sleeps in its provider's back-off, once the scheduler finds that the API
//! has room again. A provider can sleep for many seconds after the quota has recovered.

use std::sync::Arc;

use tfrelay_wire::Role;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::ahead::{WritingTypes, read_has_effects};
use crate::call::{Answer, Call, Next};

pub struct Hedging {
    pub writes: Arc<WritingTypes>,
    pub stopped: CancellationToken,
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
    /// error. The loser is cancelled.
    pub async fn race(&self, call: Call, next: &Next) -> Answer {
        let (method, repeat) = (call.method, call.repeater());
        let (ticket, notes, began) = (call.ticket.clone(), call.notes.clone(), Instant::now());
        let type_name = call.type_name.clone();
        let copy = async {
            let _ticket = ticket.get()?.copy().await;
            if !self.is_harmless(&type_name) || self.stopped.is_cancelled() {
                return None;
            }
            Some(next.answer(repeat?()).await).filter(|it| !it.is_error(method))
        };
        tokio::select! {
            biased;
            answer = next.answer(call) => answer,
            Some(answer) = copy => {
                notes.lock().took = began.elapsed();
                answer
            }
        }
    }
}
