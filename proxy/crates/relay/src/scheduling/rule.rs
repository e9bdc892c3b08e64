//! One `--limit`, as the user writes it.

use std::fmt;
use std::str::FromStr;

use globset::GlobSet;
use serde::{Deserialize, Serialize};
use tfrelay_profile::{GlobError, Phase, ProviderAddress, compile_glob};
use tfrelay_schedule::Bound;

/// Slower than one call an hour is a typing error.
const LEAST_RATE: f64 = 1.0 / 3600.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Limit {
    text: String,
    glob: GlobSet,
    pub(super) bound: Bound,
    reads_only: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum LimitError {
    #[error(
        "write it as GLOB=N for calls in flight, or GLOB=N/s, /m or /h for a rate, such as aws_route53_*=5/s; add :reads to count only those"
    )]
    Shape,
    #[error(
        "the number of calls in flight must be a whole number, 1 or more; a rate ends in /s, /m or /h"
    )]
    Count,
    #[error("a rate must be above zero, such as 5/s or 0.5/s")]
    Rate,
    #[error("the slowest rate is one call an hour, or 1/h")]
    TooSlow,
    #[error(transparent)]
    Glob(#[from] GlobError),
}

impl Limit {
    pub fn pattern(&self) -> &str {
        self.text.split('=').next().unwrap_or_default()
    }

    /// Equal for limits that count the same calls, whatever their numbers.
    pub(super) fn subject(&self) -> String {
        let is_count = matches!(self.bound, Bound::InFlight(_));
        format!("{} {} {is_count}", self.pattern(), self.reads_only)
    }

    /// Whether it says that an API takes so many calls at once. One on everything is only a cap.
    pub(super) fn widens(&self) -> bool {
        matches!(self.bound, Bound::InFlight(_)) && self.pattern() != "*"
    }

    pub fn covers(&self, provider: &ProviderAddress, type_name: &str, phase: Phase) -> bool {
        let mut names = provider.names().chain([type_name]);
        (phase == Phase::Refresh || !self.reads_only) && names.any(|name| self.glob.is_match(name))
    }
}

impl FromStr for Limit {
    type Err = LimitError;

    fn from_str(text: &str) -> Result<Self, LimitError> {
        let (glob, amount) = text.split_once('=').ok_or(LimitError::Shape)?;
        let (glob, amount) = (glob.trim(), amount.trim());
        if glob.is_empty() {
            return Err(LimitError::Shape);
        }
        let number = amount.strip_suffix(":reads").unwrap_or(amount).trim();
        let units = [("/s", 1.0), ("/m", 60.0), ("/h", 3600.0)];
        let rate = units
            .into_iter()
            .find_map(|(unit, seconds)| Some((number.strip_suffix(unit)?, seconds)));
        let bound = match rate {
            Some((rate, seconds)) => {
                let rate = rate.trim().parse::<f64>().ok();
                let rate = rate.filter(|rate| rate.is_finite() && *rate > 0.0);
                match rate.ok_or(LimitError::Rate)? / seconds {
                    ..LEAST_RATE => return Err(LimitError::TooSlow),
                    rate => Bound::Interval(rate.recip()),
                }
            }
            None => {
                let count = number.parse().ok().filter(|count| *count > 0);
                Bound::InFlight(count.ok_or(LimitError::Count)?)
            }
        };
        Ok(Self {
            text: format!("{glob}={amount}"),
            glob: compile_glob(glob)?,
            reads_only: amount.ends_with(":reads"),
            bound,
        })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

impl TryFrom<String> for Limit {
    type Error = LimitError;

    fn try_from(text: String) -> Result<Self, LimitError> {
        text.parse()
    }
}

impl From<Limit> for String {
    fn from(limit: Limit) -> Self {
        limit.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_counts_and_rates_and_nothing_else() {
        let bound = |text: &str| text.parse::<Limit>().ok().map(|limit| limit.bound);
        assert_eq!(bound(" aws = 4 "), Some(Bound::InFlight(4)));
        assert_eq!(bound("a_*=0.5/s"), Some(Bound::Interval(2.0)));
        for text in "aws =4 a= a=0 a=-1 a=1.5 a=5/d a=0/s a=inf/s a=NaN/s a=1e-99/s a[=1".split(' ')
        {
            assert_eq!(bound(text), None, "{text}");
        }
        let too_slow = "a=0.0001/s".parse::<Limit>();
        assert!(matches!(too_slow, Err(LimitError::TooSlow)));
        assert!(bound("a=0.0003/s").is_some());
    }
}
