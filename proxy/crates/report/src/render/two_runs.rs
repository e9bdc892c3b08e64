//! The sections of a comparison of two runs.

use std::cmp::Ordering;

use super::calls::{TWO_TIMES, rpc_name};
use super::one_run::{caveats, concurrency, findings, location, title};
use super::{Content, ROWS, ReportDocument, Row, short_table, sum};
use crate::comparison::{Comparison, RpcChange};
use crate::findings::Finding;
use crate::likeness::{Slowdown, Verdict};
use crate::options::OptionChanges;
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
        Some(speedup) if speedup >= 1.0 => format!(
            "This run was {}: {speedup:.2} times as fast as the baseline.",
            change(baseline.wall_ms, run.wall_ms),
        ),
        Some(speedup) => format!(
            "This run was {}: it took {:.2} times as long as the baseline.",
            change(baseline.wall_ms, run.wall_ms),
            1.0 / speedup
        ),
    });
    document.lead.extend(changes.options.as_ref().map(options));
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

    document.add("API requests", services(comparison));
    document.add("Provider calls", rpcs(comparison));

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
    let by = Time(after.0.abs_diff(before.0));
    match after.cmp(&before) {
        Ordering::Less => format!("{by} faster"),
        Ordering::Equal => "the same".into(),
        Ordering::Greater => format!("{by} slower"),
    }
}

fn options(changes: &OptionChanges) -> String {
    let sides = [
        ("this run", &changes.added),
        ("the baseline", &changes.removed),
    ];
    let sides = sides.into_iter().filter(|(_, options)| !options.is_empty());
    let sides = sides.map(|(side, options)| format!("Only {side} had {}.", options.join(" ")));
    match Vec::from_iter(sides).join(" ") {
        none if none.is_empty() => {
            "Both had the same options of tfrelay's, and the same -parallelism.".into()
        }
        sentences => sentences,
    }
}

fn count_change(before: u64, after: u64) -> String {
    match before == after {
        true => number(after),
        false => format!("{} to {}", number(before), number(after)),
    }
}

fn services(comparison: &Comparison) -> Vec<Content> {
    let services = &comparison.changes.api_services;
    let rows = services.iter().map(|it| {
        let requests = count_change(it.baseline_requests, it.requests);
        let refused = count_change(it.baseline_throttled, it.throttled);
        Row::new(&it.service, [requests, refused])
    });
    let columns = &["service", "requests", "refused"];
    let mut items = short_table(columns, rows, services.len(), "service");
    if services
        .iter()
        .any(|it| it.requests.min(it.baseline_requests) == 0)
    {
        let unseen = "A count of 0 can also mean that the requests weren't seen, as those of \
                      google and kubernetes aren't without --fast.";
        items.push(Content::Paragraph(unseen.into()));
    }
    items
}

/// Core's wait alone would make a read that was made ahead look free.
fn rpcs(comparison: &Comparison) -> Vec<Content> {
    let rpcs = &comparison.changes.rpcs;
    let row = |rpc: &RpcChange, before: Time, after: Time| {
        let figures = [
            sum(before, comparison.baseline.wall_ms),
            sum(after, comparison.run.wall_ms),
            change(before, after),
            count_change(rpc.baseline_count, rpc.count),
        ];
        Row::new(rpc_name(rpc.provider, rpc.method, rpc.type_name), figures)
    };
    let worked = rpcs
        .iter()
        .take(ROWS)
        .map(|it| row(it, it.baseline_provider_ms, it.provider_ms));
    let waited = rpcs
        .iter()
        .map(|it| row(it, it.baseline_total_ms, it.total_ms));
    let columns = &[
        "time in provider",
        "baseline",
        "this run",
        "change",
        "calls",
    ];
    let mut items = vec![Content::table(columns, worked)];
    let columns = &[
        "time that core waited",
        "baseline",
        "this run",
        "change",
        "calls",
    ];
    items.extend(short_table(columns, waited, rpcs.len(), "row"));
    items.extend((!rpcs.is_empty()).then(|| Content::Paragraph(TWO_TIMES.into())));
    items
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
