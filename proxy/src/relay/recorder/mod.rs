//! Collects all that a run has to say, until the run passes it on as [`Event`]s.

mod in_flight;
mod messages;
mod profile_buffer;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use self::in_flight::CallsInFlight;
use self::messages::Messages;
use self::profile_buffer::ProfileBuffer;
use super::event::Event;
use crate::profile::{Call, Record};
use crate::telemetry::Telemetry;

/// A call whose record is still to be written.
pub struct OpenCall {
    /// None for tfrelay's own calls, which core doesn't wait for as such.
    number: Option<u64>,
    _token: TaskTrackerToken,
}

pub struct Recorder {
    pub telemetry: Telemetry,
    pub profile: ProfileBuffer,
    pub messages: Messages,
    pub in_flight: CallsInFlight,
    /// Whatever still has a record to write.
    pub tasks: TaskTracker,
    began: Instant,
    connections: AtomicU32,
    processes: AtomicU32,
}

impl Recorder {
    pub fn new(telemetry: Telemetry, began: Instant, wants_profile: bool) -> Self {
        Self {
            telemetry,
            profile: ProfileBuffer::new(wants_profile),
            messages: Messages::default(),
            in_flight: CallsInFlight::default(),
            tasks: TaskTracker::new(),
            began,
            connections: 0.into(),
            processes: 0.into(),
        }
    }

    pub fn now_us(&self) -> u64 {
        self.us_at(tokio::time::Instant::now())
    }

    pub(super) fn us_at(&self, moment: tokio::time::Instant) -> u64 {
        (moment.into_std() - self.began).as_micros() as u64
    }

    pub fn record(&self, record: &Record) {
        self.profile.append(record);
    }

    pub(super) fn number_connection(&self) -> u32 {
        self.connections.fetch_add(1, Relaxed) + 1
    }

    pub fn had_connection(&self) -> bool {
        self.connections.load(Relaxed) > 0
    }

    pub(super) fn number_process(&self) -> u32 {
        self.processes.fetch_add(1, Relaxed) + 1
    }

    pub(super) fn call_began(&self, call: &Call) -> OpenCall {
        OpenCall {
            number: call.purpose.is_none().then(|| self.in_flight.begin(call)),
            _token: self.tasks.token(),
        }
    }

    pub(super) fn call_ended(&self, open: &OpenCall, call: Call) {
        self.messages.note_call(&call);
        if let Some(number) = open.number {
            self.in_flight.end(number, self.now_us());
        }
        self.record(&match call.purpose {
            Some(_) => Record::OwnCall(call),
            None => Record::Call(call),
        });
    }

    /// What has come up since the last time.
    pub fn drain(&self) -> Vec<Event> {
        let mut events = self.in_flight.progress(self.now_us());
        events.extend(self.messages.take());
        events.extend(self.profile.take().map(Event::Profile));
        events
    }
}

/// A call as a message names it.
fn describe(call: &Call) -> String {
    let of = match call.type_name.is_empty() {
        true => &call.provider,
        false => &call.type_name,
    };
    format!("{} of {}", call.method, of.escape_debug())
}
