//! What the parts of `--fast`, and the limits, did in a run.

use std::collections::BTreeMap;

use serde::Serialize;
use tfrelay_profile::{Call, ReadAheadOutcome, Shortcut};

use super::recording::Recording;
use super::split_sets::{self, SplitSet};
use super::units::Time;

#[derive(Default, Serialize)]
pub struct Shortcuts {
    /// None unless it was asked for.
    pub read_ahead: Option<ReadAhead>,
    /// The reads that shared another's answer, by data source.
    pub merged_reads: BTreeMap<String, u64>,
    pub split_sets: Vec<SplitSet>,
    pub reused_reads: ReusedReads,
    /// By type.
    pub limit_waits: BTreeMap<String, LimitWait>,
    #[serde(skip)]
    pub has_limits: bool,
}

#[derive(Serialize)]
pub struct ReadAhead {
    pub core_reads: u64,
    /// Those of core's reads that a read ahead answered.
    pub used: u64,
    pub dropped: BTreeMap<ReadAheadOutcome, u64>,
    /// Why the run couldn't be read ahead at all.
    pub obstacle: Option<String>,
}

#[derive(Default, Serialize)]
pub struct ReusedReads {
    pub count: u64,
    pub oldest_ms: Time,
}

#[derive(Default, Serialize)]
pub struct LimitWait {
    pub calls: u64,
    /// Waits overlap, so this can be more than the wall time.
    pub total_ms: Time,
}

impl Shortcuts {
    pub fn of(recording: &Recording) -> Self {
        let mut all = Self {
            read_ahead: read_ahead(recording),
            split_sets: split_sets::of(recording),
            has_limits: recording.has_limits(),
            ..Self::default()
        };
        for call in recording.calls.iter().chain(&recording.own_calls) {
            if call.shortcut == Some(Shortcut::Reused) {
                all.reused_reads.count += 1;
                all.reused_reads.oldest_ms = all.reused_reads.oldest_ms.max(Time(call.age_us));
            }
            if call.shortcut == Some(Shortcut::Merged) {
                *all.merged_reads.entry(call.type_name.clone()).or_default() += 1;
            }
            if call.was_held() {
                let wait = all.limit_waits.entry(call.type_name.clone()).or_default();
                wait.calls += 1;
                wait.total_ms.0 += call.limited_us - call.paced_us;
            }
        }
        all
    }
}

fn read_ahead(recording: &Recording) -> Option<ReadAhead> {
    let is_read = |call: &&Call| call.method == "ReadResource";
    let (mut core_reads, mut used, mut dropped) = (0, 0, BTreeMap::new());
    for read in recording.calls.iter().filter(is_read) {
        core_reads += 1;
        used += u64::from(read.shortcut == Some(Shortcut::ReadAhead));
    }
    for read in recording.own_calls.iter().filter(is_read) {
        if let Some(fate) = read.fate.filter(|fate| *fate != ReadAheadOutcome::Used) {
            *dropped.entry(fate).or_default() += 1;
        }
    }
    let settings = recording.header.settings.as_ref();
    let is_wanted = settings.is_some_and(|settings| !settings.read_ahead.is_empty());
    (is_wanted || used > 0).then(|| ReadAhead {
        core_reads,
        used,
        dropped,
        obstacle: recording.no_read_ahead.clone(),
    })
}
