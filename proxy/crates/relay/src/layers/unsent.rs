//! Leaves an object as it was when its change is given up before the provider has seen it.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tfrelay_wire::Method;

use crate::call::{Answer, Call, Layer, Next};
use crate::scope::Scope;
use crate::state::{ConnectionState, Walk, Walks};

const SUMMARY: &str = "The change was not made";
const DETAIL: &str = "tfrelay was still holding this change back when the run or its provider was stopped. \
    The provider never saw it.";

/// Replaces the answer to a change that was never sent, whichever layer below held it.
///
/// No answer can save two other calls. For `create_before_destroy`, core deposes the old object and then
/// validates and plans the new one. If it is interrupted before that plan is answered, the old one stays
/// deposed. So a call that may be one of those is marked as one that must not wait.
pub struct UnsentLayer {
    pub state: Arc<ConnectionState>,
    pub walks: Arc<Walks>,
    pub scope: Arc<Scope>,
    pub next: Next,
}

impl UnsentLayer {
    async fn change(&self, method: &Method, call: Call) -> Answer {
        let notes = call.notes.clone();
        let answer = self.next.answer(call).await;
        if notes.lock().sent {
            return answer;
        }
        let unchanged = method.unchanged_answer(SUMMARY, DETAIL);
        unchanged.map_or(answer, |message| Answer::Message(message.into()))
    }

    fn may_follow_deposing(&self, plan: &Call) -> bool {
        let in_state = || Some(self.scope.state_if_read()?.types.contains(&plan.type_name));
        let has_objects = || {
            self.walks
                .planned_objects_of(&plan.type_name)
                .or_else(in_state)
        };
        self.state.walk() != Walk::Planning
            && (plan.message().is_none() || plan.plans_a_creation())
            && has_objects() != Some(false)
    }
}

impl Layer for UnsentLayer {
    fn answer(&self, mut call: Call) -> BoxFuture<'_, Answer> {
        match call.method.map(|method| (method.name(), method)) {
            Some(("ApplyResourceChange", method)) => return Box::pin(self.change(method, call)),
            Some(("PlanResourceChange", _)) => call.may_wait = !self.may_follow_deposing(&call),
            Some(("ValidateResourceConfig", _)) => {
                call.may_wait = self.state.walk() != Walk::Unknown
            }
            _ => {}
        }
        self.next.answer(call)
    }
}
