//! Advice to use `--fast`, for a run that it would have served and that doesn't use it yet.

use tfrelay_known_providers::{self as known_providers, KnownProvider};
use tfrelay_profile::{Call, Command, Mode, ProviderAddress};

use super::{grouped, is_decided, matters, selects};
use crate::measure::addresses::ResourceKind;
use crate::measure::walks::Stage;
use crate::measure::{Measured, total_work_us, work_span, work_us};
use crate::units::Time;

/// The reads in flight that reading ahead keeps up, on an API that doesn't throttle.
const AT_ONCE: u64 = 100;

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

/// The option that lifts that bound.
pub fn wider_limit(run: &Measured, read: &Call) -> String {
    let provider = ProviderAddress::from(&*read.provider);
    format!("--limit {}={}", provider.short_name(), wider(run))
}

pub fn wider(run: &Measured) -> u64 {
    u64::from(run.recording.parallelism()) * 4
}

/// With an estimate: core's first read stays, and the others end together with the slowest.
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
    let slowest = reads.clone().map(work_us).max()?;
    let spent = run.activity.charged(reads.map(work_span));
    let saved = |bound: u64| {
        let at_once = |read| match is_within_parallelism(run, read) {
            true => bound,
            false => limit_in_flight(run, read).unwrap_or(AT_ONCE).max(1),
        };
        let times = by_type
            .values()
            .map(|it| total_work_us(it) / at_once(it[0]));
        spent.saturating_sub(first + slowest.max(times.sum()))
    };
    let (narrow, wide) = (saved(recording.parallelism().into()), saved(wider(run)));
    let types = by_type.values();
    let bounded = types.filter(|reads| is_within_parallelism(run, reads[0]));
    let (saved, limit, why) = match bounded.max_by_key(|reads| total_work_us(reads)) {
        Some(reads) if matters(wide - narrow, run) => (
            wide,
            format!(" {}", wider_limit(run, reads[0])),
            " The limit says that the API takes so many reads at once. Without it, --fast stays \
             within -parallelism for a provider that isn't known to retry.",
        ),
        _ => (narrow, String::new(), ""),
    };
    matters(saved, run).then(|| {
        format!(
            "Pass --fast{limit}, which starts the reads before core asks and still makes every \
             one. This run would take about {} instead of {}, unless the API throttles.{why}",
            Time(recording.wall_us.saturating_sub(saved)),
            Time(recording.wall_us),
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
    let walk = run.walks.iter().find(|it| it.span.contains(&call.start_us));
    run.recording.header.command().is_operation() && walk.is_some_and(|it| it.stage == Stage::Plan)
}
