//! What `doctor` has to say: the verdict, then each problem with its next step, then the rest.

use crate::report::printable;

#[derive(Default)]
pub struct Notes {
    /// What is broken, as opposed to left to core by design, and what to do about it.
    problems: Vec<(String, &'static str)>,
    details: String,
    pub lists_variables: bool,
}

impl Notes {
    pub fn add(&mut self, subject: &str, text: impl AsRef<str>) {
        self.details += &laid_out(subject, text.as_ref());
    }

    /// A fault that several commands have is told once.
    pub fn fault(&mut self, text: impl ToString, next_step: &'static str) {
        let problem = (text.to_string(), next_step);
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub fn is_faulty(&self) -> bool {
        !self.problems.is_empty()
    }

    /// `outlook` says what commands would do here.
    pub fn text(&self, outlook: &str) -> String {
        let verdict = match self.problems.len() {
            0 => "Healthy".into(),
            1 => "1 problem".into(),
            count => format!("{count} problems"),
        };
        let mut text = textwrap::fill(&format!("{verdict}: {outlook}."), 80) + "\n\n";
        for (problem, next_step) in &self.problems {
            text += &(laid_out("PROBLEM", problem) + &laid_out("next", next_step) + "\n");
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
    textwrap::fill(&printable(text), layout) + "\n"
}
