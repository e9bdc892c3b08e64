//! Many runs against their baselines, unit by unit.

use std::cmp::Reverse;

use serde::Serialize;

use super::{Overview, Unit};
use crate::likeness::{Slowdown, Verdict, Warning, warnings};
use crate::units::Time;

#[derive(Serialize)]
pub struct UnitsComparison<'a> {
    #[serde(flatten)]
    pub runs: &'a Overview,
    pub baseline: &'a Overview,
    pub changes: UnitChanges<'a>,
}

#[derive(Serialize)]
pub struct UnitChanges<'a> {
    /// The largest change first.
    pub units: Vec<UnitChange<'a>>,
    /// The worst of the units'.
    pub verdict: Option<Verdict>,
}

/// Of each unit's main command, since whether it needed an `init` is beside the point.
#[derive(Serialize)]
pub struct UnitChange<'a> {
    pub name: &'a str,
    /// None for a unit that only one side has.
    pub baseline_ms: Option<Time>,
    pub ms: Option<Time>,
    pub warnings: Vec<Warning>,
    pub verdict: Option<Verdict>,
}

impl<'a> UnitsComparison<'a> {
    pub fn of(runs: &'a Overview, baseline: &'a Overview, limits: &[Slowdown]) -> Self {
        let twin = |unit: &Unit, among: &'a Overview| {
            among.units.iter().find(|it| it.location.is(&unit.location))
        };
        let change = |unit: &'a Unit, sides: [Option<&Unit>; 2]| {
            let [now, then] = sides.map(|unit| unit.and_then(Unit::main_run));
            let warnings = now.zip(then).map(|(now, then)| warnings(now, then));
            let warnings = warnings.unwrap_or_default();
            let [ms, baseline_ms] = [now, then].map(|run| run.map(|run| run.wall_ms));
            let times = [ms, baseline_ms].map(Option::unwrap_or_default);
            UnitChange {
                name: &unit.name,
                verdict: Verdict::of(limits, times, &warnings),
                baseline_ms,
                ms,
                warnings,
            }
        };
        let present = |unit: &'a Unit| change(unit, [Some(unit), twin(unit, baseline)]);
        let mut units = Vec::from_iter(runs.units.iter().map(present));
        let gone = baseline.units.iter().filter(|it| twin(it, runs).is_none());
        units.extend(gone.map(|it| change(it, [None, Some(it)])));
        units.sort_by_key(|unit| {
            let [now, then] = [unit.ms, unit.baseline_ms].map(Option::unwrap_or_default);
            Reverse(now.0.abs_diff(then.0))
        });
        let verdict = units.iter().filter_map(|unit| unit.verdict).max();
        Self {
            runs,
            baseline,
            changes: UnitChanges { units, verdict },
        }
    }
}
