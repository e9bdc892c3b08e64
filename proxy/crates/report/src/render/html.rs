//! Writes a document as one page that needs no other file and no network.

use askama::Template;
use askama::filters::{Html, escape};

use super::{Content, ReportDocument, timeline};
use crate::analysis::Analysis;
use crate::recording::Recording;
use crate::units::printable;

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    document: &'a ReportDocument,
    timeline: String,
    style: &'static str,
    script: String,
}

pub fn html(document: &ReportDocument, run: Option<(&Recording, &Analysis)>) -> String {
    let timeline = run.map(|(recording, analysis)| timeline::json(recording, analysis));
    let page = Page {
        document,
        // Within a script element only `<` can begin markup.
        timeline: timeline.unwrap_or_default().replace('<', "\\u003c"),
        style: include_str!("page/page.css"),
        script: script(),
    };
    // Writing to a string can't fail.
    page.render().unwrap_or_default()
}

/// The modules as one, since a page that stands alone can't import any.
fn script() -> String {
    let modules = [
        include_str!("page/run.js"),
        include_str!("page/drawing.js"),
        include_str!("page/calls.js"),
        include_str!("page/timeline.js"),
    ];
    let lines = modules.iter().flat_map(|module| module.lines());
    Vec::from_iter(lines.filter(|line| !line.starts_with("import "))).join("\n")
}

impl Page<'_> {
    fn shown(&self, text: &str) -> String {
        printable(text)
    }

    /// Escaped, with each option marked so that no line ends at one of its hyphens.
    fn prose(&self, text: &str) -> String {
        let text = printable(text);
        let words = text.split(' ').map(|word| {
            let Ok(escaped) = escape(word, Html);
            match word.starts_with('-') {
                true => format!(r#"<span class="option">{escaped}</span>"#),
                false => escaped.to_string(),
            }
        });
        Vec::from_iter(words).join(" ")
    }
}
