//! `instance-fan-out`, `for-each-expression`, `no-op-conditions` and `many-changes`: work that core
//! repeats for every instance. They go by core's CPU time, which a loaded machine hardly changes.

use std::collections::{BTreeMap, HashMap};

use tfrelay_profile::{Block, Call, Phase, Repetition, without_keys};

use super::{Finding, Kind, fan_out, matters};
use crate::measure::Measured;
use crate::measure::addresses::{BlockLocation, ResourceKind};
use crate::measure::walks::Stage;
use crate::units::{MILLISECOND, Time, counted, listed, number};

/// With fewer instances, work that grows with their square is still small.
pub const MANY: u64 = 100;
/// The CPU time that core may use for an ordinary instance, and for each byte that it plans.
const PER_INSTANCE: u64 = 3 * MILLISECOND / 2;
const PER_BYTE: u64 = 3;

/// What one kind of block cost core in one walk.
#[derive(Default)]
pub struct Work {
    cpu_us: u64,
    /// Plans of resources and reads of data sources.
    pub instances: u64,
    bytes: u64,
    /// The CPU time and the bytes of the first [`MANY`] of them.
    first: (u64, u64),
    /// How many of them are known to be each block's.
    named: HashMap<String, u64>,
    loaded_from_state: u64,
    applied: u64,
}

pub type WorkByKind<'a> = BTreeMap<ResourceKind<'a>, Work>;

impl Work {
    /// The CPU time beyond what so many ordinary instances take, if that at least doubles it.
    pub fn excess(&self, visits: u64) -> Option<u64> {
        let ordinary = (self.bytes.saturating_mul(PER_BYTE)).saturating_add(visits * PER_INSTANCE);
        Some(self.cpu_us.saturating_sub(ordinary)).filter(|excess| *excess >= ordinary)
    }

    /// As [`Self::excess`], for a planning walk.
    pub fn planning_excess(&self) -> Option<u64> {
        self.excess(self.instances + self.loaded_from_state / 2)
    }

    /// The CPU time beyond what all would have taken at the pace of the first, if that is a third.
    pub fn rise(&self) -> Option<u64> {
        let net = |cpu_us: u64, bytes: u64| cpu_us.saturating_sub(bytes.saturating_mul(PER_BYTE));
        let steady = net(self.first.0, self.first.1) / MANY * self.instances;
        let rise = net(self.cpu_us, self.bytes).saturating_sub(steady);
        (self.instances >= 2 * MANY && rise >= self.cpu_us / 3).then_some(rise)
    }

    /// The block's instances, where the configuration or the calls say.
    pub fn size(&self, run: &Measured, block: &Block) -> Option<u64> {
        if self.named.values().sum::<u64>() == self.instances {
            return Some(self.named.get(&block.address).copied().unwrap_or(0));
        }
        let written = match block.repetition {
            Repetition::Single => Some(1),
            _ => block.instances,
        };
        written.filter(|_| !run.addresses.is_in_repeated_module(block))
    }

    /// Whether the suspects, and not the other blocks of their kind, have the many instances.
    pub fn is_due_to(&self, run: &Measured, suspects: &[&Block]) -> bool {
        let blocks = run.addresses.blocks(ResourceKind::of_block(suspects[0]));
        let mut rest = self.instances;
        for block in blocks.iter().filter(|it| !suspects.contains(it)) {
            let Some(size) = self.size(run, block) else {
                return false;
            };
            rest = rest.saturating_sub(size);
        }
        rest >= MANY.max(suspects.len() as u64 * MANY / 2)
    }

    pub fn measured(&self, kind: ResourceKind) -> String {
        format!(
            "Core used {} of CPU to plan {} of {}, {} for each.",
            Time(self.cpu_us),
            counted(self.instances, "instance"),
            kind.type_name,
            Time(self.cpu_us / self.instances.max(1)),
        )
    }
}

/// Core evaluates an instance and then calls the provider about it, so the CPU time since the
/// call before goes to each call's kind.
fn work_in<'a>(run: &Measured, calls: &'a [Call]) -> WorkByKind<'a> {
    let mut by_kind = WorkByKind::new();
    let befores = calls.first().into_iter().chain(calls);
    for (before, call) in befores.zip(calls) {
        let Some(kind) = ResourceKind::of_call(call).filter(|_| call.configured) else {
            continue;
        };
        let work = by_kind.entry(kind).or_default();
        work.cpu_us += run.recording.core_cpu(before.start_us, call.start_us);
        work.loaded_from_state += u64::from(call.method == "UpgradeResourceState");
        work.applied += u64::from(call.phase == Phase::Applying);
        if call.phase == Phase::Planning || call.method == "ReadDataSource" {
            work.instances += 1;
            work.bytes = work.bytes.saturating_add(call.response_bytes);
            if work.instances == MANY {
                work.first = (work.cpu_us, work.bytes);
            }
            if let Some(address) = &call.address {
                *work.named.entry(without_keys(address)).or_default() += 1;
            }
        }
    }
    by_kind
}

