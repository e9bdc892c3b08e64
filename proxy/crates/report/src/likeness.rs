//! Whether two runs are alike enough to compare, and whether the later one is a regression.

use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use super::analysis::{Analysis, Warmth};
use super::units::{Time, counted, duration};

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
    // A cold cache serves no more than an unused one. Starting to use it is a change like any other.
    if then != Warmth::Unused && now.max(Warmth::Cold) != then {
        // A run that went direct is slower for a reason that its change may have given it.
        let excuses = now < then && run.direct.is_none();
        differ("warmth", excuses, &now, &then);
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
    } else if let (Some(now), Some(then)) = (run.scope, baseline.scope)
        && now != then
    {
        warnings.push(Warning {
            differs: "scope",
            text: format!("The runs differ in scope: {now} now, and {then} in the baseline."),
            excuses: true,
        });
    }
    warnings
}

/// How much slower than its baseline a run may be.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Slowdown {
    #[strum(to_string = "{0}%")]
    Percent(f64),
    #[strum(to_string = "{0}")]
    Time(Time),
}

impl FromStr for Slowdown {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let percent = text.trim().strip_suffix('%');
        let slowdown = match percent.map(|it| it.trim().parse::<f64>()) {
            Some(Ok(it)) if it.is_finite() && it >= 0.0 => Some(Self::Percent(it)),
            Some(_) => None,
            None => duration(text).map(|time| Self::Time(time.into())),
        };
        slowdown.ok_or("write a percentage such as 25%, or a time such as 10s")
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
