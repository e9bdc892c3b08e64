//! Collects all that a run has to say: profile records, spans, and messages for the user.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::event::Event;
use crate::profile::{CacheOutcome, Call, Origin, Record};
use crate::telemetry::Telemetry;

/// A call that has run this long is named on the terminal.
const LONG_CALL_US: u64 = 10_000_000;

struct InFlight {
    start_us: u64,
    /// Taken when it has been announced.
    subject: Option<String>,
}

/// A call whose record is still to be written.
pub struct Ticket {
    /// None for tfrelay's own calls, which core doesn't wait for as such.
    number: Option<u64>,
    _token: TaskTrackerToken,
}

#[derive(Default)]
struct Ledger {
    profile: Vec<u8>,
    notices: Vec<Event>,
    warned: BTreeSet<String>,
    tickets: u64,
    in_flight: HashMap<u64, InFlight>,
    busy_since_us: u64,
    busy_us: u64,
    requests: HashMap<blake3::Hash, u32>,
    origins: HashMap<Vec<String>, u32>,
    /// By type.
    replayed_plans: BTreeMap<String, u64>,
}

pub struct Recorder {
    pub telemetry: Telemetry,
    /// Whatever still has a record to write.
    pub tasks: TaskTracker,
    began: Instant,
    recording: bool,
    connections: AtomicU32,
    processes: AtomicU32,
    ledger: Mutex<Ledger>,
}

impl Recorder {
    pub fn new(telemetry: Telemetry, began: Instant, recording: bool) -> Self {
        Self {
            telemetry,
            tasks: TaskTracker::new(),
            began,
            recording,
            connections: 0.into(),
            processes: 0.into(),
            ledger: Mutex::default(),
        }
    }

    pub fn now_us(&self) -> u64 {
        self.us_at(tokio::time::Instant::now())
    }

    pub(super) fn us_at(&self, moment: tokio::time::Instant) -> u64 {
        (moment.into_std() - self.began).as_micros() as u64
    }

    pub(super) fn is_recording(&self) -> bool {
        self.recording
    }

    pub fn record(&self, record: &Record) {
        if self.recording {
            record.append_to(&mut self.ledger.lock().profile);
        }
    }

    /// Says each thing once.
    pub fn warn(&self, text: &str) {
        if self.ledger.lock().warned.insert(text.into()) {
            self.ledger
                .lock()
                .notices
                .push(Event::Warning(format!("tfrelay: {text}\n")));
        }
    }

    pub(super) fn fail(&self, text: &str) {
        if self.ledger.lock().warned.insert(text.into()) {
            self.tell(format!("tfrelay: {text}\n"));
        }
    }

    pub(super) fn tell(&self, text: String) {
        self.ledger.lock().notices.push(Event::Notice(text));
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

    /// A number, since even a hash would let a reader confirm a guessed value.
    pub(super) fn number_request(&self, digest: blake3::Hash) -> u32 {
        let requests = &mut self.ledger.lock().requests;
        let next = requests.len() as u32 + 1;
        *requests.entry(digest).or_insert(next)
    }

    /// Writes each list of blocks once.
    pub(super) fn number_origin(&self, blocks: Vec<String>) -> u32 {
        let Ledger {
            origins, profile, ..
        } = &mut *self.ledger.lock();
        let arguments = origins.len() as u32 + 1;
        *origins.entry(blocks).or_insert_with_key(|blocks| {
            let (address, blocks) = match &blocks[..] {
                [only] => (Some(only.clone()), Vec::new()),
                _ => (None, blocks.clone()),
            };
            Record::Origin(Origin {
                arguments,
                address,
                blocks,
            })
            .append_to(profile);
            arguments
        })
    }

    pub(super) fn call_began(&self, call: &Call) -> Ticket {
        Ticket {
            number: call.purpose.is_none().then(|| self.core_waits_for(call)),
            _token: self.tasks.token(),
        }
    }

    fn core_waits_for(&self, call: &Call) -> u64 {
        let mut ledger = self.ledger.lock();
        if ledger.in_flight.is_empty() {
            ledger.busy_since_us = call.start_us;
        }
        ledger.tickets += 1;
        let ticket = ledger.tickets;
        ledger.in_flight.insert(
            ticket,
            InFlight {
                start_us: call.start_us,
                subject: Some(subject(call)),
            },
        );
        ticket
    }

    pub(super) fn call_ended(&self, ticket: &Ticket, call: Call, is_plan: bool) {
        if call.cache == CacheOutcome::Differed {
            self.warn(&format!(
                "--verify: the cached answer to {} differs from the live one, and was evicted",
                subject(&call)
            ));
        }
        let mut ledger = self.ledger.lock();
        if is_plan && call.cache.is_cached() {
            *ledger
                .replayed_plans
                .entry(call.type_name.clone())
                .or_default() += 1;
        }
        if self.recording {
            let record = match call.purpose {
                Some(_) => Record::OwnCall(call),
                None => Record::Call(call),
            };
            record.append_to(&mut ledger.profile);
        }
        let ended = ticket
            .number
            .and_then(|number| ledger.in_flight.remove(&number));
        if ended.is_some() && ledger.in_flight.is_empty() {
            ledger.busy_us += self.now_us() - ledger.busy_since_us;
        }
    }

    /// The time with at least one call in flight.
    pub fn busy_us(&self) -> u64 {
        self.ledger.lock().busy_us
    }

    /// Nothing checks a cached "no changes", so the user must know that there were any.
    pub fn warn_of_replayed_plans(&self) {
        let replayed = std::mem::take(&mut self.ledger.lock().replayed_plans);
        let count: u64 = replayed.values().sum();
        if count > 0 {
            let types = Vec::from_iter(replayed.into_keys()).join(", ");
            let answers = if count == 1 { "answer" } else { "answers" };
            self.warn(&format!(
                "this plan used {count} cached plan {answers} (--cache-plan) for {types}"
            ));
        }
    }

    /// What has come up since the last time.
    pub fn drain(&self) -> Vec<Event> {
        let (now_us, mut ledger) = (self.now_us(), self.ledger.lock());
        let long = ledger
            .in_flight
            .values_mut()
            .filter(|call| now_us > call.start_us + LONG_CALL_US);
        let long: BTreeSet<_> = long.filter_map(|call| call.subject.take()).collect();
        let progress = long.iter().map(|subject| {
            Event::Progress(format!("tfrelay: {subject} has been running for 10 s\n"))
        });
        let mut events: Vec<_> = progress.chain(ledger.notices.drain(..)).collect();
        if !ledger.profile.is_empty() {
            events.push(Event::Profile(std::mem::take(&mut ledger.profile)));
        }
        events
    }
}

fn subject(call: &Call) -> String {
    let of = if call.type_name.is_empty() {
        &call.provider
    } else {
        &call.type_name
    };
    format!("{} of {}", call.method, of.escape_debug())
}
