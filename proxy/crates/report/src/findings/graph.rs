//! `module-depends-on` and `many-variables`: what makes core's graphs slow to build. Like the
//! other work inside core, they go by CPU time.

use std::collections::HashMap;

use tfrelay_profile::{ModuleCall, Phase};

use super::{Finding, Kind, grouped};
use crate::measure::Measured;
use crate::measure::addresses::enclosing_modules;
use crate::units::{MILLISECOND, SECOND, Time, counted, listed, number, ratio};

const MANY_EDGES: u64 = 5_000;
const MANY_VARIABLES: u64 = 2_000;
/// What each cost core in the examples. These share the time out when both patterns are present.
const PER_EDGE: u64 = 250;
const PER_VARIABLE: u64 = 650;
/// No pattern is blamed for more than so many times that.
const LEEWAY: u64 = 4;
/// Between its walks, core may use this much for each ordinary block and instance.
const ORDINARY: u64 = MILLISECOND;
/// Core builds a graph in one go. Shorter pauses between calls are other work.
const PAUSE: u64 = 100 * MILLISECOND;

pub fn find(run: &Measured) -> Vec<Finding> {
    let modules = &run.recording.modules;
    let waits = waits(run);
    let edges = waits.iter().map(|(_, edges)| *edges);
    let edges = edges.fold(0, u64::saturating_add);
    let variables: u64 = modules.iter().map(|call| u64::from(call.variables)).sum();
    if edges < MANY_EDGES && variables < MANY_VARIABLES {
        return Vec::new();
    }
    let building = building_us(run);
    let planned = run.recording.calls.iter();
    let planned = planned.filter(|call| call.phase == Phase::Planning).count();
    let excess = building.saturating_sub((planned + run.recording.blocks.len()) as u64 * ORDINARY);
    let estimates = [edges.saturating_mul(PER_EDGE), variables * PER_VARIABLE];
    let least = SECOND.max(run.recording.core_cpu(0, run.recording.wall_us) / 10);
    let [for_edges, for_variables] = estimates.map(|estimate| {
        let share = ratio(estimate, estimates[0].saturating_add(estimates[1]));
        let cost = ((excess as f64 * share) as u64).min(estimate.saturating_mul(LEEWAY));
        (cost >= least).then_some(Time(cost))
    });
    let measured = format!(
        "Core used {} of CPU between its walks, where it builds their graphs.",
        Time(building)
    );
    let for_edges = for_edges.filter(|_| edges >= MANY_EDGES);
    let for_edges = for_edges.and_then(|cost| depends_on(&waits, edges, &measured, cost));
    let for_variables = for_variables.filter(|_| variables >= MANY_VARIABLES);
    let for_variables = for_variables.and_then(|cost| many(modules, variables, &measured, cost));
    for_edges.into_iter().chain(for_variables).collect()
}

/// Core's CPU time in long pauses between calls, and after the last.
fn building_us(run: &Measured) -> u64 {
    let recording = run.recording;
    let first = recording.calls.first().map_or(0, |call| call.start_us);
    let slices = run.activity.during(first..recording.wall_us);
    let spells = slices.chunk_by(|a, b| a.in_flight() + b.in_flight() == 0);
    let pauses = spells.filter(|spell| spell[0].in_flight() == 0);
    let pauses = pauses.map(|pause| pause[0].span.start..pause[pause.len() - 1].span.end);
    let long = pauses.filter(|pause| pause.end - pause.start >= PAUSE);
    long.map(|pause| recording.core_cpu(pause.start, pause.end))
        .sum()
}

/// The calls that depend on whole modules, each with the edges that this makes, the most first.
fn waits<'a>(run: &Measured<'a>) -> Vec<(&'a ModuleCall, u64)> {
    let mut blocks: HashMap<&str, u64> = HashMap::new();
    for block in &run.recording.blocks {
        for module in enclosing_modules(&block.address) {
            *blocks.entry(module).or_default() += 1;
        }
    }
    let size = |module: &String| blocks.get(module.as_str()).copied().unwrap_or(0);
    let waits = run.recording.modules.iter().map(|call| {
        let awaited: u64 = call.depends_on.iter().map(size).sum();
        (call, size(&call.address).saturating_mul(awaited))
    });
    let mut waits: Vec<_> = waits.filter(|(_, edges)| *edges > 0).collect();
    waits.sort_by_key(|(_, edges)| std::cmp::Reverse(*edges));
    waits
}

fn place(call: &ModuleCall) -> String {
    format!("{} ({}:{})", call.address, call.file, call.line)
}

fn depends_on(
    waits: &[(&ModuleCall, u64)],
    edges: u64,
    measured: &str,
    cost_ms: Time,
) -> Option<Finding> {
    let calls = waits.iter().map(|(call, _)| *call);
    Some(Finding {
        id: Kind::ModuleDependsOn,
        subject: listed(calls.clone().map(|call| call.address.clone()), waits.len()),
        evidence: format!(
            "The depends_on of {} makes every block of one module depend on every block of \
             another: {} dependencies in all. {measured}",
            listed(calls.map(place), waits.len()),
            number(edges),
        ),
        advice: format!(
            "Remove depends_on, and pass an output of {} to a variable that only the blocks which \
             must wait refer to. The other blocks are then no longer held back.",
            waits.first()?.0.depends_on.first()?,
        ),
        cost_ms,
    })
}

fn many(modules: &[ModuleCall], total: u64, measured: &str, cost_ms: Time) -> Option<Finding> {
    // Each call of a published module has a copy in a directory of its own.
    let by_source = grouped(modules, |call| Some((&call.source, call.variables)));
    let nodes = |calls: &Vec<&ModuleCall>| calls.len() as u64 * u64::from(calls[0].variables);
    let calls = by_source.into_values().max_by_key(nodes)?;
    let (first, source) = (calls[0], &calls[0].source);
    let gather = "gather its variables into a few objects with optional() attributes";
    Some(Finding {
        id: Kind::ManyVariables,
        subject: source.clone(),
        evidence: format!(
            "Core's graph has a node for each variable of each module block, set or not: {} in \
             all. {source} has {} and {}, such as {}. {measured}",
            number(total),
            counted(first.variables.into(), "variable"),
            counted(calls.len() as u64, "call"),
            place(first),
        ),
        advice: match calls.len() {
            1 => format!("If the module is yours, {gather}. Otherwise split the root module."),
            _ => format!(
                "Call the module from fewer blocks, with for_each, whose instances share those \
                 nodes; moved blocks keep the state. Or, if the module is yours, {gather}."
            ),
        },
        cost_ms,
    })
}
