//! Cuts a run into slices in which nothing starts or ends, and judges how busy core was in each.

use std::ops::Range;

use tfrelay_profile::Phase;

use super::{held_span, work_us};
use crate::recording::Recording;
use crate::units::{MILLISECOND, SECOND, ratio};

/// Whatever core does beside a call this long, the run is waiting for the call.
const LONG_CALL: u64 = SECOND;
/// Core is waiting when it uses next to no CPU for this long on both sides of a moment.
const QUIET_SPELL: u64 = 250 * MILLISECOND;

pub const PHASES: [Phase; 7] = [
    Phase::Schema,
    Phase::Validation,
    Phase::Configuration,
    Phase::Refresh,
    Phase::Planning,
    Phase::Applying,
    Phase::Other,
];

#[derive(Clone, Default)]
pub struct Slice {
    pub span: Range<u64>,
    /// Calls being answered, in the order of [`PHASES`].
    pub working: [u32; PHASES.len()],
    /// Those of them that a `--limit` holds back.
    pub held: [u32; PHASES.len()],
    /// Calls waiting for a process.
    pub waiting: u32,
    pub package_checks: u32,
    pub process_starts: u32,
    pub state_pulls: u32,
    long_calls: u32,
    pub core: CoreUse,
}

#[derive(Clone, Copy, Default)]
pub enum CoreUse {
    #[default]
    Absent,
    /// No call is in flight and core uses no CPU: a backend, a lock, a prompt or a provisioner.
    Waiting,
    /// The share of the slice that is core's. The rest belongs to the calls in flight.
    Working(f64),
}

impl Slice {
    pub fn length(&self) -> u64 {
        self.span.end - self.span.start
    }

    pub fn in_flight(&self) -> u32 {
        self.waiting + self.working.iter().sum::<u32>()
    }

    fn counter(&mut self, counter: Ongoing) -> &mut u32 {
        match counter {
            Ongoing::Working(phase) => &mut self.working[phase as usize],
            Ongoing::Held(phase) => &mut self.held[phase as usize],
            Ongoing::Waiting => &mut self.waiting,
            Ongoing::PackageChecks => &mut self.package_checks,
            Ongoing::ProcessStarts => &mut self.process_starts,
            Ongoing::StatePulls => &mut self.state_pulls,
            Ongoing::LongCalls => &mut self.long_calls,
        }
    }
}

#[derive(Clone, Copy)]
enum Ongoing {
    Working(Phase),
    Held(Phase),
    Waiting,
    PackageChecks,
    ProcessStarts,
    StatePulls,
    LongCalls,
}

enum Boundary {
    Begin(Ongoing),
    End(Ongoing),
    Cut,
}

/// Slices that cover the wall time exactly, in order.
pub struct Activity(Vec<Slice>);

impl Activity {
    /// No slice straddles one of the `cuts`.
    pub fn of(recording: &Recording, cuts: impl Iterator<Item = u64>) -> Self {
        let mut events = events(recording);
        let samples = recording.samples.iter().map(|&(at_us, _)| at_us);
        let life = recording.core_start_us..recording.core_exit_us();
        let ends = [life.start, life.end, recording.wall_us];
        let cuts = cuts.chain(samples).chain(ends);
        events.extend(cuts.map(|at_us| (at_us, Boundary::Cut)));
        events.sort_unstable_by_key(|&(at_us, _)| at_us);

        let mut slices = Vec::with_capacity(events.len());
        let mut current = Slice::default();
        for (at_us, event) in events {
            if at_us > current.span.end {
                current.span = current.span.end..at_us;
                slices.push(current.clone());
            }
            match event {
                Boundary::Begin(counter) => *current.counter(counter) += 1,
                Boundary::End(counter) => *current.counter(counter) -= 1,
                Boundary::Cut => {}
            }
        }

        let mut activity = Self(slices);
        let alive = activity.positions(life);
        let samples = &recording.samples;
        let sample = |slice: &Slice| samples.partition_point(|&(at, _)| at <= slice.span.start);
        for window in activity.0[alive].chunk_by_mut(|a, b| sample(a) == sample(b)) {
            judge_core(window, recording);
        }
        activity
    }

