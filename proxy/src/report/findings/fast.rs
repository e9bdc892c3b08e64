//! Advice to use `--fast`, for a run that it would have served and that doesn't use it yet.

use super::{covers, matters};
use crate::address::ProviderAddress;
use crate::command::Command;
use crate::known_providers;
use crate::profile::{Call, Mode, Settings};
use crate::report::measure::walks::Stage;
use crate::report::measure::{Measured, work_span, work_us};
use crate::report::units::Time;

/// The reads in flight that reading ahead keeps up, on an API that doesn't throttle.
const AT_ONCE: u64 = 100;

fn settings(run: &Measured) -> Settings {
    run.recording.header.settings.clone().unwrap_or_default()
}

/// Whether the globs name the call's type or its provider.
fn names(globs: &[String], call: &Call) -> bool {
    let provider = ProviderAddress::from(&*call.provider);
    let mut names = provider.names().chain([call.type_name.as_str()]);
    names.any(|name| covers(globs, name))
}

/// With an estimate: core's first read stays, and the others end together with the slowest.
pub fn read_ahead(run: &Measured) -> Option<String> {
    let (recording, settings) = (run.recording, settings(run));
    let is_possible =
        recording.header.command().is_operation() && recording.no_read_ahead.is_none();
    let is_decided = settings.no_cache || !settings.read_ahead.is_empty();
    let reads = recording
        .calls
        .iter()
        .filter(|call| call.method == "ReadResource");
    let reads = reads.filter(|call| !call.was_held() && !names(&settings.no_read_ahead, call));
    let times = reads.clone().map(work_us);
    let rest = times
        .clone()
        .max()?
        .max(times.clone().sum::<u64>() / AT_ONCE);
    let left = times.clone().next()? + rest;
    let saved = run
        .activity
        .charged(reads.map(work_span))
        .saturating_sub(left);
    (is_possible && !is_decided && matters(saved, run)).then(|| {
        format!(
            "Pass --fast, which starts the reads before core asks and still makes every one. This \
             run would take about {} instead of {}, unless the API throttles.",
            Time(recording.wall_us.saturating_sub(saved)),
            Time(recording.wall_us),
        )
    })
}

pub fn merge_reads(run: &Measured, read: &Call) -> Option<String> {
    let (settings, type_name) = (settings(run), &read.type_name);
    let is_decided = settings.no_cache
        || names(&settings.merge_reads, read)
        || names(&settings.no_merge_reads, read);
    let advice = match known_providers::look_ups().any(|name| name == type_name) {
        true => "Or pass --fast, which sends it once.".into(),
        false => format!("Or pass --merge-reads {type_name}, if reading it has no effect."),
    };
    (is_planning(run, read) && !is_decided).then_some(advice)
}

pub fn split_sets(run: &Measured, calls: &[&Call]) -> Option<&'static str> {
    let settings = settings(run);
    let is_validation = run.recording.header.command() == Command::Validate;
    let call = calls
        .iter()
        .find(|call| is_validation || is_planning(run, call))?;
    let is_decided = settings.no_cache
        || names(&settings.split_sets, call)
        || names(&settings.no_split_sets, call);
    (!is_decided && call.mode == Some(Mode::Managed)).then_some(
        "Pass --fast, which has the provider work on the set in small pieces, unless the type is \
         written with SDKv2.",
    )
}

fn is_planning(run: &Measured, call: &Call) -> bool {
    let walk = run
        .walks
        .iter()
        .find(|walk| walk.span.contains(&call.start_us));
    run.recording.header.command().is_operation()
        && walk.is_some_and(|walk| walk.stage == Stage::Plan)
}
