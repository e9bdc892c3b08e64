//! Works out from the times alone which commands waited for which, back from the last to end.
//! That covers a wait for a free slot as well as one for a dependency.

use super::{Unit, UnitRun};
use crate::selection::Rank;
use crate::units::{MILLISECOND, SECOND};

/// A direct command is seen to end a little late, perhaps after the next has begun.
const OVERLAP: u64 = 250 * MILLISECOND;
/// Of two commands that end this close together, the order says nothing.
const NEAR: u64 = SECOND;

/// The positions of a unit and of one of its runs.
type Position = (usize, usize);

pub fn find(units: &[Unit]) -> Vec<Position> {
    let positions = |unit: usize| (0..units[unit].runs.len()).map(move |run| (unit, run));
    let all = Vec::from_iter((0..units.len()).flat_map(positions));
    let run = |(unit, run): Position| &units[unit].runs[run];
    let end = |position: &Position| run(*position).span().end;
    // Terragrunt reads a dependency's outputs, in that unit, just before it needs them.
    let is_output = |run: &UnitRun| run.analysis.command == "output";
    let is_dependency = Vec::from_iter(units.iter().map(|unit| unit.runs.iter().any(is_output)));
    let last_work = Vec::from_iter(units.iter().map(|unit| {
        let worked = unit.runs.iter().rposition(|run| run.rank() > Rank::Chore);
        worked.or(unit.runs.len().checked_sub(1))
    }));

    let before = |current: &Position| {
        let (start, wants_outputs) = (run(*current).span().start, is_output(run(*current)));
        let ended = all.iter().copied().filter(|&other| {
            let (span, late) = (run(other).span(), run(other).analysis.direct.is_some());
            let allowed = (u64::from(late) * OVERLAP).min((span.end - span.start) / 2);
            span.start < start && span.end <= start.saturating_add(allowed)
        });
        let latest = |wanted: &dyn Fn(Position) -> bool| {
            ended.clone().filter(|&other| wanted(other)).max_by_key(end)
        };
        let finished = |(unit, run): Position| last_work[unit] == Some(run);
        let own = latest(&|other| other.0 == current.0 && !is_output(run(other)));
        let output = latest(&|other| is_output(run(other)));
        let dependency = latest(&|other| finished(other) && is_dependency[other.0]);
        let by_preference = match wants_outputs {
            true => [dependency, own, None],
            false => [own, output, latest(&finished)],
        };
        let last = by_preference.iter().flatten().map(end).max()?;
        let mut candidates = by_preference.into_iter().flatten();
        candidates.find(|candidate| end(candidate).saturating_add(NEAR) >= last)
    };
    let last = all.iter().copied().max_by_key(end);
    let mut chain: Vec<_> = std::iter::successors(last, before).collect();
    chain.reverse();
    chain
}
