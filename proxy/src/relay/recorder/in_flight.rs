//! The calls that core is waiting for.

use std::collections::{BTreeSet, HashMap};

use parking_lot::Mutex;

use super::describe;
use crate::profile::Call;
use crate::relay::event::Event;

/// A call that has run this long is named on the terminal.
const LONG_CALL_US: u64 = 10_000_000;

#[derive(Default)]
pub struct CallsInFlight(Mutex<Calls>);

#[derive(Default)]
struct Calls {
    begun: u64,
    /// Each with its start, and with its description until that has been shown.
    running: HashMap<u64, (u64, Option<String>)>,
    busy_since_us: u64,
    busy_us: u64,
}

impl CallsInFlight {
    pub(super) fn begin(&self, call: &Call) -> u64 {
        let calls = &mut *self.0.lock();
        if calls.running.is_empty() {
            calls.busy_since_us = call.start_us;
        }
        calls.begun += 1;
        (calls.running).insert(calls.begun, (call.start_us, Some(describe(call))));
        calls.begun
    }

    pub(super) fn end(&self, number: u64, now_us: u64) {
        let mut calls = self.0.lock();
        if calls.running.remove(&number).is_some() && calls.running.is_empty() {
            calls.busy_us += now_us - calls.busy_since_us;
        }
    }

    /// The time with at least one call in flight.
    pub fn busy_us(&self) -> u64 {
        self.0.lock().busy_us
    }

    pub(super) fn progress(&self, now_us: u64) -> Vec<Event> {
        let mut calls = self.0.lock();
        let long =
            (calls.running.values_mut()).filter(|(start_us, _)| now_us > start_us + LONG_CALL_US);
        let long: BTreeSet<_> = long.filter_map(|(_, call)| call.take()).collect();
        let say = |call| Event::Progress(format!("tfrelay: {call} has been running for 10 s\n"));
        long.into_iter().map(say).collect()
    }
}
