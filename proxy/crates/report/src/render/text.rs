//! Writes a document, or a run's summary, for a terminal of 80 columns.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use super::many_runs::reuse_in_units;
use super::one_run::{cache_line, remote_trouble};
use super::{Content, Lane, ReportDocument, Table, bar};
use crate::analysis::Analysis;
use crate::findings::Finding;
use crate::overview::Overview;
use crate::units::{counted, percent, printable};

const WIDTH: usize = 80;
const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const BAR: Style = AnsiColor::Cyan.on_default();
const FINDING: Style = AnsiColor::Yellow.on_default().bold();

pub fn text(document: &ReportDocument, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    screen.paragraph(BOLD, "", "", &document.title);
    for sentence in &document.lead {
        screen.paragraph(PLAIN, "", "", sentence);
    }
    for section in &document.sections {
        screen.text.push('\n');
        screen.paragraph(BOLD, "", "", section.heading);
        for (position, item) in section.items.iter().enumerate() {
            if position > 0 {
                screen.text.push('\n');
            }
            screen.item(item);
        }
    }
    screen.text
}

pub fn summary_of_many(all: &Overview, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    let Some(slowest) = all.units.first() else {
        return screen.text;
    };
    let units = counted(all.units.len() as u64, "unit");
    let slowest = format!("the slowest was {} ({})", slowest.name, slowest.wall_ms);
    screen.remark(BOLD, &format!("{units} in {}; {slowest}", all.wall_ms));
    if let Some(line) = reuse_in_units(all) {
        screen.remark(PLAIN, &line);
    }
    for shared in all.findings.iter().take(3) {
        let (it, units) = (&shared.finding, counted(shared.units.len() as u64, "unit"));
        let line = format!("{}: {} ({} in {units})", it.id, it.subject, it.cost_ms);
        screen.remark(FINDING, &line);
    }
    screen.remark(DIM, "`tfrelay report` has each unit.");
    screen.text
}

pub fn summary(run: &Analysis, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    if let Some(reason) = &run.direct {
        screen.remark(PLAIN, &format!("ran direct: {reason}"));
        return screen.text;
    }
    if run.interrupted {
        screen.remark(PLAIN, "the profile couldn't be written whole");
        return screen.text;
    }
    let parts = run.account.largest_first().into_iter().take(3);
    let parts = parts.map(|e| format!("{} {}", e.part.into_str(), percent(e.time, run.wall_ms)));
    let parts = parts.collect::<Vec<_>>().join(", ");
    screen.remark(BOLD, &format!("{}: {parts}", run.wall_ms));
    screen.remark(PLAIN, &cache_line(run));
    let findings = run.findings.iter().take(3).map(headline);
    for line in remote_trouble(run).into_iter().chain(findings) {
        screen.remark(FINDING, &line);
    }
    let more = match run.findings.len() {
        0 => "`tfrelay report` has the details.",
        _ => "`tfrelay report` has the evidence and what to change.",
    };
    screen.remark(DIM, more);
    screen.text
}

fn headline(finding: &Finding) -> String {
    format!("{}: {} ({})", finding.id, finding.subject, finding.cost_ms)
}

struct Screen {
    text: String,
    colour: bool,
}

impl Screen {
    fn new(colour: bool) -> Self {
        let text = String::new();
        Self { text, colour }
    }

    fn styled(&self, style: Style, text: &str) -> String {
        match self.colour {
            true => format!("{style}{text}{style:#}"),
            false => text.into(),
        }
    }

    fn line(&mut self, style: Style, line: &str) {
        self.text += &self.styled(style, line.trim_end());
        self.text.push('\n');
    }

    fn paragraph(&mut self, style: Style, first: &str, rest: &str, text: &str) {
        let options = wrapping(WIDTH).initial_indent(first);
        for line in textwrap::wrap(&printable(text), options.subsequent_indent(rest)) {
            self.line(style, &line);
        }
    }

    /// A paragraph of a summary. The first names tfrelay, and the rest line up with it.
    fn remark(&mut self, style: Style, text: &str) {
        let (name, indent) = ("tfrelay: ", "         ");
        let first = if self.text.is_empty() { name } else { indent };
        self.paragraph(style, first, indent, text);
    }

    fn item(&mut self, item: &Content) {
        match item {
            Content::Paragraph(text) => self.paragraph(PLAIN, "  ", "  ", text),
            Content::Table(table) => self.table(table),
            Content::Finding(finding) => {
                self.paragraph(FINDING, "  ", "    ", &headline(finding));
                self.paragraph(PLAIN, "    ", "    ", &finding.evidence);
                self.paragraph(PLAIN, "    Advice: ", "    ", &finding.advice);
            }
            Content::Lanes(lanes) => self.lanes(lanes),
            Content::Course(all) => {
                for (label, sparkline) in all {
                    let chart = self.styled(BAR, sparkline);
                    self.line(PLAIN, &format!("  {label:12}{chart}"));
                }
            }
        }
    }

    fn lanes(&mut self, lanes: &[Lane]) {
        let names: Vec<_> = lanes.iter().map(|lane| printable(&lane.name)).collect();
        let longest = names.iter().map(|name| display_width(name)).max();
        let room = longest.unwrap_or(0).clamp(4, WIDTH - Lane::CELLS - 4);
        for (lane, name) in lanes.iter().zip(&names) {
            let strip = self.styled(BAR, &format!("  {}", lane.strip()));
            self.row(name, room, strip);
        }
        self.line(DIM, &format!("  {}", Lane::LEGEND));
    }

    /// A name that wraps in its room, with something after its first line.
    fn row(&mut self, name: &str, room: usize, mut after: String) {
        for line in textwrap::wrap(name, wrapping(room).subsequent_indent("  ")) {
            let padding = " ".repeat(room.saturating_sub(display_width(&line)));
            self.line(PLAIN, &format!("  {line}{padding}{after}"));
            after.clear();
        }
    }

    /// Figures keep their width, and names wrap in what is left.
    fn table(&mut self, table: &Table) {
        let headings = table.columns.iter().skip(1);
        let mut widths: Vec<_> = headings.clone().map(|heading| heading.len()).collect();
        for row in &table.rows {
            for (width, figure) in widths.iter_mut().zip(&row.figures) {
                *width = printable(figure).len().max(*width);
            }
        }
        let aligned = |figures: Vec<&str>| -> String {
            let cells = figures.iter().zip(&widths);
            let cells = cells.map(|(figure, width)| format!("  {:>width$}", printable(figure)));
            cells.collect()
        };
        let headings = aligned(headings.copied().collect());
        let title = table.columns.first().copied().unwrap_or_default();
        let names: Vec<_> = table.rows.iter().map(|row| printable(&row.name)).collect();
        let longest = names.iter().map(|name| display_width(name));
        let longest = longest.fold(title.len(), usize::max);
        let room = longest.min(WIDTH.saturating_sub(2 + headings.len()).max(12));
        self.line(DIM, &format!("  {title:room$}{headings}"));
        for (row, name) in table.rows.iter().zip(&names) {
            let mut after = aligned(row.figures.iter().map(String::as_str).collect());
            if let Some((_, share)) = row.bar {
                after += &self.styled(BAR, &format!("  {}", bar(share)));
            }
            self.row(name, room, after);
        }
    }
}

/// Options and addresses are not split at their hyphens, so that they can be copied.
fn wrapping(width: usize) -> textwrap::Options<'static> {
    textwrap::Options::new(width).word_splitter(textwrap::WordSplitter::NoHyphenation)
}
