//! `instance-fan-out`, `for-each-expression` and `no-op-conditions`: work that core repeats for
//! every instance. They go by core's CPU time, which a loaded machine hardly changes.

use std::collections::BTreeMap;

use tfrelay_profile::{Block, Call, Phase, Repetition};

use super::Finding;
use crate::measure::Measured;
use crate::measure::addresses::{BlockLocation, ResourceKind};
use crate::measure::walks::Stage;
use crate::units::{MILLISECOND, SECOND, Time, counted, listed, number};

/// With fewer instances, work that grows with their square is still small.
const MANY: u64 = 100;
/// The CPU time that core may use for an ordinary instance, and for each byte that it plans.
const PER_INSTANCE: u64 = 3 * MILLISECOND / 2;
const PER_BYTE: u64 = 3;

/// What one kind of block cost core.
#[derive(Default)]
struct Work {
    cpu_us: u64,
    /// Plans of resources and reads of data sources.
    evaluations: u64,
    evaluated_bytes: u64,
    loaded_from_state: u64,
    applied: u64,
    /// The evaluations in the walk that had the most.
    instances: u64,
}

impl Work {
    /// The CPU time beyond what as many ordinary instances take, if that is a real loss.
    fn excess(&self, visits: u64, run: &Measured) -> Option<Time> {
        let for_bytes = self.evaluated_bytes.saturating_mul(PER_BYTE);
        let ordinary = for_bytes.saturating_add(visits * PER_INSTANCE);
        let excess = self.cpu_us.saturating_sub(ordinary);
        let whole = run.recording.core_cpu(0, run.recording.wall_us);
        (excess >= SECOND.max(whole / 10)).then_some(Time(excess))
    }
}

type WorkByKind<'a> = BTreeMap<ResourceKind<'a>, Work>;

/// Core evaluates an instance and then calls the provider about it, so the CPU time since the
/// call before goes to each call's kind.
fn work_in<'a>(run: &Measured, walks: impl IntoIterator<Item = &'a [Call]>) -> WorkByKind<'a> {
    let mut by_kind = WorkByKind::new();
    for calls in walks {
        let mut instances: BTreeMap<_, u64> = BTreeMap::new();
        for (before, call) in calls.iter().zip(calls.iter().skip(1)) {
            let Some(kind) = ResourceKind::of_call(call).filter(|_| call.configured) else {
                continue;
            };
            let work = by_kind.entry(kind).or_default();
            work.cpu_us += run.recording.core_cpu(before.start_us, call.start_us);
            work.loaded_from_state += u64::from(call.method == "UpgradeResourceState");
            work.applied += u64::from(call.phase == Phase::Applying);
            if call.phase == Phase::Planning || call.method == "ReadDataSource" {
                let seen = instances.entry(kind).or_default();
                *seen += 1;
                work.instances = work.instances.max(*seen);
                work.evaluations += 1;
                work.evaluated_bytes = work.evaluated_bytes.saturating_add(call.response_bytes);
            }
        }
    }
    by_kind
}

pub fn find(run: &Measured) -> Vec<Finding> {
    let mut findings = Vec::new();
    let whole = work_in(run, run.calls_by_walk());
    for (&kind, work) in whole.iter().filter(|(_, work)| work.instances >= MANY) {
        if let Some(cost) = work.excess(work.evaluations + work.applied, run) {
            let blocks = &likely_blocks(run, kind);
            let shared = match blocks.len() {
                0 | 1 => String::new(),
                count => format!(" in {count} blocks"),
            };
            let measured = format!(
                "Core used {} of CPU on {} of {}{shared}, {} for each.",
                Time(work.cpu_us),
                counted(work.instances, "instance"),
                kind.type_name,
                Time(work.cpu_us / work.instances),
            );
            findings.extend(fan_out(run, blocks, &whole, &measured, cost));
            findings.extend(for_each_expression(blocks, &measured, cost));
        }
    }
    let applies = run.walks.iter().filter(|walk| walk.stage == Stage::Apply);
    for (kind, work) in work_in(run, applies.map(|walk| run.calls_in(walk))) {
        findings.extend(no_op_conditions(run, kind, &work));
    }
    findings
}

