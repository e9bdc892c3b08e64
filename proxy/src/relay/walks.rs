//! Proves which provider instances belong to a walk that plans. No request says so, and in `apply`
//! a walk that changes things follows.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::workspace::Stages;

/// Instances are numbered from 1, in the order that core configures them. Walks follow one another,
/// so those that plan have the lowest numbers.
pub struct Walks {
    configured: AtomicU32,
    last_planning: AtomicU32,
    stages: Stages,
}

impl Walks {
    pub fn new(stages: Stages) -> Self {
        let last_planning = match stages {
            Stages::PlanOnly => u32::MAX,
            Stages::PlanThenApply => 1,
            Stages::ValidateOnly | Stages::Other => 0,
        };
        Self {
            configured: 0.into(),
            last_planning: last_planning.into(),
            stages,
        }
    }

    pub fn number_instance(&self) -> u32 {
        self.configured.fetch_add(1, SeqCst) + 1
    }

    /// Core is calling this instance, so its walk isn't over. If that walk plans, as every walk
    /// does that `refreshes`, so do all the instances that have been configured so far.
    pub fn note_call(&self, number: u32, refreshes: bool) {
        if self.stages == Stages::PlanThenApply && (refreshes || self.is_planning(number)) {
            self.last_planning
                .fetch_max(self.configured.load(SeqCst), SeqCst);
        }
    }

    /// In `test`, a mocked provider is never configured, and yet makes the checks before a change.
    pub fn unconfigured_only_validate(&self) -> bool {
        self.stages != Stages::Other
    }

    pub fn is_planning(&self, number: u32) -> bool {
        number <= self.last_planning.load(SeqCst)
    }
}
