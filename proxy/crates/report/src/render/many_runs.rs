//! The sections of a report on many runs.

use std::collections::{BTreeMap, BTreeSet};

use super::one_run::caveats;
use super::two_runs::{change, verdict};
use super::{Bar, Content, Lane, ROWS, ReportDocument, Row, left_out, or_dash, sum};
use crate::likeness::{Slowdown, Verdict};
use crate::overview::comparison::UnitsComparison;
use crate::overview::{Overview, Unit};
use crate::selection::Rank;
use crate::units::{Time, counted, listed, moment, percent, ratio};

pub fn many_runs(all: &Overview) -> ReportDocument {
    let started = moment(all.started_unix_ms);
    let commands = counted(all.runs().count() as u64, "command");
    let idle = match Time(all.wall_ms.0 - all.covered_ms.0) {
        idle if ratio(idle.0, all.wall_ms.0) < 0.01 => String::new(),
        idle => format!(" For {idle} of that time, no command was running."),
    };
    let lead = vec![
        format!("In {}, {}.", all.directory, workspaces(all)),
        format!(
            "Started {started} UTC. {commands} ran in {}.{idle}",
            all.wall_ms
        ),
    ];
    let mut document = ReportDocument::new(title(all), lead);
    document.lead.extend(reuse_in_units(all));
    document.lead.extend(troubles(all));
    let columns = &["unit", "time", "main cost", "findings"];
    let more = Content::Paragraph("For the details of one, run tfrelay report UNIT.".into());
    let units = Content::table(columns, all.units.iter().map(unit));
    document.add("Units", [units, more]);
    document.add("Timeline", timeline(all));
    document.add("The chain that set the total", chain(all));
    document.add("Where the units' time went", [costs(all)]);
    document.add("Findings", findings(all));
    document
}

pub fn many_against(comparison: &UnitsComparison, limits: &[Slowdown]) -> ReportDocument {
    let (runs, baseline, changes) = (comparison.runs, comparison.baseline, &comparison.changes);
    let mut document = many_runs(runs);
    document.title = format!("{}, against {}", title(runs), title(baseline));
    let mut unlike: BTreeMap<_, (_, Vec<_>)> = BTreeMap::new();
    for unit in &changes.units {
        let one_sided = match (unit.ms, unit.baseline_ms) {
            (_, None) => Some(("new", "The baseline has no such unit.")),
            (None, _) => Some(("gone", "Only the baseline has this unit.")),
            _ => None,
        };
        let warnings = unit.warnings.iter().map(|it| (it.differs, &*it.text));
        for (kind, text) in warnings.chain(one_sided) {
            let (_, units) = unlike.entry(kind).or_insert((text, Vec::new()));
            units.push(unit.name);
        }
    }
    let warnings = unlike.into_values();
    let warnings = warnings.map(|(text, units)| format!("Warning for {}: {text}", names(units)));
    document.lead.extend(warnings);
    let over = changes.units.iter();
    let over = over.filter(|unit| unit.verdict == Some(Verdict::Regression));
    let over = names(over.map(|unit| unit.name));
    let judged = changes.verdict.map(|it| verdict(it, limits, &over));
    document.lead.splice(..0, judged);

    let rows = changes.units.iter().map(|unit| {
        let [then, now] = [unit.baseline_ms, unit.ms];
        let change = then.zip(now).map(|(then, now)| change(then, now));
        Row::new(unit.name, [or_dash(then), or_dash(now), or_dash(change)])
    });
    let table = Content::table(&["unit", "baseline", "this run", "change"], rows);
    document.add("Each unit's main command, against the baseline", [table]);
    document.sections.rotate_right(1);
    document
}

/// Each unit's own line about this is easily lost in Terragrunt's output.
pub fn reuse_in_units(all: &Overview) -> Option<String> {
    let reused = all.runs().map(|run| &run.analysis.shortcuts.reused_reads);
    let reused = Vec::from_iter(reused.filter(|reads| reads.count > 0));
    let oldest = reused.iter().map(|reads| reads.oldest_ms).max()?;
    let reads = counted(reused.iter().map(|reads| reads.count).sum(), "read");
    let plans = counted(reused.len() as u64, "plan");
    Some(format!(
        "{plans} reused {reads}, the oldest from {oldest} before, so drift since then doesn't show."
    ))
}

fn title(all: &Overview) -> String {
    let rank = all.runs().map(|run| run.rank()).max();
    let main = all.runs().filter(|run| Some(run.rank()) == rank);
    let commands = names(BTreeSet::from_iter(main.map(|run| &run.analysis.command)));
    let units = counted(all.units.len() as u64, "unit");
    let trouble = all.runs().find_map(|run| run.analysis.trouble());
    let troubled = all
        .runs()
        .filter(|run| run.analysis.trouble() == trouble)
        .count();
    let trouble = trouble.map(|it| format!(", {} {it}", counted(troubled as u64, "command")));
    let trouble = trouble.unwrap_or_default();
    format!("{commands} in {units}: {}{trouble}", all.wall_ms)
}

