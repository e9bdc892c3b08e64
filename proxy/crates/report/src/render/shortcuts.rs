//! The section on `--fast` and `--limit`.

use std::cmp::Reverse;

use tfrelay_profile::ReadAheadOutcome;

use super::{Content, ROWS, Row, left_out, short_table, sum};
use crate::shortcuts::{ReadAhead, Shortcuts};
use crate::split_sets::SplitSet;
use crate::units::{Time, counted, number};

pub fn shortcuts(shortcuts: &Shortcuts, wall: Time) -> Vec<Content> {
    let mut sentences = Vec::from_iter(shortcuts.read_ahead.iter().flat_map(read_ahead));
    for (type_name, &count) in &shortcuts.merged_reads {
        let reads = counted(count, "read");
        sentences.push(format!(
            "{reads} of data.{type_name} shared the answer to an equal one."
        ));
    }
    let reused = &shortcuts.reused_reads;
    if reused.count > 0 {
        let (answers, age) = (counted(reused.count, "answer"), reused.oldest_ms);
        sentences.push(format!(
            "{answers} came from an earlier plan, the oldest from {age} before. Drift since then \
             doesn't show."
        ));
    }
    sentences.extend(shortcuts.split_sets.iter().take(ROWS).map(split_set));
    let mut items = Vec::from_iter(sentences.into_iter().map(Content::Paragraph));
    items.extend(left_out(shortcuts.split_sets.len(), "set"));

    let mut waits = Vec::from_iter(&shortcuts.limit_waits);
    waits.sort_by_key(|(_, wait)| Reverse(wait.total_ms));
    let rows = waits
        .iter()
        .map(|(name, it)| Row::new(*name, [number(it.calls), sum(it.total_ms, wall)]));
    let columns = match shortcuts.has_limits {
        true => &["held back by a limit", "calls", "total wait"],
        false => &["held back by --fast", "calls", "total wait"],
    };
    items.extend(short_table(columns, rows, waits.len(), "type"));
    items
}

fn read_ahead(ahead: &ReadAhead) -> Vec<String> {
    if ahead.core_reads == 0 {
        return Vec::new();
    }
    if let Some(obstacle) = &ahead.obstacle {
        return vec![format!("Nothing was read ahead: {obstacle}.")];
    }
    let (used, all) = (number(ahead.used), counted(ahead.core_reads, "read"));
    let dropped = ahead.dropped.iter().map(|(fate, &count)| {
        let why = match fate {
            ReadAheadOutcome::Diagnostic => "had an error or a warning, so core read again",
            ReadAheadOutcome::Deferred => "got a deferral, so core read again",
            ReadAheadOutcome::Gone => "found the object gone, so core read again",
            ReadAheadOutcome::Broken => "failed, so core read again",
            ReadAheadOutcome::Stopped => "hadn't finished when core stopped",
            ReadAheadOutcome::Unasked | ReadAheadOutcome::Used => "matched no request of core's",
        };
        format!("Dropped: {} that {why}.", counted(count, "read"))
    });
    let first = format!("{used} of core's {all} were answered from a read ahead.");
    [first].into_iter().chain(dropped).collect()
}

fn split_set(row: &SplitSet) -> String {
    let outcome = match row.fallback {
        None => format!("answered from {}", counted(row.pieces, "piece")),
        Some(reason) => format!("sent whole, because {reason}"),
    };
    let (elements, calls) = (counted(row.elements, "element"), counted(row.calls, "call"));
    let (type_name, set) = (&row.type_name, &row.set);
    format!("{type_name}.{set} ({elements}): {calls} {outcome}.")
}