pub fn find(run: &Measured) -> Vec<Finding> {
    // A test has many walks of each stage, and the largest stands for them.
    let work_of = |stage| {
        let walks = run.walks.iter().filter(|walk| walk.stage == stage);
        let calls = walks.map(|walk| run.calls_in(walk));
        work_in(run, calls.max_by_key(|it| it.len()).unwrap_or_default())
    };
    // While it applies, core's work for each change would pass for any pattern's.
    let (planning, applying) = (work_of(Stage::Plan), work_of(Stage::Apply));
    let mut findings = fan_out::find(run, &planning);
    for (&kind, work) in &planning {
        findings.extend(for_each_expression(run, kind, work));
    }
    for (&kind, work) in &applying {
        findings.extend(no_op_conditions(run, kind, work));
    }
    findings.extend(many_changes(run, &applying));
    findings
}

/// Those that are known to have instances come first, since a finding names only a few.
pub fn likely_blocks<'a>(run: &Measured<'a>, kind: ResourceKind<'a>) -> Vec<&'a Block> {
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

/// The advice for what `tfrelay fix` rewrites safely.
pub fn fix_advice(rewrite: &str) -> String {
    format!(
        "Run tfrelay fix, which prints a patch that {rewrite}, and tfrelay fix --write to make \
         the change. The plan stays the same. It says so if it has to leave a place alone."
    )
}

fn for_each_expression(run: &Measured, kind: ResourceKind, work: &Work) -> Option<Finding> {
    let cost = work.planning_excess()?;
    let mut blocks = likely_blocks(run, kind);
    blocks.retain(|block| {
        block.repetition == Repetition::ForEachExpression
            && work.size(run, block).is_none_or(|size| size >= MANY)
    });
    (!blocks.is_empty() && work.is_due_to(run, &blocks)).then(|| Finding {
        id: Kind::ForEachExpression,
        subject: subject(&blocks),
        evidence: format!(
            "The for_each of {} computes its collection in place, and core computes it again for \
             every instance. {}",
            places(&blocks),
            work.measured(kind),
        ),
        advice: fix_advice("moves the collection to a local"),
        cost_ms: Time(cost),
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
    let cost = (work.excess(work.applied)? as f64 * share) as u64;
    matters(cost, run).then(|| Finding {
        id: Kind::NoOpConditions,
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
        advice: "Run tfrelay fix --unsafe, which prints a patch that checks all the instances in \
                 one terraform_data resource. Read it first: it adds that resource to the state, \
                 and a failed condition is then reported there."
            .into(),
        cost_ms: Time(cost),
    })
}

fn many_changes(run: &Measured, applying: &WorkByKind) -> Option<Finding> {
    // The time for unchanged instances is that of their conditions.
    let kinds = applying.iter();
    let kinds = kinds.filter(|(_, it)| it.applied > it.loaded_from_state / 2);
    let (kind, _) = kinds.clone().max_by_key(|(_, work)| work.applied)?;
    let mut all = Work::default();
    for (_, work) in kinds {
        all.cpu_us += work.cpu_us;
        all.applied += work.applied;
        all.bytes = all.bytes.saturating_add(work.bytes);
    }
    let cost = all.excess(all.applied).filter(|_| all.applied >= MANY)?;
    let first = match fan_out::is_possible(run, applying) {
        true => "Some refer to a block with many instances, so try tfrelay fix first. ",
        false => "",
    };
    Some(Finding {
        id: Kind::ManyChanges,
        subject: kind.type_name.into(),
        evidence: format!(
            "Core used {} of CPU while it made {}, {} for each.",
            Time(all.cpu_us),
            counted(all.applied, "change"),
            Time(all.cpu_us / all.applied),
        ),
        advice: format!(
            "{first}Core's work for each change grows with the size of the state. If you often \
             apply this many, split the root module."
        ),
        cost_ms: Time(cost),
    })
}
