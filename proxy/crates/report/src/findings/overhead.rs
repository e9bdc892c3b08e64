//! `repeated-import` and `slow-state-pull`: time that goes to getting ready for the work.

use tfrelay_profile::Command;

use super::{Finding, Kind};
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
        id: Kind::RepeatedImport,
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

/// Only of a pull that was for nothing. Where it let tfrelay trim, whole schemas can cost more.
pub fn state_pull(run: &Measured) -> Option<Finding> {
    let lost = run.account.get(Part::StatePull);
    let pull = run.recording.state_pulls.first()?;
    let mut schemas = run.recording.schemas.iter();
    let trimmed = schemas.any(|it| it.served_bytes < it.whole_bytes);
    let reason = pull.reason.as_ref().map(|reason| format!(": {reason}"));
    (!trimmed).then(|| Finding {
        id: Kind::SlowStatePull,
        subject: "the backend".into(),
        evidence: format!(
            "Core waited {lost} for tfrelay's own state pull. It was for nothing, since no schema \
             was trimmed{}.",
            reason.unwrap_or_default(),
        ),
        advice: "If this happens in every run of this root module, pass --no-trim for it, so that \
                 core doesn't wait for the pull. Leave it off elsewhere, as trimming saves time."
            .into(),
        cost_ms: lost,
    })
}
