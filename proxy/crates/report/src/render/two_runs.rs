//! The sections of a comparison of two runs.

use super::one_run::{caveats, concurrency, findings, location, rpc_name, title};
use super::{Content, ReportDocument, Row, short_table};
use crate::comparison::Comparison;
use crate::findings::Finding;
use crate::likeness::{Slowdown, Verdict};
use crate::units::{Time, number};

pub fn two_runs(comparison: &Comparison, limits: &[Slowdown]) -> ReportDocument {
    let (run, baseline, changes) = (comparison.run, comparison.baseline, &comparison.changes);
    let title = format!("{}, against {}", title(run), title(baseline));
    let judged = changes.verdict.map(|it| verdict(it, limits, "this run"));
    let mut document = ReportDocument::new(title, Vec::from_iter(judged));
    document.lead.push(match changes.speedup {
        None => "The runs can't be compared, because one of them wasn't timed.".into(),
        Some(_) if !changes.warnings.is_empty() => {
            "These runs aren't alike, so their times don't show what a change did.".into()
        }
        Some(speedup) if speedup >= 1.0 => {
            format!("This run was {speedup:.2} times as fast as the baseline.")
        }
        Some(speedup) => format!(
            "This run took {:.2} times as long as the baseline.",
            1.0 / speedup
        ),
    });
    for warning in &changes.warnings {
        document.lead.push(format!("Warning: {}", warning.text));
    }
    for (name, analysis) in [("This run", run), ("Baseline", baseline)] {
        for sentence in [location(analysis)].into_iter().chain(caveats(analysis)) {
            document.lead.push(format!("{name}: {sentence}"));
        }
    }
    if changes.speedup.is_none() || run.direct.is_some() || baseline.direct.is_some() {
        if run.direct.is_none() {
            document.add("Findings", findings(run));
        }
        return document;
    }

    let parts = changes.account.iter();
    let parts = parts.filter(|change| change.baseline_ms.0 + change.ms.0 > 0);
    let parts = parts.map(|change| times(change.part.into_str(), change.baseline_ms, change.ms));
    let parts = parts.chain([times("total", baseline.wall_ms, run.wall_ms)]);
    let columns = &["part", "baseline", "this run", "change"];
    document.add("Where the time went", [Content::table(columns, parts)]);

    let mut items = findings(run);
    items.extend(named("New in this run", &changes.new_findings));
    items.extend(named("No longer raised", &changes.resolved_findings));
    document.add("Findings", items);

    let rpcs = changes.rpcs.iter().map(|rpc| {
        let name = rpc_name(rpc.provider, rpc.method, rpc.type_name);
        let mut row = times(&name, rpc.baseline_total_ms, rpc.total_ms);
        row.figures.push(match rpc.baseline_count == rpc.count {
            true => number(rpc.count),
            false => format!("{} to {}", number(rpc.baseline_count), number(rpc.count)),
        });
        row
    });
    let columns = &["method", "baseline", "this run", "change", "calls"];
    let table = short_table(columns, rpcs, changes.rpcs.len(), "row");
    document.add("Provider calls", table);

    let cached = [baseline, run].map(|one| number(one.cache.cached));
    let saved = [baseline, run].map(|one| one.cache.saved_ms.to_string());
    let rows = [
        Row::new("calls from the cache", cached),
        Row::new("providers' time saved", saved),
    ];
    let columns = &["figure", "baseline", "this run"];
    document.add("Cache", [Content::table(columns, rows)]);
    document.add("Calls in flight in this run", concurrency(run));
    document
}

/// `slow` names what was over the limits, if anything was.
pub fn verdict(verdict: Verdict, limits: &[Slowdown], slow: &str) -> String {
    let limits = Vec::from_iter(limits.iter().map(Slowdown::to_string)).join(" and ");
    match verdict {
        Verdict::Regression => {
            format!("Regression: {slow} took longer than the baseline by more than {limits}.")
        }
        Verdict::Within => format!("No regression: the limit is a slowdown of {limits}."),
        Verdict::NotJudged => {
            format!("The limit of {limits} is not applied, since the runs aren't comparable.")
        }
    }
}

pub fn change(before: Time, after: Time) -> String {
    let sign = if after < before { '-' } else { '+' };
    format!("{sign}{}", Time(after.0.abs_diff(before.0)))
}

fn times(name: &str, before: Time, after: Time) -> Row {
    let figures = [before.to_string(), after.to_string(), change(before, after)];
    Row::new(name, figures)
}

fn named(label: &str, findings: &[&Finding]) -> Option<Content> {
    let names = findings.iter().map(|f| format!("{} ({})", f.id, f.subject));
    let names: Vec<_> = names.collect();
    (!names.is_empty()).then(|| Content::Paragraph(format!("{label}: {}.", names.join("; "))))
}
