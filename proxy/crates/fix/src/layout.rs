//! Splices edits into a text, and keeps it as `terraform fmt` would have it.

use tfrelay_hcl::{HclFile, Outline, Span};

use crate::module::File;

pub struct Edit {
    pub span: Span,
    pub text: String,
}

/// None if edits overlap. Insertions at one offset keep their order.
pub fn splice(text: &str, mut edits: Vec<Edit>) -> Option<String> {
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end));
    let (mut result, mut done) = (String::new(), 0);
    for edit in edits {
        result += text.get(done..edit.span.start)?;
        result += &edit.text;
        done = edit.span.end;
    }
    Some(result + &text[done..])
}

/// The file's new text, unless it wouldn't parse.
pub fn edited(file: File, edits: Vec<Edit>) -> Option<String> {
    let text = splice(&file.source.text, edits)?;
    let parsed = HclFile::parse_for_editing(&file.source.name, &text).ok()?;
    // An author who doesn't line comments up keeps their spaces.
    match alignment(&file.source.text, file.outline()).is_empty() {
        true => splice(&text, alignment(&text, parsed.outline())),
        false => Some(text.clone()),
    }
}

pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |end| end + 1)
}

/// The line before the one that holds this offset.
pub fn line_before(text: &str, offset: usize) -> Span {
    let end = line_start(text, offset);
    line_start(text, end.saturating_sub(1))..end
}

/// The line that starts at this offset, trimmed.
pub fn line_from(text: &str, start: usize) -> &str {
    text[start..].lines().next().unwrap_or_default().trim()
}

/// The offsets after the line breaks in a span. To `terraform fmt`, one inside a comment is none.
pub fn line_ends(file: File, span: &Span) -> Vec<usize> {
    let comments = file.outline().comments(span);
    let breaks = file.text(span).match_indices('\n');
    let breaks = breaks.map(|(at, _)| span.start + at);
    let outside = breaks.filter(|at| !comments.iter().any(|it| it.contains(at)));
    outside.map(|at| at + 1).collect()
}

/// The edits that line up the comments at the ends of consecutive lines.
fn alignment(text: &str, outline: &Outline) -> Vec<Edit> {
    struct Trailing {
        line: Span,
        gap: Span,
        width: usize,
    }
    let comments = outline.comments(&(0..text.len())).iter();
    let comments = comments.filter(|it| !text[it.start..].starts_with("/*"));
    let trailing = Vec::from_iter(comments.filter_map(|comment| {
        let start = line_start(text, comment.start);
        let code = text[start..comment.start].trim_end();
        (!code.is_empty()).then(|| Trailing {
            line: start..comment.end,
            gap: start + code.len()..comment.start,
            width: code.chars().count(),
        })
    }));
    let mut edits = Vec::new();
    for run in trailing.chunk_by(|a, b| matches!(&text[a.line.end..b.line.start], "\n" | "\r\n")) {
        let column = run.iter().map(|it| it.width).max().unwrap_or(0) + 1;
        for Trailing { gap, width, .. } in run {
            let (span, spaces) = (gap.clone(), " ".repeat(column - width));
            if text[gap.clone()] != spaces {
                edits.push(Edit { span, text: spaces });
            }
        }
    }
    edits
}
