//! Writes a document as one page that needs no other file and no network.

use askama::Template;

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
    script: &'static str,
}

pub fn html(document: &ReportDocument, run: Option<(&Recording, &Analysis)>) -> String {
    let timeline = run.map(|(recording, analysis)| timeline::json(recording, analysis));
    let page = Page {
        document,
        // Within a script element only `<` can begin markup.
        timeline: timeline.unwrap_or_default().replace('<', "\\u003c"),
        style: include_str!("page/page.css"),
        script: include_str!("page/timeline.js"),
    };
    // Writing to a string can't fail.
    page.render().unwrap_or_default()
}

impl Page<'_> {
    fn shown(&self, text: &str) -> String {
        printable(text)
    }
}
