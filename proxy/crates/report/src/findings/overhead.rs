//! `repeated-import` and `slow-state-pull`: time that goes to getting ready for the work.

use tfrelay_profile::Command;

use super::{Finding, matters};
use crate::measure::Measured;
use crate::measure::account::Part;
use crate::units::{MILLISECOND, Time, number};

const MANY_IMPORTS: u64 = 3;

pub fn imports(run: &Measured) -> Option<Finding> {
    let header = &run.recording.header;
    let is_import = header.command() == Command::Import;
    let streak = header.streak.filter(|_| is_import)?;
    let runs = streak.runs.saturating_add(1);
    (runs >= MANY_IMPORTS && streak.wall_us >= 500 * MILLISECOND).then(|| Finding {
        id: "repeated-import",
        subject: "import".into(),
        evidence: format!(
            "import has run here {} times in a row, for {} in all. Each run loads the \
             configuration, starts the providers and rewrites the state, for one resource.",
            number(runs),
            Time(streak.wall_us.saturating_add(run.recording.wall_us)),
        ),
        advice: "Write an import block for each resource, or one with for_each, and apply once. \
                 That apply also makes any other pending change, so read its plan."
            .into(),
        cost_ms: Time(streak.wall_us),
    })
}

pub fn state_pull(run: &Measured) -> Option<Finding> {
    let lost = run.account.get(Part::StatePull);
    let pull = run.recording.state_pulls.first()?;
    let mut schemas = run.recording.schemas.iter();
    let trimmed = schemas.any(|it| it.served_bytes < it.whole_bytes);
    // Reading ahead needs the state too, but doesn't hold core up for it.
    let effect = match run.settings.read_ahead.is_empty() {
        true => "makes no pull",
        false => "doesn't make core wait for the pull",
    };
    let unused = "It was for nothing, since no schema was trimmed";
    let outcome = match &pull.reason {
        None if trimmed => {
            "It is how tfrelay learns which types it may trim from the schemas.".into()
        }
        None => format!("{unused}."),
        Some(reason) => format!("{unused}: {reason}."),
    };
    let advice = match trimmed && pull.reason.is_none() {
        true => format!(
            "Time a run with --no-trim, which {effect} but has core read whole schemas, and keep \
             whichever is faster. A smaller state or a nearer backend speeds up core's own read \
             too."
        ),
        false => format!("If this happens in every run here, set --no-trim, which {effect}."),
    };
    matters(lost.0, run).then(|| Finding {
        id: "slow-state-pull",
        subject: "the backend".into(),
        evidence: format!("Core waited {lost} for tfrelay's own `state pull`. {outcome}"),
        advice,
        cost_ms: lost,
    })
}