/// Those that are known to have instances come first, since a finding names only a few.
fn likely_blocks<'a>(run: &Measured<'a>, kind: ResourceKind<'a>) -> Vec<&'a Block> {
    let mut blocks = run.addresses.blocks(kind).to_vec();
    blocks.sort_by_key(|block| !run.addresses.has_instances(block));
    blocks
}

/// Calls don't tell blocks of one type apart, so a finding names each that has the pattern.
fn subject(blocks: &[&Block]) -> String {
    listed(blocks.iter().map(|b| b.address.clone()), blocks.len())
}

fn places(blocks: &[&Block]) -> String {
    let places = blocks.iter().map(|&b| BlockLocation::from(b).to_string());
    listed(places, blocks.len())
}

fn fan_out(
    run: &Measured,
    blocks: &[&Block],
    by_kind: &WorkByKind,
    measured: &str,
    cost_ms: Time,
) -> Option<Finding> {
    let repeated = |block: &Block| block.repetition != Repetition::Single;
    let large = |block: &&Block| {
        let work = by_kind.get(&ResourceKind::of_block(block));
        repeated(block) && work.is_some_and(|work| work.instances >= MANY)
    };
    let (mut referrers, mut targets) = (Vec::new(), BTreeMap::new());
    for &block in blocks.iter().filter(|block| repeated(block)) {
        let named = block.refers_to.iter().filter(|to| **to != block.address);
        let named = named.filter_map(|address| run.addresses.block(address));
        let named: Vec<_> = named.filter(large).collect();
        referrers.extend((!named.is_empty()).then_some(block));
        targets.extend(named.into_iter().map(|target| (&target.address, target)));
    }
    let targets: Vec<_> = targets.into_values().collect();
    let target = &targets.first()?.address;
    Some(Finding {
        id: "instance-fan-out",
        subject: subject(&referrers),
        evidence: format!(
            "Every instance of {} refers to {}, and core gathers all of that resource's instances \
             again for each. {measured}",
            places(&referrers),
            places(&targets),
        ),
        advice: format!(
            "Refer to a local that holds just the attributes you need, since core evaluates a \
             local only once: {{ for key, item in {target} : key => item.id }}"
        ),
        cost_ms,
    })
}

fn for_each_expression(blocks: &[&Block], measured: &str, cost_ms: Time) -> Option<Finding> {
    let mut blocks = blocks.to_vec();
    blocks.retain(|block| block.repetition == Repetition::ForEachExpression);
    (!blocks.is_empty()).then(|| Finding {
        id: "for-each-expression",
        subject: subject(&blocks),
        evidence: format!(
            "The for_each of {} computes its collection in place, and core computes it again for \
             every instance. {measured}",
            places(&blocks),
        ),
        advice: "Compute the collection in a local, as a map rather than a set, and write \
                 for_each = local.NAME. The instances keep their keys."
            .into(),
        cost_ms,
    })
}

/// An apply loads an unchanged instance from the state only to check its conditions.
fn no_op_conditions(run: &Measured, kind: ResourceKind, work: &Work) -> Option<Finding> {
    let mut blocks = likely_blocks(run, kind);
    blocks.retain(|block| block.conditions);
    let unchanged = work.loaded_from_state.saturating_sub(work.applied);
    if blocks.is_empty() || unchanged < MANY {
        return None;
    }
    // Changed instances cost the same with or without conditions.
    let share = unchanged as f64 / work.loaded_from_state as f64;
    let cost_ms = Time((work.excess(work.applied, run)?.0 as f64 * share) as u64);
    Some(Finding {
        id: "no-op-conditions",
        subject: subject(&blocks),
        evidence: format!(
            "The apply changed {} of {}, but revisited {} unchanged ones for the conditions of {}. \
             Core used {} of CPU on them.",
            counted(work.applied, "instance"),
            kind.type_name,
            number(unchanged),
            places(&blocks),
            Time(work.cpu_us),
        ),
        advice: "Check all the instances in one condition, such as an output's precondition with \
                 alltrue([for ...]), or check their input in a variable's validation. An output's \
                 precondition fails the run too, but doesn't hold back dependent resources."
            .into(),
        cost_ms,
    })
}