    /// The slices that overlap a span.
    pub fn during(&self, span: Range<u64>) -> &[Slice] {
        &self.0[self.positions(span)]
    }

    fn positions(&self, span: Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|slice| slice.span.end <= span.start);
        let end = self.0.partition_point(|slice| slice.span.start < span.end);
        first..end.max(first)
    }

    /// The wall time that the account gives to the calls with these spans, less a `state pull`.
    pub fn charged(&self, spans: impl Iterator<Item = Range<u64>>) -> u64 {
        let slices = spans.flat_map(|span| self.during(span));
        let shares = slices.map(|slice| match slice.core {
            _ if slice.state_pulls > 0 && slice.working[Phase::Schema as usize] > 0 => 0.0,
            CoreUse::Working(core) => {
                (1.0 - core) * slice.length() as f64 / f64::from(slice.in_flight().max(1))
            }
            CoreUse::Absent | CoreUse::Waiting => 0.0,
        });
        shares.sum::<f64>() as u64
    }

    pub fn mean_in_flight(&self, span: Range<u64>) -> f64 {
        let slices = self.during(span.clone()).iter();
        let call_time = slices.map(|slice| {
            let overlap = slice.span.end.min(span.end) - slice.span.start.max(span.start);
            overlap * u64::from(slice.in_flight())
        });
        ratio(call_time.sum(), span.end - span.start)
    }
}

fn events(recording: &Recording) -> Vec<(u64, Boundary)> {
    let mut events = Vec::with_capacity(2 * recording.calls.len());
    let mut count = |start_us: u64, duration_us: u64, counter| {
        if duration_us > 0 {
            events.push((start_us, Boundary::Begin(counter)));
            events.push((start_us + duration_us, Boundary::End(counter)));
        }
    };
    for call in &recording.calls {
        let working = Ongoing::Working(call.phase);
        count(call.start_us, call.waited_us, Ongoing::Waiting);
        count(call.start_us + call.waited_us, work_us(call), working);
        if call.was_held() && recording.has_limits() {
            let held = held_span(call);
            count(held.start, held.end - held.start, Ongoing::Held(call.phase));
        }
        if work_us(call).max(call.waited_us) >= LONG_CALL {
            count(call.start_us, call.duration_us, Ongoing::LongCalls);
        }
    }
    for check in &recording.package_checks {
        count(check.start_us, check.duration_us, Ongoing::PackageChecks);
    }
    for start in &recording.process_starts {
        count(start.start_us, start.duration_us, Ongoing::ProcessStarts);
    }
    for pull in &recording.state_pulls {
        count(pull.start_us, pull.duration_us, Ongoing::StatePulls);
    }
    events
}

/// Judges the slices between two samples. Time with no call in flight is core's. CPU time beyond
/// that was used beside the calls, and claims as much of their time, unless they held core back.
fn judge_core(window: &mut [Slice], recording: &Recording) {
    let (from, to) = (window[0].span.start, window[window.len() - 1].span.end);
    let free = window.iter().filter(|slice| slice.in_flight() == 0);
    let free: u64 = free.map(Slice::length).sum();
    let beside_calls = recording.core_cpu(from, to).saturating_sub(free);
    let busy = ratio(beside_calls, to - from - free).min(1.0);

    let sampled = recording.samples.last().is_some_and(|&(at, _)| at >= to);
    let nearby = recording.core_cpu(from.saturating_sub(QUIET_SPELL), to + QUIET_SPELL);
    let quiet = sampled && nearby <= QUIET_SPELL / 25;

    for slice in window {
        slice.core = match slice.in_flight() {
            0 if quiet => CoreUse::Waiting,
            0 => CoreUse::Working(1.0),
            _ if slice.long_calls > 0 => CoreUse::Working(0.0),
            calls if calls >= recording.slots() => CoreUse::Working(0.0),
            _ => CoreUse::Working(busy),
        };
    }
}
