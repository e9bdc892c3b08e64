//! The list of recorded runs.

use super::{Document, Item, Row};
use crate::report::identity::{ListedRun, RunLocation};
use crate::report::units::{counted, moment};

pub fn list(runs: &[ListedRun], unreadable: &[String]) -> Document {
    let root = RunLocation::root_of(runs.iter().map(|run| &run.location));
    let mut document = Document {
        title: format!(
            "{} in {}",
            counted(runs.len() as u64, "run"),
            root.display()
        ),
        lead: vec!["`tfrelay report --run NUMBER` opens one.".into()],
        sections: Vec::new(),
    };
    document.lead.extend(super::unreadable(unreadable));
    let rows = runs.iter().map(|run| {
        let figures = [
            run.number.unwrap_or_default().to_string(),
            moment(run.started_unix_ms),
            run.wall_ms.map_or("-".into(), |time| time.to_string()),
            run.exit_code.map_or("-".into(), |code| code.to_string()),
        ];
        let name = format!("{} in {}", run.command, run.location.name_in(&root));
        Row::new(name, figures)
    });
    let columns = &["command", "number", "started (UTC)", "wall time", "exit"];
    document.add("The newest first", [Item::table(columns, rows)]);
    document
}
