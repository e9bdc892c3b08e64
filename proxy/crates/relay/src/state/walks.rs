//! Proves which graph walk a provider instance belongs to. No request says so, and in `apply` a walk
//! that changes things follows the one that plans.

use std::collections::HashSet;

use parking_lot::Mutex;
use tfrelay_workspace::Stages;
use tokio_util::sync::CancellationToken;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Walk {
    Validating,
    /// It changes nothing.
    Planning,
    /// It may change things.
    Unknown,
}

/// Instances are numbered from 1, in the order that core configures them. Walks follow one another,
/// so each has a range of numbers, and those that plan have the lowest.
pub struct Walks {
    stages: Stages,
    instances: Mutex<InstanceOrder>,
    pub(super) types_with_objects: Mutex<HashSet<String>>,
    /// Cancelled by core's first call that changes something.
    pub applying: CancellationToken,
    pub(super) interrupted: CancellationToken,
}

struct InstanceOrder {
    /// For each, how many there were when core last called it. Its walk wasn't over then.
    reach: Vec<u32>,
    last_planning: u32,
}

impl Walks {
    pub fn new(stages: Stages) -> Self {
        let last_planning = match stages {
            Stages::PlanOnly => u32::MAX,
            Stages::PlanThenApply => 1,
            Stages::ValidateOnly | Stages::Other => 0,
        };
        let reach = Vec::new();
        Self {
            stages,
            instances: Mutex::new(InstanceOrder {
                reach,
                last_planning,
            }),
            types_with_objects: Mutex::default(),
            applying: CancellationToken::new(),
            interrupted: CancellationToken::new(),
        }
    }

    /// Core sends no Stop while `apply` is planning, so this stops every connection. `test` is left
    /// alone, since it goes on to destroy what it has made.
    pub fn interrupt(&self) {
        if self.stages != Stages::Other {
            self.interrupted.cancel();
        }
    }

    pub(super) fn add_instance(&self) -> u32 {
        let reach = &mut self.instances.lock().reach;
        reach.push(reach.len() as u32 + 1);
        reach.len() as u32
    }

    /// If this instance's walk plans, as every walk does that `refreshes`, so do all the instances
    /// that have been configured so far.
    pub(super) fn note_call(&self, number: u32, refreshes: bool) {
        let instances = &mut *self.instances.lock();
        let newest = instances.reach.len() as u32;
        instances.reach[number as usize - 1] = newest;
        if self.stages == Stages::PlanThenApply && (refreshes || number <= instances.last_planning)
        {
            instances.last_planning = newest;
        }
    }

    /// In `test`, a mocked provider is never configured, and yet makes the checks before a change.
    pub(super) fn of_unconfigured(&self) -> Walk {
        match self.stages {
            Stages::Other => Walk::Unknown,
            _ => Walk::Validating,
        }
    }

    pub(super) fn of(&self, number: u32) -> Walk {
        match number <= self.instances.lock().last_planning {
            true => Walk::Planning,
            false => Walk::Unknown,
        }
    }

    /// Whether the planning walk met an existing object of this type. None if the run has no such
    /// walk before its changes.
    pub fn planned_objects_of(&self, type_name: &str) -> Option<bool> {
        (self.stages == Stages::PlanThenApply)
            .then(|| self.types_with_objects.lock().contains(type_name))
    }

    /// The newest instance that core called this one after, and so is of the same walk.
    pub fn last_of_the_same_walk(&self, number: u32) -> u32 {
        self.instances.lock().reach[number as usize - 1]
    }
}
