//! Times, sizes, counts and names as a report shows them.

use std::fmt;

use serde::{Serialize, Serializer};

/// Microseconds. JSON gets milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub u64);

pub const MILLISECOND: u64 = 1_000;
pub const SECOND: u64 = 1_000_000;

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
            9_995_000..999_950_000 => write!(out, "{:.1} s", micros / 1e6),
            _ => write!(out, "{:.0} min", micros / 60e6),
        }
    }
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

/// Spells out the characters that would move a terminal's cursor or reorder a line.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
