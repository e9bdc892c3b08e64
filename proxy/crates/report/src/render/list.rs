//! The list of recorded runs.

use super::{Content, ReportDocument, Row, or_dash};
use crate::identity::{ListedRun, RunLocation};
use crate::units::{counted, moment};

pub fn list(runs: &[ListedRun], unreadable: &[String]) -> ReportDocument {
    let root = RunLocation::root_of(runs.iter().map(|run| &run.location));
    let count = counted(runs.len() as u64, "run");
    let lead = vec!["To open one, run tfrelay report --run NUMBER.".into()];
    let mut document = ReportDocument::new(format!("{count} in {}", root.display()), lead);
    document.lead.extend(super::unreadable(unreadable));
    let rows = runs.iter().map(|run| {
        let figures = [
            run.number.unwrap_or_default().to_string(),
            moment(run.started_unix_ms),
            or_dash(run.wall_ms),
            or_dash(run.exit_code),
        ];
        let name = format!("{} in {}", run.command, run.location.name_in(&root));
        Row::new(name, figures)
    });
    let columns = &["command", "number", "started (UTC)", "wall time", "exit"];
    document.add("The newest first", [Content::table(columns, rows)]);
    document
}
