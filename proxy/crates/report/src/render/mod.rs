//! Lays a report out once, as a [`ReportDocument`], and writes that as text, Markdown or HTML.
//! A document holds names as they were recorded: each writer escapes them in its own way.

mod api;
mod calls;
mod html;
mod json;
mod list;
mod many_runs;
mod markdown;
mod one_run;
mod shortcuts;
mod text;
mod timeline;
mod two_runs;

pub use html::html;
pub use json::json;
pub use list::list;
pub use many_runs::{many_against, many_runs};
pub use markdown::markdown;
pub use one_run::one_run;
pub use text::{summary, summary_of_many, text};
pub use two_runs::two_runs;

use super::findings::Finding;
use super::measure::account::Part;
use super::units::{Time, counted};

/// The rows of a table that could grow with the run.
const ROWS: usize = 12;
/// Follows a sum that is longer than its run.
const OVERLAP_MARK: char = '*';

pub struct ReportDocument {
    title: String,
    pub lead: Vec<String>,
    sections: Vec<ReportSection>,
}

struct ReportSection {
    heading: &'static str,
    items: Vec<Content>,
}

enum Content {
    Paragraph(String),
    Table(Table),
    Finding(Finding),
    /// The run's course: labelled sparklines in text, the timeline on a page.
    Course([(&'static str, String); 2]),
    /// Many runs on one timeline.
    Lanes(Vec<Lane>),
}

struct Table {
    /// The first column holds names, and the others figures.
    columns: &'static [&'static str],
    rows: Vec<Row>,
}

struct Row {
    name: String,
    figures: Vec<String>,
    /// A part of the account, and its share of the whole.
    bar: Option<(Part, f64)>,
    /// Whether its name is a resource's, to whose slowest call a page can lead.
    is_resource: bool,
}

struct Lane {
    name: String,
    bars: Vec<Bar>,
}

struct Bar {
    label: String,
    /// From 0 to 1, like `end`.
    start: f64,
    end: f64,
    on_chain: bool,
    /// A command that is never relayed.
    chore: bool,
}

impl ReportDocument {
    fn new(title: String, lead: Vec<String>) -> Self {
        Self {
            title,
            lead,
            sections: Vec::new(),
        }
    }

    /// Leaves out empty tables, and then an empty section.
    fn add(&mut self, heading: &'static str, items: impl IntoIterator<Item = Content>) {
        let empty = |item: &Content| matches!(item, Content::Table(table) if table.rows.is_empty());
        let mut items: Vec<_> = items.into_iter().filter(|item| !empty(item)).collect();
        let is_marked = |row: &Row| row.figures.iter().any(|it| it.ends_with(OVERLAP_MARK));
        let has_mark =
            |item: &Content| matches!(item, Content::Table(it) if it.rows.iter().any(is_marked));
        if items.iter().any(has_mark) {
            let note = "This adds up times that overlap, so it is longer than the run.";
            items.push(Content::Paragraph(format!("{OVERLAP_MARK} {note}")));
        }
        if !items.is_empty() {
            self.sections.push(ReportSection { heading, items });
        }
    }
}

impl Content {
    fn table(columns: &'static [&'static str], rows: impl IntoIterator<Item = Row>) -> Self {
        let rows = rows.into_iter().collect();
        Self::Table(Table { columns, rows })
    }
}

impl Row {
    fn new<const N: usize>(name: impl Into<String>, figures: [String; N]) -> Self {
        Self {
            name: name.into(),
            figures: figures.into(),
            bar: None,
            is_resource: false,
        }
    }
}

impl Lane {
    const CELLS: usize = 50;
    const LEGEND: &str = "█ on the chain, ▒ beside it, ░ init, output and the like";

    /// In words, since a short command's bar has no room for its label.
    fn commands(&self) -> String {
        Vec::from_iter(self.bars.iter().map(|bar| bar.label.as_str())).join(", ")
    }

    fn strip(&self) -> String {
        let mut cells = ['·'; Self::CELLS];
        let mut bars: Vec<_> = self.bars.iter().collect();
        bars.sort_by_key(|bar| (!bar.chore, bar.on_chain));
        for bar in bars {
            let cell = |share: f64| (share * Self::CELLS as f64).round() as usize;
            let first = cell(bar.start).min(Self::CELLS - 1);
            cells[first..cell(bar.end).clamp(first + 1, Self::CELLS)].fill(match bar {
                Bar { chore: true, .. } => '░',
                Bar { on_chain: true, .. } => '█',
                _ => '▒',
            });
        }
        cells.iter().collect()
    }
}

/// A table of the first [`ROWS`] rows, and how many are left out.
fn short_table(
    columns: &'static [&str],
    rows: impl Iterator<Item = Row>,
    total: usize,
    noun: &str,
) -> Vec<Content> {
    let table = Content::table(columns, rows.take(ROWS));
    [table].into_iter().chain(left_out(total, noun)).collect()
}

fn left_out(rows: usize, noun: &str) -> Option<Content> {
    let rest = rows.checked_sub(ROWS).filter(|&rest| rest > 0)?;
    let rest = counted(rest as u64, &format!("more {noun}"));
    Some(Content::Paragraph(format!("--format json has {rest}.")))
}

fn unreadable(causes: &[String]) -> impl Iterator<Item = String> {
    let causes = causes.iter().take(ROWS);
    causes.map(|cause| format!("Left out: {cause}."))
}

fn sum(time: Time, wall: Time) -> String {
    match time > wall {
        true => format!("{time}{OVERLAP_MARK}"),
        false => time.to_string(),
    }
}

fn or_dash(figure: Option<impl ToString>) -> String {
    figure.map_or("-".into(), |figure| figure.to_string())
}

fn bar(share: f64) -> String {
    "█".repeat((share.clamp(0.0, 1.0) * 30.0).round() as usize)
}
