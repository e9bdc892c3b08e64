//! Writes a document as GitHub-flavoured Markdown.

use super::{Content, Lane, ReportDocument, Table, bar};
use crate::units::{counted, printable};

/// GitHub takes 65,536 characters in a comment. The rest is for what a job puts around the report.
const COMMENT_BYTES: usize = 60_000;

pub fn markdown(document: &ReportDocument, diff: Option<&str>) -> String {
    let mut blocks = vec![format!("## {}", escaped(&document.title))];
    blocks.extend(document.lead.iter().map(|sentence| paragraph(sentence)));
    for section in &document.sections {
        blocks.push(format!("### {}", section.heading));
        blocks.extend(section.items.iter().map(item));
    }
    let mut text = blocks.join("\n\n") + "\n";
    if let Some(diff) = diff.filter(|diff| !diff.trim().is_empty()) {
        text += &suggestion(diff, COMMENT_BYTES.saturating_sub(text.len()));
    }
    text
}

/// As many of the diff's lines as fit in `room` bytes, with a fence that none of them can close.
fn suggestion(diff: &str, room: usize) -> String {
    let longest = diff.split(|it| it != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let (mut shown, mut left_out) = (String::new(), 0);
    for line in diff.lines() {
        let line = Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n";
        if left_out == 0 && shown.len() + line.len() + 2 * fence.len() <= room {
            shown += &line;
        } else {
            left_out += 1;
        }
    }
    let mut text =
        "\n### Suggested changes\n\nRun `tfrelay fix --write` to make them.\n".to_owned();
    if !shown.is_empty() {
        text += &format!("\n{fence}diff\n{shown}{fence}\n");
    }
    if left_out > 0 {
        let lines = counted(left_out, "line");
        text += &format!("\nThis leaves out {lines}. `tfrelay fix` prints the whole diff.\n");
    }
    text
}

fn item(item: &Content) -> String {
    match item {
        Content::Paragraph(text) => paragraph(text),
        Content::Table(rows) => table(rows),
        Content::Finding(finding) => format!(
            "#### {}: {} ({})\n\n{}\n\n**Advice:** {}",
            finding.id,
            escaped(&finding.subject),
            finding.cost_ms,
            paragraph(&finding.evidence),
            escaped(&finding.advice),
        ),
        Content::Lanes(lanes) => {
            let row = |lane: &Lane| format!("| {} | `{}` |\n", escaped(&lane.name), lane.strip());
            let rows: String = lanes.iter().map(row).collect();
            let legend = Lane::LEGEND;
            format!("| unit | {legend} |\n|---|---|\n{}", rows.trim_end())
        }
        Content::Course(all) => {
            let line = |(label, sparkline): &(&str, String)| format!("{label:12}{sparkline}\n");
            format!("```text\n{}```", all.iter().map(line).collect::<String>())
        }
    }
}

fn table(table: &Table) -> String {
    let bars = table.rows.iter().any(|row| row.bar.is_some());
    let (heading, rule) = if bars { (" |", "---|") } else { ("", "") };
    let mut lines = vec![
        format!("| {} |{heading}", table.columns.join(" | ")),
        format!("|---|{}{rule}", "--:|".repeat(table.columns.len() - 1)),
    ];
    for row in &table.rows {
        let mut cells = vec![escaped(&row.name)];
        cells.extend(row.figures.iter().map(|figure| escaped(figure)));
        cells.extend(bars.then(|| bar(row.bar.map_or(0.0, |(_, share)| share))));
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    lines.join("\n")
}

/// At the start of a line, a few more characters would open a list or a rule.
fn paragraph(text: &str) -> String {
    let mut text = escaped(text.trim_start_matches(' '));
    let digits = text.bytes().take_while(u8::is_ascii_digit).count();
    let opens = match text.as_bytes()[digits..] {
        [b'-' | b'+', ..] => digits == 0,
        [b'.' | b')', b' ', ..] => digits > 0,
        _ => false,
    };
    if opens {
        text.insert(digits, '\\');
    }
    text
}

fn escaped(text: &str) -> String {
    let text: Vec<_> = printable(text).chars().collect();
    let mut out = String::with_capacity(text.len());
    for (position, &character) in text.iter().enumerate() {
        let (before, after) = (&text[..position], &text[position + 1..]);
        let in_word = |side: Option<&char>| side.is_some_and(|side| side.is_alphanumeric());
        // A backslash doesn't stop a forge from linking mentions, issues and addresses.
        let links = match character {
            '@' | '#' => in_word(after.first()),
            ':' => after.starts_with(&['/', '/']),
            '.' => before.ends_with(&['w', 'w', 'w']),
            _ => false,
        };
        match character {
            '.' if links => out.push_str("&#8288;."),
            _ if links => out.extend([character].into_iter().chain("&#8288;".chars())),
            '_' if in_word(before.last()) && in_word(after.first()) => out.push('_'),
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '#' | '$' => {
                out.extend(['\\', character]);
            }
            _ => out.push(character),
        }
    }
    out
}
