//! Advice to use `--fast` or `--fast-apply`, for a run that it would serve and that lacks it.

use std::collections::BTreeMap;

use tfrelay_known_providers::{self as known_providers, KnownProvider, RequestLogForm};
use tfrelay_profile::{Call, Command, Mode, ProviderAddress};

use super::{grouped, is_decided, matters, selects, turns};
use crate::measure::addresses::ResourceKind;
use crate::measure::walks::Stage;
use crate::measure::{Measured, total_work_us, work_span, work_us};
use crate::units::Time;

/// The reads in flight that reading ahead keeps up, on an API that doesn't throttle.
const AT_ONCE: u64 = 100;
const CORES_PARALLELISM: u32 = 10;

/// The calls in flight that a `--limit` allows for the call's type.
fn limit_in_flight(run: &Measured, call: &Call) -> Option<u64> {
    let settings = &run.settings;
    let limits = settings.limits.iter().chain(&settings.shared_limits);
    let limits = limits.flat_map(|it| it.trim_end_matches(":reads").split_once('='));
    let limits = limits.filter(|(glob, _)| selects(&[glob.to_string()], call));
    limits.flat_map(|(_, count)| count.parse()).min()
}

/// Whether `--fast` keeps such reads within `-parallelism`.
pub fn is_within_parallelism(run: &Measured, read: &Call) -> bool {
    !KnownProvider::of(&read.provider).retries && limit_in_flight(run, read).is_none()
}

/// Whether a `--limit` would let more such reads go at once.
pub fn may_be_widened(run: &Measured, read: &Call) -> bool {
    is_within_parallelism(run, read) && !known_providers::runs_code(&read.type_name)
}

/// The options that lift that bound for these providers.
pub fn wider_limits<'a>(run: &Measured, providers: impl Iterator<Item = &'a str>) -> String {
    let name = |provider| ProviderAddress::from(provider).short_name().to_owned();
    let limits = providers.map(|it| format!("--limit {}={}", name(it), wider(run)));
    Vec::from_iter(limits).join(" ")
}

fn wider(run: &Measured) -> u64 {
    u64::from(run.recording.parallelism()) * 4
}

/// With an estimate: core's first read stays, and the providers then work side by side.
pub fn read_ahead(run: &Measured) -> Option<String> {
    let (recording, settings) = (run.recording, &run.settings);
    let is_possible =
        recording.header.command().is_operation() && recording.no_read_ahead.is_none();
    if !is_possible || settings.no_cache || !settings.read_ahead.is_empty() {
        return None;
    }
    let mut by_type = grouped(&recording.calls, |call| {
        (call.method == "ReadResource" && !call.was_held()).then_some(ResourceKind::of_call(call)?)
    });
    by_type.retain(|_, reads| !selects(&settings.no_read_ahead, reads[0]));
    let reads = by_type.values().flatten().copied();
    let first = work_us(reads.clone().min_by_key(|read| read.start_us)?);
    let spent = run.activity.charged(reads.clone().map(work_span));
    // No number of reads at once shortens the slowest, or a type that is served one at a time.
    let in_turns = |reads: &Vec<&Call>| Some(turns::step_us(reads)? * reads.len() as u64);
    let least = (reads
        .map(work_us)
        .chain(by_type.values().filter_map(in_turns)))
    .max()?;
    let by_provider = |bound: u64| {
        let mut times: BTreeMap<&str, u64> = BTreeMap::new();
        for (kind, reads) in &by_type {
            let at_once = match is_within_parallelism(run, reads[0]) {
                true => bound,
                false => limit_in_flight(run, reads[0]).unwrap_or(AT_ONCE).max(1),
            };
            *times.entry(kind.provider).or_default() += total_work_us(reads) / at_once;
        }
        times
    };
    let [narrow, wide] = [recording.parallelism().into(), wider(run)].map(by_provider);
    let longest = |times: &BTreeMap<&str, u64>| times.values().copied().fold(least, u64::max);
    let (time, limits, why) = match matters(longest(&narrow) - longest(&wide), run) {
        true => {
            let slower = narrow.iter().filter(|(_, time)| **time > longest(&wide));
            (
                longest(&wide),
                format!(" {}", wider_limits(run, slower.map(|it| *it.0))),
                " A limit says that the API takes so many reads at once. Without one, --fast \
                 stays within -parallelism for a provider that isn't known to retry.",
            )
        }
        false => (longest(&narrow), String::new(), ""),
    };
    let saved = spent.saturating_sub(first + time);
    matters(saved, run).then(|| {
        format!(
            "Pass --fast{limits}, which starts the reads before core asks and still makes every \
             one. This run would take about {} instead of {}, unless the API throttles.{why}",
            Time(recording.wall_us.saturating_sub(saved)),
            Time(recording.wall_us),
        )
    })
}

/// `--fast-apply` serves only a provider whose refusals tfrelay sees, and that retries them.
pub fn apply(run: &Measured, provider: &str) -> Option<String> {
    let known = KnownProvider::of(provider);
    let is_seen = known.retries && known.request_log != RequestLogForm::Sdk;
    let is_possible = run.recording.header.command().applies_a_plan() && !run.settings.no_cache;
    let instead = match run.recording.parallelism() {
        CORES_PARALLELISM => "",
        _ => " instead of -parallelism",
    };
    (is_seen && is_possible && !run.settings.fast_apply).then(|| {
        format!(
            "Pass --fast-apply{instead}, which starts each change that is ready as soon as its \
             service has quota for it."
        )
    })
}

/// A sentence to append to other advice.
pub fn merge_reads(run: &Measured, read: &Call) -> Option<String> {
    let (settings, type_name) = (&run.settings, &read.type_name);
    let options = [&*settings.merge_reads, &settings.no_merge_reads];
    let advice = match known_providers::look_ups().any(|name| name == type_name) {
        true => " Or pass --fast, which sends it once.".into(),
        false => format!(" Or pass --merge-reads {type_name}, if reading it has no effect."),
    };
    (is_planning(run, read) && !is_decided(run, &options, read)).then_some(advice)
}

pub fn split_sets(run: &Measured, calls: &[&Call]) -> Option<String> {
    let (recording, settings) = (run.recording, &run.settings);
    let is_validation = recording.header.command() == Command::Validate;
    let call = calls
        .iter()
        .find(|it| is_validation || is_planning(run, it))?;
    let is_decided = is_decided(run, &[&settings.split_sets, &settings.no_split_sets], call);
    let is_plan = |it: &&Call| it.method == "PlanResourceChange" && it.type_name == call.type_name;
    let mut plans = recording.calls.iter().filter(is_plan);
    let unless = match plans.clone().any(|it| it.number > 0) {
        true => "",
        false => ", unless the type is written with SDKv2",
    };
    (!is_decided && call.mode == Some(Mode::Managed) && !plans.any(|it| it.legacy_sdk)).then(|| {
        format!("Pass --fast, which has the provider work on the set in small pieces{unless}.")
    })
}

fn is_planning(run: &Measured, call: &Call) -> bool {
    let is_operation = run.recording.header.command().is_operation();
    is_operation && run.stage_at(call.start_us) == Some(Stage::Plan)
}
