//! Holds a call in the run's queue until its limits and its services' quotas let it go.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use tfrelay_profile::{Phase, ProviderAddress, Selection};
use tfrelay_schedule::Needs;
use tfrelay_wire::Observer;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::hedge::Hedging;
use crate::call::{Answer, Call, Layer, Next};
use crate::scheduling::{Pacing, Queue, Ticket};

pub struct ScheduleLayer {
    pub provider: ProviderAddress,
    pub queue: Arc<Queue>,
    pub pacing: Option<Arc<Pacing>>,
    /// The types that may get more reads at once than core would send.
    pub paced: Selection,
    /// The same for changes.
    pub fast_apply: Selection,
    pub hedging: Hedging,
    pub stopped: CancellationToken,
    pub next: Next,
}

impl ScheduleLayer {
    fn needs(&self, call: &Call) -> Option<Needs> {
        let (provider, method, type_name) = (&self.provider, call.method?, &*call.type_name);
        let only_plans = self.queue.is_lifted && !self.queue.applies_fast;
        if !call.may_wait && !only_plans {
            return self.queue.needs_after_deposing(call);
        }
        let chosen = match method.phase {
            Phase::Applying => &self.fast_apply,
            _ => &self.paced,
        };
        let pacing = self
            .pacing
            .as_ref()
            .filter(|_| chosen.holds(provider, type_name));
        let kind = pacing.and_then(|it| it.kind(method.name(), type_name));
        let mut needs = self.queue.needs(provider, call, kind)?;
        // Some providers go on with a cancelled read, which no limit would count.
        needs.may_repeat = kind.is_some() && needs.limits.is_empty() && self.hedging.allows(call);
        Some(needs)
    }

    async fn hold(&self, needs: Needs, mut call: Call) -> Answer {
        let (ticket, began) = (call.ticket.clone(), Instant::now());
        let may_repeat = needs.may_repeat;
        let admitted = ticket.get_or_init(|| self.queue.admit(needs, call.wanted.as_ref()));
        let paced = tokio::select! {
            biased;
            ticket = admitted => Some(ticket.paced),
            () = self.stopped.cancelled() => None,
        };
        {
            let (mut notes, waited) = (call.notes.lock(), began.elapsed());
            notes.limited += waited;
            notes.paced += paced.unwrap_or_default().min(waited);
        }
        if paced.is_none() {
            return Answer::stopped();
        }
        call.place = None;
        let answer = match may_repeat {
            true => self.hedging.race(call, &self.next).await,
            false => self.next.answer(call).await,
        };
        match answer {
            Answer::Response(mut response) if !response.body().is_whole() => {
                response
                    .body_mut()
                    .observe(StreamTicket { _ticket: ticket });
                Answer::Response(response)
            }
            answer => answer,
        }
    }
}

/// A stream keeps its ticket until it ends.
struct StreamTicket {
    _ticket: Arc<OnceCell<Ticket>>,
}

impl Observer for StreamTicket {
    fn frame(&mut self, _: &Frame<Bytes>) {}
}

impl Layer for ScheduleLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.needs(&call) {
            Some(needs) => Box::pin(self.hold(needs, call)),
            None => self.next.answer(call),
        }
    }
}
