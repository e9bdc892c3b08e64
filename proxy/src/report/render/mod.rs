//! Lays a report out once, as a [`Document`], and writes that as text, Markdown or HTML.
//! A document holds names as they were recorded: each writer escapes them in its own way.

mod html;
mod markdown;
mod one_run;
mod text;
mod timeline;
mod two_runs;

pub use html::html;
pub use markdown::markdown;
pub use one_run::one_run;
pub use text::{summary, text};
pub use two_runs::two_runs;

use super::findings::Finding;
use super::measure::account::Part;

pub struct Document {
    title: String,
    lead: Vec<String>,
    sections: Vec<Section>,
}

struct Section {
    heading: &'static str,
    items: Vec<Item>,
}

enum Item {
    Paragraph(String),
    Table(Table),
    Finding(Finding),
    /// The run's course: small charts in text, the timeline on a page.
    Course(Vec<Series>),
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
}

struct Series {
    label: &'static str,
    /// From 0 to 1.
    levels: Vec<f64>,
}

impl Document {
    /// Leaves out empty tables, and then an empty section.
    fn add(&mut self, heading: &'static str, items: impl IntoIterator<Item = Item>) {
        let empty = |item: &Item| matches!(item, Item::Table(table) if table.rows.is_empty());
        let items: Vec<_> = items.into_iter().filter(|item| !empty(item)).collect();
        if !items.is_empty() {
            self.sections.push(Section { heading, items });
        }
    }
}

impl Item {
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
        }
    }
}

impl Series {
    fn sparkline(&self) -> String {
        const BARS: [char; 9] = ['·', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let bar = |level: &f64| BARS[(level.clamp(0.0, 1.0) * 8.0).ceil() as usize];
        self.levels.iter().map(bar).collect()
    }
}

fn bar(share: f64) -> String {
    "█".repeat((share.clamp(0.0, 1.0) * 30.0).round() as usize)
}
