//! Turns a profile into an explanation of the run.
//!
//! `recording` reads the file, `measure` works out where the time went, `findings` looks for
//! known causes, `analysis` and `comparison` gather the results (they are the JSON format), and
//! `render` lays them out for people.

mod analysis;
mod comparison;
mod findings;
mod measure;
mod recording;
mod render;
#[cfg(test)]
mod tests;
mod units;

use std::path::Path;

use analysis::Analysis;
use comparison::Comparison;
pub use recording::OpenError;
use recording::Recording;
use render::Document;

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

pub struct Report {
    recording: Recording,
    analysis: Analysis,
}

impl Report {
    pub fn open(path: &Path) -> Result<Report, OpenError> {
        Recording::open(path).map(Self::of)
    }

    fn of(recording: Recording) -> Self {
        let analysis = Analysis::of(&recording);
        Self {
            recording,
            analysis,
        }
    }

    /// `colour` matters to the text format alone.
    pub fn render(&self, format: Format, colour: bool) -> String {
        let document = render::one_run(&self.analysis);
        self.write(&self.analysis, &document, format, colour)
    }

    pub fn render_against(&self, baseline: &Report, format: Format, colour: bool) -> String {
        let comparison = Comparison::of(&self.analysis, &baseline.analysis);
        self.write(&comparison, &render::two_runs(&comparison), format, colour)
    }

    /// The few lines after a run.
    pub fn summary(&self, colour: bool) -> String {
        render::summary(&self.analysis, colour)
    }

    fn write(
        &self,
        facts: &impl serde::Serialize,
        document: &Document,
        format: Format,
        colour: bool,
    ) -> String {
        match format {
            Format::Text => render::text(document, colour),
            // These types hold nothing that JSON can't express.
            Format::Json => serde_json::to_string_pretty(facts).unwrap_or_default() + "\n",
            Format::Markdown => render::markdown(document),
            Format::Html => render::html(document, &self.recording, &self.analysis),
        }
    }
}
