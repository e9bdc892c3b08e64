//! Whether two runs are alike enough to compare, and whether the later one is a regression.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::analysis::{Analysis, Warmth};
use super::units::{Time, counted};

#[derive(Clone, Serialize)]
pub struct Warning {
    pub differs: &'static str,
    pub text: String,
    /// Whether a slower run could be due to this, and so proves nothing.
    #[serde(skip)]
    pub excuses: bool,
}

pub fn warnings(run: &Analysis, baseline: &Analysis) -> Vec<Warning> {
    let mut warnings = Vec::new();
    let mut differ = |differs, excuses, this: &dyn fmt::Display, that: &dyn fmt::Display| {
        warnings.push(Warning {
            differs,
            text: format!("The runs differ in {differs}: {this} now, and {that} in the baseline."),
            excuses,
        });
    };
    let (here, there) = (&run.location, &baseline.location);
    if !here.has_directory_of(there) {
        differ("directory", true, &here.directory, &there.directory);
    }
    if !here.has_workspace_of(there) {
        differ("workspace", true, &here.workspace, &there.workspace);
    }
    if run.command != baseline.command {
        differ("command", true, &run.command, &baseline.command);
    }
    let (now, then) = (run.cache.warmth, baseline.cache.warmth);
    if now != then {
        // A run that went direct is slower for a reason that its change may have given it.
        let excuses = now < then && run.direct.is_none();
        differ("warmth", excuses, &now.label(), &then.label());
    }
    if run.core != baseline.core {
        differ("core", true, &run.core, &baseline.core);
    }
    let (now, then) = (run.cpus, baseline.cpus);
    if now != then && now.min(then) > 0 {
        let [this, that] = [now, then].map(|cpus| counted(cpus.into(), "CPU"));
        differ("machine", now < then, &this, &that);
    }
    let [now, then] = [run, baseline].map(Analysis::trouble);
    if now.or(then).is_some() {
        let [this, that] = [now, then].map(|trouble| trouble.unwrap_or("complete"));
        warnings.push(Warning {
            differs: "outcome",
            text: format!("A run didn't do all its work: {this} now, and {that} in the baseline."),
            excuses: true,
        });
    }
    warnings
}

impl Warmth {
    fn label(self) -> &'static str {
        match self {
            Self::Unused => "no use of the cache",
            Self::Cold => "a cold cache",
            Self::Partial => "a partly warm cache",
            Self::Warm => "a warm cache",
        }
    }
}

/// How much slower than its baseline a run may be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Slowdown {
    Percent(f64),
    Time(Time),
}

#[derive(Debug, thiserror::Error)]
#[error("write a percentage such as 25%, or a time such as 10s")]
pub struct SlowdownError;

impl FromStr for Slowdown {
    type Err = SlowdownError;

    fn from_str(text: &str) -> Result<Self, SlowdownError> {
        let slowdown = match text.trim().strip_suffix('%') {
            Some(percent) => {
                let percent = percent.trim().parse::<f64>().ok();
                let percent = percent.filter(|percent| percent.is_finite() && *percent >= 0.0);
                percent.map(Self::Percent)
            }
            None => super::units::duration(text).map(|time| Self::Time(time.into())),
        };
        slowdown.ok_or(SlowdownError)
    }
}

impl fmt::Display for Slowdown {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Percent(percent) => write!(out, "{percent}%"),
            Self::Time(time) => time.fmt(out),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    NotJudged,
    Within,
    Regression,
}

impl Verdict {
    /// None without limits. A regression is over all of them, so that a time can keep a percentage
    /// from failing short runs.
    pub fn of(limits: &[Slowdown], [now, then]: [Time; 2], warnings: &[Warning]) -> Option<Self> {
        let lost = now.0.saturating_sub(then.0);
        let is_over = |limit: &Slowdown| match limit {
            Slowdown::Percent(percent) => lost as f64 > then.0 as f64 * percent / 100.0,
            Slowdown::Time(time) => lost > time.0,
        };
        let excused = now.min(then).0 == 0 || warnings.iter().any(|warning| warning.excuses);
        (!limits.is_empty()).then(|| match limits.iter().all(is_over) {
            _ if excused => Self::NotJudged,
            true => Self::Regression,
            false => Self::Within,
        })
    }
}
