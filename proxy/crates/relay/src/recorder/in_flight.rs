//! The calls that core is waiting for.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tfrelay_profile::Call;
use tfrelay_wire::ChangeAction;

/// A call that has run this long has its start put on record.
const LONG_CALL_US: u64 = 1_000_000;

#[derive(Clone)]
pub struct CallDescription {
    /// As far as it is known.
    pub record: Call,
    /// Of its object.
    pub id: Option<String>,
    pub action: Option<ChangeAction>,
}

/// That takes a look into the request, which most calls never need.
pub type Describe = Box<dyn Fn() -> CallDescription + Send + Sync>;

struct RunningCall {
    start_us: u64,
    describe: Describe,
    described: OnceLock<CallDescription>,
}

#[derive(Default)]
pub struct CallsInFlight(Mutex<Calls>);

#[derive(Default)]
struct Calls {
    /// By number, so the oldest first.
    running: BTreeMap<u32, Arc<RunningCall>>,
    busy_since_us: u64,
    busy_us: u64,
    changed_us: u64,
    reads_done: u64,
}

impl CallsInFlight {
    pub fn begin(&self, call: &Call, describe: Describe) {
        let (calls, start_us) = (&mut *self.0.lock(), call.start_us);
        if calls.running.is_empty() {
            calls.busy_since_us = start_us;
        }
        calls.changed_us = start_us;
        let running = RunningCall {
            start_us,
            describe,
            described: OnceLock::new(),
        };
        calls.running.insert(call.number, running.into());
    }

    pub(super) fn end(&self, call: &Call, now_us: u64) {
        let mut calls = self.0.lock();
        if calls.running.remove(&call.number).is_some() {
            calls.changed_us = now_us;
            calls.reads_done += u64::from(call.method == "ReadResource");
            if calls.running.is_empty() {
                calls.busy_us += now_us - calls.busy_since_us;
            }
        }
    }

    /// The time with at least one call in flight.
    pub fn busy_us(&self) -> u64 {
        self.0.lock().busy_us
    }

    pub fn reads_done(&self) -> u64 {
        self.0.lock().reads_done
    }

    /// When a call last began or ended.
    pub(super) fn changed_us(&self) -> u64 {
        self.0.lock().changed_us
    }

    /// Gives each call once.
    pub(super) fn newly_long(&self, now_us: u64) -> Vec<Call> {
        let is_new = |it: &&Arc<RunningCall>| {
            now_us > it.start_us + LONG_CALL_US && it.described.get().is_none()
        };
        let long = Vec::from_iter(self.0.lock().running.values().filter(is_new).cloned());
        long.iter()
            .map(|it| it.described.get_or_init(&it.describe).record.clone())
            .collect()
    }

    /// If it is a long one.
    pub(super) fn oldest(&self) -> Option<CallDescription> {
        let calls = self.0.lock();
        calls.running.values().next()?.described.get().cloned()
    }
}
