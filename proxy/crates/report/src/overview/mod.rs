//! Everything that a report says of many runs. Serialised, it is the JSON format.

mod chain;
pub mod comparison;
mod throttling;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tfrelay_profile::Command;

use super::analysis::Analysis;
use super::findings::Finding;
use super::identity::RunLocation;
use super::selection::Rank;
use super::units::{MILLISECOND, Time};
use crate::sums::covered;

#[derive(Serialize)]
pub struct Overview {
    /// The deepest directory that holds every unit.
    pub directory: String,
    pub started_unix_ms: u64,
    /// From the first command's start to the last one's end.
    pub wall_ms: Time,
    /// The part of that in which a command was running.
    pub covered_ms: Time,
    /// All the commands' time, which overlaps. The largest first, like the lists below.
    pub costs: Vec<Cost>,
    pub findings: Vec<SharedFinding>,
    pub units: Vec<Unit>,
    /// The commands that set the total, each of which waited for the one before it.
    pub chain: Vec<Link>,
    /// Why any profile was left out.
    pub unreadable: Vec<String>,
}

/// A part of the account, or a command that ran direct.
#[derive(Serialize)]
pub struct Cost {
    pub name: String,
    pub ms: Time,
}

#[derive(Serialize)]
pub struct SharedFinding {
    /// With the evidence of the unit that it cost the most, and the cost to all.
    #[serde(flatten)]
    pub finding: Finding,
    pub units: Vec<String>,
}

#[derive(Serialize)]
pub struct Unit {
    pub name: String,
    #[serde(flatten)]
    pub location: RunLocation,
    /// The sum of its commands.
    pub wall_ms: Time,
    pub main_cost: Option<Cost>,
    pub findings: Vec<Finding>,
    /// The oldest first.
    pub runs: Vec<UnitRun>,
}

#[derive(Serialize)]
pub struct UnitRun {
    pub start_ms: Time,
    pub on_chain: bool,
    #[serde(flatten)]
    pub analysis: Analysis,
}

#[derive(Serialize)]
pub struct Link {
    pub unit: String,
    pub command: String,
    pub start_ms: Time,
    pub wall_ms: Time,
}

impl UnitRun {
    pub fn span(&self) -> Range<u64> {
        self.start_ms.0..self.start_ms.0.saturating_add(self.analysis.wall_ms.0)
    }

    pub fn rank(&self) -> Rank {
        Rank::of(Command::named(&self.analysis.command))
    }
}

impl Unit {
    /// The last of the runs that matter most.
    pub fn main_run(&self) -> Option<&Analysis> {
        let run = self.runs.iter().max_by_key(|run| run.rank())?;
        Some(&run.analysis)
    }
}

impl Overview {
    pub fn runs(&self) -> impl Iterator<Item = &UnitRun> {
        self.units.iter().flat_map(|unit| &unit.runs)
    }

    pub fn of(mut analyses: Vec<Analysis>, unreadable: Vec<String>) -> Self {
        analyses.sort_by_key(|analysis| analysis.started_unix_ms);
        let started_unix_ms = analyses.first().map_or(0, |first| first.started_unix_ms);
        let root = RunLocation::root_of(analyses.iter().map(|analysis| &analysis.location));
        let mut by_name: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for analysis in analyses {
            let offset_ms = analysis.started_unix_ms - started_unix_ms;
            let runs = by_name.entry(analysis.location.name_in(&root)).or_default();
            runs.push(UnitRun {
                start_ms: Time(offset_ms.saturating_mul(MILLISECOND)),
                on_chain: false,
                analysis,
            });
        }
        let mut units: Vec<_> = by_name.into_iter().map(unit).collect();
        units.sort_by_key(|unit| Reverse(unit.wall_ms));
        let chain = chain::find(&units).into_iter().map(|(unit, run)| {
            let name = units[unit].name.clone();
            let run = &mut units[unit].runs[run];
            run.on_chain = true;
            Link {
                unit: name,
                command: run.analysis.command.clone(),
                start_ms: run.start_ms,
                wall_ms: run.analysis.wall_ms,
            }
        });
        let chain = chain.collect();
        let runs = units.iter().flat_map(|unit| &unit.runs);
        Self {
            directory: root.to_string_lossy().into(),
            started_unix_ms,
            wall_ms: Time(runs.clone().map(|run| run.span().end).max().unwrap_or(0)),
            covered_ms: Time(covered(runs.clone().map(UnitRun::span))),
            costs: costs(runs),
            findings: shared_findings(&units),
            chain,
            units,
            unreadable,
        }
    }
}

fn unit((name, runs): (String, Vec<UnitRun>)) -> Unit {
    let findings = runs.iter().flat_map(|run| &run.analysis.findings);
    let mut findings: Vec<_> = findings.cloned().collect();
    findings.sort_by_key(|finding| Reverse(finding.cost_ms));
    // Each `import` counts the earlier ones in.
    let mut imports = 0..;
    findings.retain(|finding| finding.id != "repeated-import" || imports.next() == Some(0));
    Unit {
        name,
        location: runs[0].analysis.location.clone(),
        wall_ms: Time(runs.iter().map(|run| run.analysis.wall_ms.0).sum()),
        main_cost: costs(runs.iter()).into_iter().next(),
        findings,
        runs,
    }
}

fn costs<'a>(runs: impl Iterator<Item = &'a UnitRun>) -> Vec<Cost> {
    let mut totals: BTreeMap<String, Time> = BTreeMap::new();
    for run @ UnitRun { analysis, .. } in runs {
        let mut add = |name, time: Time| totals.entry(name).or_default().0 += time.0;
        match (&analysis.direct, run.rank()) {
            (Some(_), Rank::Chore) => add(analysis.command.clone(), analysis.wall_ms),
            (Some(_), _) => add(format!("direct {}", analysis.command), analysis.wall_ms),
            (None, _) => {
                let entries = analysis.account.0.iter();
                entries.for_each(|entry| add(entry.part.into_str().into(), entry.time));
            }
        }
    }
    let mut costs = Vec::from_iter(totals.into_iter().map(|(name, ms)| Cost { name, ms }));
    costs.retain(|cost| cost.ms.0 > 0);
    costs.sort_by_key(|cost| Reverse(cost.ms));
    costs
}

/// Units made from one module raise the same findings, which are told once.
fn shared_findings(units: &[Unit]) -> Vec<SharedFinding> {
    let mut all = Vec::new();
    for unit in units {
        all.extend(unit.findings.iter().map(|finding| (&unit.name, finding)));
    }
    all.sort_by_key(|(_, finding)| Reverse(finding.cost_ms));
    let mut shared = BTreeMap::new();
    for (unit, finding) in all {
        let key = (finding.id, &finding.subject, &finding.advice);
        let entry = shared.entry(key).or_insert_with(|| SharedFinding {
            finding: Finding {
                cost_ms: Time(0),
                ..finding.clone()
            },
            units: Vec::new(),
        });
        entry.finding.cost_ms.0 += finding.cost_ms.0;
        if !entry.units.contains(unit) {
            entry.units.push(unit.clone());
        }
    }
    let mut shared: Vec<_> = shared.into_values().collect();
    throttling::give_one_verdict(&mut shared, units);
    shared.sort_by_key(|shared| Reverse(shared.finding.cost_ms));
    shared
}
