//! `large-set`: a provider that compares every element of a set with every other.

use tfrelay_profile::{CacheOutcome, Call, Command, Phase};

use super::{Finding, Kind, covers, fast, grouped, is_decided, matters};
use crate::measure::{Measured, covered_work_us, work_us};
use crate::units::{Time, counted};

const LARGE: u64 = 50;

/// Reads and applies wait for a network, which would explain their time as well as a set does.
fn computes_only(call: &Call) -> bool {
    matches!(call.phase, Phase::Validation | Phase::Planning)
        || call.method == "UpgradeResourceState"
}

/// A plan can wait for a network too, and then its process uses next to no CPU. A quarter leaves
/// room for a busy machine.
fn computed(run: &Measured, calls: &[&Call], wall_us: u64) -> bool {
    let ends = run.recording.process_ends.iter();
    let own = ends.filter(|end| calls.iter().any(|call| call.process == Some(end.process)));
    own.map(|end| end.cpu_us).sum::<u64>() >= wall_us / 4
}

pub fn find(run: &Measured) -> impl Iterator<Item = Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        let set = call.largest_set.as_ref()?;
        let slow = computes_only(call)
            && !call.cache.is_cached()
            && call.shortcut.is_none()
            && work_us(call) >= Call::SLOW_US;
        (slow && set.elements >= LARGE).then_some((&call.type_name, &set.attribute))
    });
    groups.into_iter().filter_map(|((type_name, set), calls)| {
        let lost = covered_work_us(&calls);
        let slowest = calls.iter().max_by_key(|call| work_us(call))?;
        let elements = slowest.largest_set.as_ref()?.elements;
        (matters(lost, run) && computed(run, &calls, lost)).then(|| Finding {
            id: Kind::LargeSet,
            subject: format!("{type_name}.{set}"),
            evidence: format!(
                "{} took {} for {}, whose set {set} has {}. {} with this set took {} in all.",
                slowest.method,
                Time(work_us(slowest)),
                run.addresses.origin(slowest),
                counted(elements, "element"),
                counted(calls.len() as u64, "slow call"),
                Time(lost),
            ),
            advice: format!(
                "A provider's work on a set can grow with the square of its size. {}the \
                 elements over several resources, or use a list if the provider offers one.{}",
                fast::split_sets(run, &calls)
                    .map_or("Split ".into(), |fast| format!("{fast} Or split ")),
                plan_cache(run, &calls).unwrap_or_default(),
            ),
            cost_ms: Time(lost),
        })
    })
}

/// Offers the plan cache only to a run that it would have served, and that doesn't use it yet.
fn plan_cache(run: &Measured, calls: &[&Call]) -> Option<String> {
    let settings = &run.settings;
    let plan = calls.iter().find(|call| call.phase != Phase::Validation)?;
    let type_name = &plan.type_name;
    let is_off = settings.verify || run.recording.header.command() != Command::Plan;
    let is_on = plan.cache != CacheOutcome::Live || covers(&settings.cache_plan, type_name);
    (!is_off && !is_on && !is_decided(run, &[&settings.cache_exclude], plan)).then(|| {
        format!(
            " Or replay unchanged plans with --cache-plan {type_name}, unless this type's plan \
             depends on the clock or the network."
        )
    })
}
