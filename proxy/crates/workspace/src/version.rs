//! Provider versions and constraints, by the rules of the go-versions library that both cores use.
//! They are not Cargo's or npm's: `~> 1` allows 1.9, and a prerelease must be asked for exactly.

use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    numbers: [u64; 3],
    prerelease: String,
    metadata: String,
}

impl Version {
    /// Only the canonical spelling, as a lock file must have it.
    pub fn parse(text: &str) -> Option<Self> {
        let (version, _) = Self::parse_partial(text)?;
        (version.to_string() == text).then_some(version)
    }

    /// Also returns how many numbers were written; the others are zero.
    fn parse_partial(text: &str) -> Option<(Self, usize)> {
        let (text, metadata) = split_label(text, '+')?;
        let (text, prerelease) = split_label(text, '-')?;
        let mut numbers = [0; 3];
        let mut written = 0;
        for part in text.split('.') {
            *numbers.get_mut(written)? = part.parse().ok()?;
            written += 1;
        }
        let version = Self {
            numbers,
            prerelease: prerelease.to_owned(),
            metadata: metadata.to_owned(),
        };
        Some((version, written))
    }

    fn precedence(&self, other: &Self) -> Ordering {
        let released = |version: &Self| version.prerelease.is_empty();
        (self.numbers, released(self))
            .cmp(&(other.numbers, released(other)))
            .then_with(|| prerelease_rank(&self.prerelease).cmp(prerelease_rank(&other.prerelease)))
    }

    pub fn meets(&self, constraints: &[Constraint]) -> bool {
        let exact = |constraint: &Constraint| constraint.operator == Operator::Equal;
        constraints.iter().all(|constraint| constraint.allows(self))
            && (self.prerelease.is_empty() || constraints.iter().any(exact))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let [major, minor, patch] = self.numbers;
        write!(formatter, "{major}.{minor}.{patch}")?;
        for (mark, label) in [('-', &self.prerelease), ('+', &self.metadata)] {
            if !label.is_empty() {
                write!(formatter, "{mark}{label}")?;
            }
        }
        Ok(())
    }
}

fn split_label(text: &str, mark: char) -> Option<(&str, &str)> {
    let Some((rest, label)) = text.split_once(mark) else {
        return Some((text, ""));
    };
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    let mut parts = label.split('.');
    let valid = parts.all(|part| !part.is_empty() && part.bytes().all(allowed));
    valid.then_some((rest, label))
}

/// Unlike in SemVer, a last part sorts before any part that has a successor.
fn prerelease_rank(label: &str) -> impl Iterator<Item = (bool, bool, usize, &str)> {
    let last = label.matches('.').count();
    label.split('.').enumerate().map(move |(index, part)| {
        let numeric = part.bytes().all(|byte| byte.is_ascii_digit());
        let digits = if numeric { part.len() } else { 0 };
        (index < last, !numeric, digits, part)
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operator {
    Equal,
    NotEqual,
    Greater,
    AtLeast,
    Less,
    AtMost,
    Pessimistic,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Constraint {
    operator: Operator,
    boundary: Version,
    written: usize,
}

impl Constraint {
    /// A comma-separated list, such as `>= 1.2, < 2`.
    pub fn parse_list(text: &str) -> Option<Vec<Self>> {
        text.split(',').map(|one| Self::parse(one.trim())).collect()
    }

    fn parse(text: &str) -> Option<Self> {
        let (operator, boundary) = text.split_at(text.find(|c: char| c.is_ascii_digit())?);
        let operator = match operator.strip_suffix(' ').unwrap_or(operator) {
            "" | "=" => Operator::Equal,
            "!=" => Operator::NotEqual,
            ">" => Operator::Greater,
            ">=" => Operator::AtLeast,
            "<" => Operator::Less,
            "<=" => Operator::AtMost,
            "~>" => Operator::Pessimistic,
            _ => return None,
        };
        let (boundary, written) = Version::parse_partial(boundary)?;
        Some(Self {
            operator,
            boundary,
            written,
        })
    }

    /// Whether a lock file spells the two alike: only `~>` keeps its number of parts.
    pub fn is_spelt_like(&self, other: &Self) -> bool {
        let has_patch = |it: &Self| it.operator != Operator::Pessimistic || it.written == 3;
        (self.operator, &self.boundary, has_patch(self))
            == (other.operator, &other.boundary, has_patch(other))
    }

    fn allows(&self, version: &Version) -> bool {
        let order = version.precedence(&self.boundary);
        match self.operator {
            Operator::Equal => *version == self.boundary,
            Operator::NotEqual => *version != self.boundary,
            Operator::Greater => order.is_gt(),
            Operator::AtLeast => order.is_ge(),
            Operator::Less => order.is_lt(),
            Operator::AtMost => order.is_le(),
            Operator::Pessimistic => {
                let [major, minor, _] = self.boundary.numbers;
                let ceiling = match self.written {
                    3 => [major, minor.saturating_add(1), 0],
                    _ => [major.saturating_add(1), 0, 0],
                };
                // A prerelease of the ceiling is below it.
                order.is_ge() && (version.numbers, version.prerelease.is_empty()) < (ceiling, true)
            }
        }
    }
}
