//! Collects all that a run has to say, until the run passes it on as [`Event`]s.

mod changes;
mod in_flight;
mod messages;
mod profile_buffer;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio_util::task::TaskTracker;

use self::changes::ChangeTimes;
pub use self::in_flight::CallDescription;
use self::in_flight::CallsInFlight;
pub use self::messages::UserMessages;
pub use self::profile_buffer::ProfileBuffer;
use super::event::{Event, Waiting};
use tfrelay_profile::ProviderAddress;
use tfrelay_profile::{Call, Phase, Record};
use tfrelay_telemetry::Telemetry;

/// Gives out numbers, from 1.
#[derive(Default)]
pub struct Numbering(AtomicU32);

impl Numbering {
    pub fn next(&self) -> u32 {
        self.0.fetch_add(1, Relaxed).wrapping_add(1)
    }
}

pub struct Recorder {
    pub telemetry: Telemetry,
    pub profile: Arc<ProfileBuffer>,
    pub messages: Arc<UserMessages>,
    pub in_flight: CallsInFlight,
    pub changes: ChangeTimes,
    /// Whatever still has a record to write.
    pub tasks: TaskTracker,
    began: Instant,
    pub(super) connections: Numbering,
    pub(super) processes: Numbering,
    pub(super) calls: Numbering,
    pub(super) callers: Numbering,
}

impl Recorder {
    pub fn new(telemetry: Telemetry, began: Instant, wants_profile: bool) -> Self {
        Self {
            telemetry,
            profile: ProfileBuffer::new(wants_profile).into(),
            messages: Arc::default(),
            in_flight: CallsInFlight::default(),
            changes: ChangeTimes::default(),
            tasks: TaskTracker::new(),
            began,
            connections: Numbering::default(),
            processes: Numbering::default(),
            calls: Numbering::default(),
            callers: Numbering::default(),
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

    pub fn had_connection(&self) -> bool {
        self.connections.0.load(Relaxed) > 0
    }

    pub(super) fn call_ended(&self, call: Call) {
        self.messages.note_call(&call);
        self.in_flight.end(&call, self.now_us());
        self.record(&match call.purpose {
            Some(_) => Record::OwnCall(call),
            None => Record::Call(call),
        });
    }

    /// What has come up since the last time.
    pub fn drain(&self) -> Vec<Event> {
        for call in self.in_flight.newly_long(self.now_us()) {
            self.record(&Record::CallStart(call));
        }
        let mut events = self.messages.take();
        events.extend(self.profile.take().map(Event::Profile));
        events
    }

    /// `objects` is how many the state has, if that is known. `explain` says what the API is doing
    /// about a call, which may be about the object with an ID.
    pub fn waiting(
        &self,
        objects: Option<u64>,
        explain: impl FnOnce(&Call, Option<&str>) -> Option<String>,
    ) -> Waiting {
        let since = |at_us| Duration::from_micros(self.now_us().saturating_sub(at_us));
        let oldest = self.in_flight.oldest();
        let is_changing = oldest.as_ref().is_some_and(|it| it.action.is_some());
        let call = oldest.map(
            |CallDescription {
                 record: call,
                 id,
                 action,
             }| {
                let time = since(call.start_us);
                let why = match explain(&call, id.as_deref()) {
                    Some(why) if !why.is_empty() => format!(", {why}"),
                    _ if call.type_name.is_empty() => String::new(),
                    _ => format!(" in {}", call.method),
                };
                let earlier =
                    action.and_then(|it| self.changes.describe_earlier(it, &call.type_name));
                let earlier = earlier.map(|it| format!("; {it}")).unwrap_or_default();
                let text = format!("{}: {} s{why}{earlier}", subject(&call), time.as_secs());
                (time, text)
            },
        );

        Waiting {
            quiet: since(self.in_flight.changed_us()),
            call,
            reads: objects.map(|all| (self.in_flight.reads_done(), all)),
            changes: Some(self.changes.done()).filter(|done| *done > 0 || is_changing),
        }
    }
}

/// What a call is about, in the user's terms.
fn subject(call: &Call) -> String {
    let provider = ProviderAddress::from(&*call.provider);
    match (&call.address, call.phase) {
        (Some(address), _) => address.clone(),
        (None, _) if !call.type_name.is_empty() => call.type_name.clone(),
        (None, Phase::Configuration) => format!("configuring {}", provider.short_name()),
        (None, Phase::Schema) => format!("loading the schema of {}", provider.short_name()),
        (None, _) => format!("{} of {}", call.method, provider.short_name()),
    }
}
