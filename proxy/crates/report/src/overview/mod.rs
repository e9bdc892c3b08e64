//! Everything that a report says of many runs. Serialised, it is the JSON format.

mod chain;
mod chores;
pub mod comparison;
mod throttling;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use serde::Serialize;
use tfrelay_profile::Command;

use super::analysis::Analysis;
use super::findings::{Finding, Kind, is_worth_telling, subjects};
use super::identity::RunLocation;
use super::selection::Rank;
use super::units::{MILLISECOND, Time};
use crate::sums::{covered, grouped};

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
    /// With the cost to all.
    #[serde(flatten)]
    pub finding: Finding,
    pub units: Vec<String>,
    /// The one that it cost the most, if the evidence is that unit's alone.
    #[serde(skip)]
    pub quoted_unit: Option<String>,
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
    findings.retain(|finding| finding.id != Kind::RepeatedImport || imports.next() == Some(0));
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
            (_, Rank::Chore) => add(analysis.command.clone(), analysis.wall_ms),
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
    let alike = grouped(&all, |(_, it)| Some((it.id, &it.advice)));
    let mut shared = Vec::from_iter(alike.into_values().map(|alike| {
        let (costliest, finding) = *alike[0];
        let mut seen = HashSet::new();
        let units = alike.iter().map(|it| it.0).filter(|it| seen.insert(*it));
        let units = Vec::from_iter(units.cloned());
        SharedFinding {
            finding: Finding {
                subject: subjects(&Vec::from_iter(alike.iter().map(|it| it.1))),
                cost_ms: Time(alike.iter().map(|it| it.1.cost_ms.0).sum()),
                ..finding.clone()
            },
            quoted_unit: (units.len() > 1).then(|| costliest.clone()),
            units,
        }
    }));
    throttling::give_one_verdict(&mut shared, units);
    // Options are usually set for all units at once, and --no-trim would slow the trimmed ones.
    let runs = units.iter().flat_map(|unit| &unit.runs);
    let mut schemas = runs.flat_map(|run| &run.analysis.schemas);
    if schemas.any(|it| it.served_bytes < it.whole_bytes) {
        shared.retain(|it| it.finding.id != Kind::SlowStatePull);
    }
    shared.extend(chores::find(units));
    // Of the time that the user waited, so that many quick units don't hide one slow unit's cause.
    let waited = covered(units.iter().flat_map(|it| &it.runs).map(UnitRun::span));
    shared.retain(|it| is_worth_telling(it.finding.cost_ms.0, waited));
    shared.sort_by_key(|it| {
        (
            it.finding.id == Kind::RepeatedPlan,
            Reverse(it.finding.cost_ms),
        )
    });
    shared
}
