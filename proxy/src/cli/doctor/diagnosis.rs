//! What `doctor` has to say: the verdict, then each problem with its next step, then the rest.

use tfrelay_report::printable;

#[derive(Default)]
pub struct Diagnosis {
    /// What is broken, as opposed to left to core by design, and what to do about it.
    problems: Vec<(String, &'static str)>,
    /// What may be a mistake.
    pub warnings: Vec<String>,
    details: String,
}

impl Diagnosis {
    pub fn add(&mut self, subject: &str, text: impl AsRef<str>) {
        self.details += &laid_out(subject, text.as_ref());
    }

    /// One that several commands have is told once.
    pub fn problem(&mut self, text: impl ToString, next_step: &'static str) {
        let problem = (text.to_string(), next_step);
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub fn has_problems(&self) -> bool {
        !self.problems.is_empty()
    }

    /// `summary` says what commands would do here.
    pub fn text(&self, summary: &str) -> String {
        let verdict = match (self.problems.len(), self.warnings.len()) {
            (0, 0) => "Healthy".into(),
            (0, 1) => "1 warning".into(),
            (0, count) => format!("{count} warnings"),
            (1, _) => "1 problem".into(),
            (count, _) => format!("{count} problems"),
        };
        let mut text = textwrap::fill(&format!("{verdict}: {summary}."), 80) + "\n\n";
        for (problem, next_step) in &self.problems {
            text += &(laid_out("PROBLEM", problem) + &laid_out("next", next_step) + "\n");
        }
        for warning in &self.warnings {
            text += &(laid_out("WARNING", warning) + "\n");
        }
        text + &self.details
    }
}

fn laid_out(subject: &str, text: &str) -> String {
    let first = format!("{subject:<10}");
    let layout = textwrap::Options::new(80)
        .initial_indent(&first)
        .subsequent_indent("          ")
        .break_words(false)
        .word_splitter(textwrap::WordSplitter::NoHyphenation);
    // GitHub Actions obeys a line that starts with `::`, even after spaces.
    let defused = |line: &str| match line.trim_start().starts_with("::") {
        true => line.replacen("::", r"\::", 1) + "\n",
        false => format!("{line}\n"),
    };
    let text = textwrap::fill(&printable(text), layout);
    text.lines().map(defused).collect()
}

#[test]
fn wrapping_starts_no_line_with_a_workflow_command() {
    let text = laid_out("setting", &"word  ::error::x\n::error::y ".repeat(20));
    assert!(text.lines().count() > 1);
    assert!(!text.lines().any(|line| line.trim().starts_with("::")));
}
