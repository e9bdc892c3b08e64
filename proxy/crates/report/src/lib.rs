//! Turns profiles into an explanation of a run, or of many.
//!
//! `selection` picks the files, `recording` reads one, `measure` works out where the time went,
//! `findings` looks for known causes, `analysis`, `comparison` and `overview` gather the results
//! (they are the JSON format), and `render` lays them out for people.

mod analysis;
mod api;
mod comparison;
mod findings;
mod identity;
mod likeness;
mod measure;
mod options;
mod overview;
mod recording;
mod render;
mod scope;
mod selection;
mod shortcuts;
mod split_sets;
mod sums;
#[cfg(test)]
mod tests;
mod totals;
mod units;

use std::path::{Path, PathBuf};

use serde::Serialize;

use analysis::Analysis;
use comparison::Comparison;
use identity::{ListedRun, RunLocation};
pub use likeness::{Slowdown, Verdict};
use overview::Overview;
pub use recording::ProfileError;
use recording::Recording;
use render::ReportDocument;
pub use selection::{Catalogue, Chosen, Pick, ProfileFile};
pub use units::{duration, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For a terminal, 80 columns wide
    Text,
    /// For programs
    Json,
    /// For a pull request or a job summary
    Markdown,
    /// One self-contained page with a timeline
    Html,
}

#[derive(Clone, Copy)]
pub struct Output<'a> {
    pub format: Format,
    /// Matters to the text format alone.
    pub colour: bool,
    /// Something about the report itself, such as that its baseline is missing.
    pub note: Option<&'a str>,
    /// What `tfrelay fix` would change. Matters to Markdown alone.
    pub diff: Option<&'a str>,
}

impl From<Format> for Output<'_> {
    fn from(format: Format) -> Self {
        Self {
            format,
            colour: false,
            note: None,
            diff: None,
        }
    }
}

/// On one run.
pub struct Report {
    recording: Recording,
    analysis: Analysis,
}

impl Report {
    pub fn open(path: &Path) -> Result<Report, ProfileError> {
        let recording = Recording::open(path)?;
        Ok(Self {
            analysis: Analysis::of(&recording),
            recording,
        })
    }

    pub fn render(&self, output: Output) -> String {
        let document = render::one_run(&self.analysis);
        write(&self.analysis, document, Some(self), output)
    }

    /// There is a verdict only when there are limits.
    pub fn render_against(
        &self,
        baseline: &Report,
        limits: &[Slowdown],
        output: Output,
    ) -> (String, Option<Verdict>) {
        let comparison = Comparison::of(&self.analysis, &baseline.analysis, limits);
        let document = render::two_runs(&comparison, limits);
        let text = write(&comparison, document, Some(self), output);
        (text, comparison.changes.verdict)
    }

    /// The few lines after a run.
    pub fn summary(&self, colour: bool) -> String {
        render::summary(&self.analysis, colour)
    }
}

/// What a report is on.
pub enum AnyReport {
    One(Box<Report>),
    Many(Overview),
}

/// A few lines on the runs of one Terragrunt command. Empty if there were none.
pub fn summary_of_many(profiles: &[PathBuf], colour: bool) -> String {
    let reports = profiles.iter().flat_map(|path| Report::open(path));
    let all = Overview::of(reports.map(|it| it.analysis).collect(), Vec::new());
    render::summary_of_many(&all, colour)
}

impl AnyReport {
    pub fn open(chosen: &Chosen, mut unreadable: Vec<String>) -> Result<Self, ProfileError> {
        Ok(match chosen {
            Chosen::One { run, others } => {
                let mut report = Report::open(&run.name.path)?;
                let others = others.iter().map(|entry| ListedRun::of(entry, None));
                report.analysis.other_commands = others.collect();
                report.analysis.unreadable = unreadable;
                Self::One(report.into())
            }
            Chosen::Many(entries) => {
                let mut analyses = Vec::new();
                for entry in entries {
                    match Report::open(&entry.name.path) {
                        Ok(report) => analyses.push(report.analysis),
                        Err(error) => unreadable.push(error.to_string()),
                    }
                }
                Self::Many(Overview::of(analyses, unreadable))
            }
        })
    }

    /// Chooses its baseline among other runs: for one run, the last of its kind if there is one.
    pub fn baseline_in(&self, catalogue: &mut Catalogue) -> Pick {
        let runs: Vec<_> = match self {
            Self::One(report) => vec![&report.analysis],
            Self::Many(overview) => overview.runs().map(|run| &run.analysis).collect(),
        };
        catalogue.retain(|header| {
            let is_it = |run: &&Analysis| {
                run.started_unix_ms == header.started_unix_ms
                    && run.location.is(&RunLocation::of(header))
            };
            !runs.iter().any(is_it)
        });
        let mut pick = Pick::default();
        match self {
            Self::Many(_) => pick.all = true,
            Self::One(report) => {
                let run = &report.analysis;
                let twin = catalogue.matching(&pick).into_iter().find(|(_, entry)| {
                    entry.header.command == run.command
                        && run.location.is(&RunLocation::of(&entry.header))
                });
                pick.number = twin.map(|(number, _)| number);
            }
        }
        pick
    }

    pub fn render(&self, output: Output) -> String {
        match self {
            Self::One(report) => report.render(output),
            Self::Many(overview) => write(overview, render::many_runs(overview), None, output),
        }
    }

    pub fn render_against(
        self,
        baseline: Self,
        limits: &[Slowdown],
        output: Output,
    ) -> (String, Option<Verdict>) {
        if let (Self::One(run), Self::One(baseline)) = (&self, &baseline) {
            return run.render_against(baseline, limits, output);
        }
        let [runs, baseline] = [self, baseline].map(|subject| match subject {
            Self::One(report) => Overview::of(vec![report.analysis], Vec::new()),
            Self::Many(overview) => overview,
        });
        let comparison = overview::comparison::UnitsComparison::of(&runs, &baseline, limits);
        let document = render::many_against(&comparison, limits);
        let text = write(&comparison, document, None, output);
        (text, comparison.changes.verdict)
    }
}

/// The runs to pick from, each with its number.
pub fn list(entries: &[(usize, &ProfileFile)], unreadable: Vec<String>, output: Output) -> String {
    #[derive(Serialize)]
    struct List {
        runs: Vec<ListedRun>,
        unreadable: Vec<String>,
    }
    let listed = |&(number, entry)| ListedRun::of(entry, Some(number));
    let runs = Vec::from_iter(entries.iter().map(listed));
    let document = render::list(&runs, &unreadable);
    write(&List { runs, unreadable }, document, None, output)
}

/// `run` has the calls for a page's timeline.
fn write(
    facts: &impl Serialize,
    mut document: ReportDocument,
    run: Option<&Report>,
    output: Output,
) -> String {
    #[derive(Serialize)]
    struct Noted<'a, Facts> {
        #[serde(flatten)]
        facts: &'a Facts,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<&'a str>,
    }
    let note = output.note;
    document.lead.extend(note.map(String::from));
    match output.format {
        Format::Text => render::text(&document, output.colour),
        Format::Json => render::json(&Noted { facts, note }),
        Format::Markdown => render::markdown(&document, output.diff),
        Format::Html => render::html(&document, run.map(|run| (&run.recording, &run.analysis))),
    }
}