fn names(all: impl IntoIterator<Item = impl ToString>) -> String {
    let all = Vec::from_iter(all);
    listed(all.iter().map(ToString::to_string), all.len())
}

fn workspaces(all: &Overview) -> String {
    let all = all.units.iter().map(|unit| &*unit.location.workspace);
    let all = BTreeSet::from_iter(all.map(|name| if name.is_empty() { "unknown" } else { name }));
    let plural = if all.len() == 1 { "" } else { "s" };
    format!("workspace{plural} {}", names(all))
}

/// What a report on each run would say first, once for all the units that share it.
fn troubles(all: &Overview) -> Vec<String> {
    let mut troubles: BTreeMap<String, BTreeSet<&str>> = BTreeMap::new();
    for unit in &all.units {
        for run in unit.runs.iter().filter(|run| run.rank() > Rank::Chore) {
            let (command, failed) = (&run.analysis.command, run.analysis.failed());
            let failed = failed.then(|| format!("The {command} failed."));
            for trouble in caveats(&run.analysis).into_iter().chain(failed) {
                troubles.entry(trouble).or_default().insert(&unit.name);
            }
        }
    }
    let troubles = troubles.into_iter().take(ROWS);
    let troubles = troubles.map(|(text, units)| format!("{}: {text}", names(units)));
    troubles.chain(super::unreadable(&all.unreadable)).collect()
}

fn unit(unit: &Unit) -> Row {
    let cost = unit.main_cost.as_ref();
    let cost = cost.map(|cost| format!("{} {}", cost.name, percent(cost.ms, unit.wall_ms)));
    let findings = match &unit.findings[..] {
        [] => "-".into(),
        [only] => only.id.to_string(),
        [first, rest @ ..] => format!("{} +{}", first.id, rest.len()),
    };
    let time = unit.wall_ms.to_string();
    Row::new(&unit.name, [time, or_dash(cost), findings])
}

fn timeline(all: &Overview) -> [Content; 2] {
    let mut units: Vec<_> = all.units.iter().collect();
    units.sort_by_key(|unit| unit.runs.first().map(|run| run.start_ms));
    let lanes = units.into_iter().map(|unit| {
        let bars = unit.runs.iter().map(|run| Bar {
            label: format!("{} {}", run.analysis.command, run.analysis.wall_ms),
            start: ratio(run.span().start, all.wall_ms.0),
            end: ratio(run.span().end, all.wall_ms.0),
            on_chain: run.on_chain,
            chore: run.rank() == Rank::Chore,
        });
        Lane {
            name: unit.name.clone(),
            bars: bars.collect(),
        }
    });
    let span = Content::Paragraph(format!("From the start to {}.", all.wall_ms));
    [span, Content::Lanes(lanes.collect())]
}

fn chain(all: &Overview) -> [Content; 2] {
    let steps = all.chain.chunk_by(|a, b| a.unit == b.unit);
    let rows = steps.map(|links| {
        let (first, commands) = (&links[0], names(links.iter().map(|link| &link.command)));
        let time = Time(links.iter().map(|link| link.wall_ms.0).sum());
        let share = percent(time, all.wall_ms);
        let figures = [first.start_ms.to_string(), time.to_string(), share];
        Row::new(format!("{}: {commands}", first.unit), figures)
    });
    let sentence = "Going by the times, each of these waited for the one above it. The total \
                    falls when they get faster, or when one no longer has to wait.";
    let table = Content::table(&["unit", "start", "time", "share"], rows);
    [table, Content::Paragraph(sentence.into())]
}

fn costs(all: &Overview) -> Content {
    let total = Time(all.costs.iter().map(|cost| cost.ms.0).sum());
    let row =
        |name: &str, time: Time| Row::new(name, [sum(time, all.wall_ms), percent(time, total)]);
    let rows = all.costs.iter().map(|cost| row(&cost.name, cost.ms));
    let rows = rows.chain([row("all units together", total)]);
    Content::table(&["part", "time", "share"], rows)
}

fn findings(all: &Overview) -> Vec<Content> {
    if all.findings.is_empty() {
        let none = "None: no known pattern cost these runs much time.";
        return vec![Content::Paragraph(none.into())];
    }
    let findings = all.findings.iter().take(ROWS).map(|shared| {
        let mut finding = shared.finding.clone();
        finding.subject += &format!(" in {}", names(&shared.units));
        if let Some(unit) = &shared.quoted_unit {
            finding.evidence = format!("In {unit}: {}", finding.evidence);
        }
        Content::Finding(finding)
    });
    let rest = left_out(all.findings.len(), "finding");
    findings.chain(rest).collect()
}
