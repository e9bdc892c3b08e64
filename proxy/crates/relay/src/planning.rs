//! Proves that more of a provider's connections only plan than [`Walks`](crate::Walks) can, which
//! waits for calls about resources. `--max-processes` has to know by an instance's Configure.
//!
//! Core opens a connection in the walk that uses it, and the walks that plan come first. So while it
//! waits for a connection that plans, no connection opened so far is of the applying walk. OpenTofu
//! opens those of all the keys of a provider's `for_each` before it configures the first.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tfrelay_wire::{Role, reads};

use crate::call::{Answer, Call, Layer, Next};
use crate::state::ConnectionState;

pub struct PlanningProof {
    /// A destroy first refreshes in one walk, and then plans in another.
    plans_twice: bool,
    counts: Mutex<Counts>,
}

#[derive(Default)]
struct Counts {
    /// So many of the instances that core configures next are sure to plan.
    sure_to_plan: usize,
    newest_connection: u32,
    last_planning_connection: u32,
    /// By their Configure requests, so that a read in the second walk counts none again.
    with_objects: HashSet<Bytes>,
}

impl PlanningProof {
    pub fn new(sure_to_plan: usize, plans_twice: bool) -> Arc<Self> {
        let counts = Mutex::new(Counts {
            sure_to_plan,
            ..Counts::default()
        });
        Arc::new(Self {
            plans_twice,
            counts,
        })
    }

    pub(crate) fn covers(&self, state: &ConnectionState) -> bool {
        state.is_of_planning_walk() || state.number <= self.counts.lock().last_planning_connection
    }

    /// It must be above the layer that tfrelay's own calls enter, since those may outlast a walk.
    pub(crate) fn layer(self: &Arc<Self>, state: &Arc<ConnectionState>, next: Next) -> Next {
        let newest = &mut self.counts.lock().newest_connection;
        *newest = state.number.max(*newest);
        Arc::new(ProofLayer {
            proof: self.clone(),
            state: state.clone(),
            next,
        })
    }
}

struct ProofLayer {
    proof: Arc<PlanningProof>,
    state: Arc<ConnectionState>,
    next: Next,
}

impl ProofLayer {
    async fn watch(&self, call: Call) -> Answer {
        let (proof, role) = (&self.proof, call.role());
        let is_sure = role == Role::Configure && {
            let left = &mut proof.counts.lock().sure_to_plan;
            std::mem::replace(left, left.saturating_sub(1)) > 0
        };
        self.note_waiting(is_sure);
        let answer = self.next.answer(call).await;
        self.note_waiting(false);
        // The second walk configures each configuration that the refresh has left an object.
        let finds_object = || (answer.message()).is_some_and(|it| reads::check_read(&it).is_ok());
        if proof.plans_twice
            && role == Role::Read
            && finds_object()
            && let Some(request) = self.state.configuration().and_then(|it| it.request.clone())
        {
            let counts = &mut *proof.counts.lock();
            counts.sure_to_plan += usize::from(counts.with_objects.insert(request));
        }
        answer
    }

    fn note_waiting(&self, is_sure: bool) {
        if is_sure || self.proof.covers(&self.state) {
            let counts = &mut *self.proof.counts.lock();
            counts.last_planning_connection = counts.newest_connection;
        }
    }
}

impl Layer for ProofLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match call.role() {
            // Each of these is made by a node of the connection's own walk.
            Role::Configure | Role::Read | Role::ReadData | Role::Validate | Role::Plan
                if self.state.phase().instance().is_some() =>
            {
                Box::pin(self.watch(call))
            }
            _ => self.next.answer(call),
        }
    }
}
