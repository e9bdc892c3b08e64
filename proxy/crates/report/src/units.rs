//! Times, sizes, counts and names as a report shows them.

use std::fmt;
use std::time::Duration;

use serde::{Serialize, Serializer};

/// Microseconds. JSON gets milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

pub const MILLISECOND: u64 = 1_000;
pub const SECOND: u64 = 1_000_000;

impl From<Duration> for Time {
    fn from(duration: Duration) -> Self {
        Self(duration.as_micros().try_into().unwrap_or(u64::MAX))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_f64(self.0 as f64 / 1e3)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let micros = self.0 as f64;
        match self.0 {
            0 => write!(out, "0 ms"),
            1..9_950 => write!(out, "{:.1} ms", micros / 1e3),
            9_950..999_500 => write!(out, "{:.0} ms", micros / 1e3),
            999_500..9_995_000 => write!(out, "{:.2} s", micros / 1e6),
            9_995_000..119_950_000 => write!(out, "{:.1} s", micros / 1e6),
            119_950_000..3_599_500_000 => match (micros / 1e6).round() as u64 {
                seconds if seconds % 60 == 0 => write!(out, "{} min", seconds / 60),
                seconds => write!(out, "{} min {} s", seconds / 60, seconds % 60),
            },
            _ => write!(out, "{:.0} min", micros / 60e6),
        }
    }
}

/// Such as `90s`, `1h 30m` or `2d`.
pub fn duration(text: &str) -> Option<Duration> {
    let span: jiff::Span = text.trim().parse().ok()?;
    let signed = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours());
    signed.ok()?.try_into().ok()
}

/// In UTC.
pub fn moment(unix_ms: u64) -> String {
    let at = i64::try_from(unix_ms).ok();
    let at = at.and_then(|ms| jiff::Timestamp::from_millisecond(ms).ok());
    at.map_or("-".into(), |at| at.strftime("%F %T").to_string())
}

/// Zero when there is no whole.
pub fn ratio(part: u64, whole: u64) -> f64 {
    if whole == 0 {
        0.0
    } else {
        part as f64 / whole as f64
    }
}

pub fn percent(part: Time, whole: Time) -> String {
    format!("{:.0}%", 100.0 * ratio(part.0, whole.0))
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1024 => format!("{bytes} B"),
        1024..1_048_576 => format!("{:.0} KiB", bytes as f64 / 1024.0),
        _ => format!("{:.1} MiB", bytes as f64 / 1_048_576.0),
    }
}

pub fn number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        _ => format!("{},{:03}", number(count / 1000), count % 1000),
    }
}

/// For nouns whose plural takes an `s`.
pub fn counted(count: u64, noun: &str) -> String {
    let plural = if count == 1 { "" } else { "s" };
    format!("{} {noun}{plural}", number(count))
}

/// The first few names, and how many of `total` are left out.
pub fn listed(names: impl IntoIterator<Item = String>, total: usize) -> String {
    let shown: Vec<_> = names.into_iter().take(3).collect();
    match total.saturating_sub(shown.len()) {
        0 => shown.join(", "),
        rest => format!("{} and {} more", shown.join(", "), number(rest as u64)),
    }
}

/// `hashicorp/aws` for a provider's full address.
pub fn short_provider(address: &str) -> &str {
    address.split_once('/').map_or(address, |(_, rest)| rest)
}

/// Whether it would move a terminal's cursor or reorder a line.
pub fn is_unprintable(character: char) -> bool {
    let marks = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || marks || reorders
}

/// Spells out the characters that can't be printed.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unprintable(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
