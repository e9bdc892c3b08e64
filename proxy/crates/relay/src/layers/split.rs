//! Validates, upgrades and plans a large set in pieces, and sends the whole if they fall short.

use std::collections::HashMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use tfrelay_profile::{Fallback, OwnCallKind, ProviderAddress, Selection, Shortcut, Split};
use tfrelay_wire::pieces::{Cut, Join, Outline, Validation};
use tfrelay_wire::{Method, Role};

use crate::call::{Answer, Call, Layer, Next, OwnCalls};
use crate::catalog::Catalog;
use crate::state::{ConnectionState, Walk};

pub struct SplitLayer {
    pub provider: ProviderAddress,
    pub chosen: Selection,
    pub catalog: Arc<Catalog>,
    pub state: Arc<ConnectionState>,
    pub own_calls: Arc<OwnCalls>,
    /// Pieces in flight for one call. They only compute, so more than the processors gains nothing.
    pub at_once: usize,
    /// By type.
    pub validated_in_pieces: Mutex<HashMap<String, (&'static Method, Validation)>>,
    pub next: Next,
}

impl SplitLayer {
    fn candidate(&self, call: &Call) -> Option<(&'static Method, Arc<Outline>, Bytes)> {
        let (method, request) = call.contents()?;
        // What core checks just before a change goes whole.
        let changes_nothing = match self.state.walk() {
            Walk::Validating => method.role == Role::Validate,
            Walk::Planning => true,
            Walk::Unknown => false,
        };
        let applies = changes_nothing
            && call.own != Some(OwnCallKind::Piece)
            && Cut::may_apply(method, &request)
            && self.chosen.holds(&self.provider, &call.type_name);
        let outline = applies.then(|| self.catalog.outline(&call.type_name))??;
        Some((method, outline, request))
    }

    async fn split(
        &self,
        method: &'static Method,
        outline: Arc<Outline>,
        request: Bytes,
        call: Call,
    ) -> Answer {
        // Apply destroys a replaced object before it checks the successor, so that check can't be
        // left to apply. Core plans a successor like any new object, after asking about the old one.
        let may_replace = call.plans_a_creation() && self.state.has_objects_of(&call.type_name);
        let (shared, whole) = (outline.clone(), request.clone());
        let cutting = tokio::task::spawn_blocking(move || Cut::new(method, &shared, &whole));
        if let Ok(Some(cut)) = cutting.await {
            let mut pieces = 0;
            let joined = match may_replace {
                true => Err(Fallback::MayReplace),
                false => self.ask(method, &cut, &outline, &call, &mut pieces).await,
            };
            call.notes.lock().split = Some(Split {
                sets: cut.sets(),
                pieces,
                fallback: joined.as_ref().err().copied(),
            });
            if let Ok(message) = joined {
                if method.role == Role::Validate {
                    let like = (method, Validation::like(&request));
                    self.validated_in_pieces.lock().insert(call.type_name, like);
                }
                call.notes.lock().shortcut = Some(Shortcut::Pieces);
                return Answer::Message(message.into());
            } else if self.state.stopped.is_cancelled() {
                // The whole would take many times longer, and Stop doesn't end a provider's computing.
                return Answer::stopped();
            }
        }
        if may_replace && let Some(refusal) = self.refusal(&call.type_name, method, &request).await
        {
            return refusal;
        }
        self.next.answer(call).await
    }

    /// The answer to this plan if its whole configuration turns out invalid.
    async fn refusal(&self, type_name: &str, planning: &Method, plan: &[u8]) -> Option<Answer> {
        let (method, like) = self.validated_in_pieces.lock().get(type_name).cloned()?;
        let call = (self.own_calls).prepare(OwnCallKind::Piece, method, &like.of_plan(plan));
        let answer = self.own_calls.send(call).await;
        let answer = answer.unwrap_or_else(Answer::stopped);
        let Some(validated) = answer.message() else {
            return Some(answer);
        };
        let refusal = planning.answer_with(method.diagnostics(&validated))?;
        (method.failed(&validated)).then(|| Answer::Message(refusal.into()))
    }

    async fn ask(
        &self,
        method: &'static Method,
        cut: &Cut,
        outline: &Outline,
        call: &Call,
        sent: &mut u32,
    ) -> Result<Vec<u8>, Fallback> {
        let is_given_up = || self.catalog.is_kept_whole(&call.type_name);
        let count = cut.pieces()?;
        let send = |piece| async move {
            let mut own = (self.own_calls).prepare(OwnCallKind::Piece, method, &cut.request(piece));
            own.ticket = call.ticket.clone();
            let answer = self.own_calls.send(own).await;
            (piece, answer.and_then(|answer| answer.message()))
        };
        let wanted = stream::iter((0..count).take_while(|_| !is_given_up()));
        let mut answers = wanted.map(send).buffer_unordered(self.at_once);
        let (mut join, mut fault) = (Join::new(cut, outline), None);
        // Those in flight are left to finish, since a process with a cancelled call isn't used again.
        while let Some((piece, answer)) = answers.next().await {
            *sent += 1;
            let added = answer.map_or(Err(Fallback::Failed), |answer| join.add(piece, &answer));
            if let Err(reason) = added {
                fault.get_or_insert(reason);
                self.catalog.keep_whole(&call.type_name);
            }
        }
        match fault {
            Some(reason) => Err(reason),
            None if *sent as usize != count => Err(Fallback::Earlier),
            None => (join.finish()).inspect_err(|_| self.catalog.keep_whole(&call.type_name)),
        }
    }
}

impl Layer for SplitLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.candidate(&call) {
            Some((method, outline, request)) => {
                Box::pin(self.split(method, outline, request, call))
            }
            None => self.next.answer(call),
        }
    }
}
