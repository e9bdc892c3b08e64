//! Known causes of slow runs. Each needs evidence that sets it apart from its look-alikes, and a
//! measured loss of time. Without that evidence, a finding says what took the time and no more.

mod cache_miss;
mod changes;
mod core_work;
mod fan_out;
mod fast;
mod graph;
mod large_set;
mod overhead;
mod provider_startup;
mod read_cpu;
mod read_limits;
mod read_order;
mod reads;
mod size;
mod slow_calls;
mod throttling;
mod troubled_calls;
mod turns;

use std::cmp::Reverse;

use serde::Serialize;
use tfrelay_profile::{Call, ProviderAddress};

use super::measure::Measured;
use super::units::{MILLISECOND, Time, counted, listed};
use crate::sums::grouped;

/// The findings kept of each kind, where each has advice of its own.
const OF_EACH_KIND: usize = 5;
/// The findings whose evidence a merged one repeats.
const QUOTED: usize = 3;

/// Its names are the ids of `docs/reports.md`.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    strum::Display,
    strum::EnumIter,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    CacheMiss,
    DependencyOutputs,
    FailedReads,
    ForEachExpression,
    InstanceFanOut,
    LargeSet,
    LargeState,
    LargeValue,
    ManyChanges,
    ManyVariables,
    ModuleDependsOn,
    NoOpConditions,
    ProviderStartup,
    QueuedChanges,
    RepeatedImport,
    RepeatedPlan,
    RepeatedRead,
    SlowChange,
    SlowConfigure,
    SlowFunction,
    SlowInit,
    SlowRefresh,
    SlowStatePull,
    SlowType,
    StuckCall,
    Throttling,
}

impl Kind {
    /// Whether two findings of this kind can count the same moments.
    fn overlaps(self) -> bool {
        use Kind::*;
        matches!(
            self,
            FailedReads | LargeSet | LargeValue | ProviderStartup | RepeatedRead | SlowFunction
        ) || self == StuckCall
    }
}

#[derive(Clone, Serialize)]
pub struct Finding {
    pub id: Kind,
    pub subject: String,
    pub evidence: String,
    pub advice: String,
    /// The time that the pattern took; following the advice recovers a part of it.
    pub cost_ms: Time,
}

/// The evidence of what kept reads from ending sooner, and the advice.
type ReadLimit = (String, String);

/// Calls that hang or fail come first, and then the costliest.
pub fn raise(run: &Measured) -> Vec<Finding> {
    let mut findings = core_work::find(run);
    findings.extend(large_set::find(run));
    findings.extend(troubled_calls::stuck(run));
    findings.extend(troubled_calls::failed_reads(run));
    findings.extend(troubled_calls::slow_configure(run));
    findings.extend(throttling::find(run));
    let causes = [Kind::StuckCall, Kind::FailedReads, Kind::Throttling];
    // Advice on the reads as a whole would blame the healthy ones, or make the trouble worse.
    if !findings.iter().any(|it| causes.contains(&it.id)) {
        findings.extend(reads::slow(run));
    }
    findings.extend(reads::reusable(run));
    findings.extend(slow_calls::types(run, &findings));
    findings.extend(reads::repeated(run));
    findings.extend(provider_startup::find(run));
    findings.extend(cache_miss::find(run));
    findings.extend(cache_miss::untrusted(run));
    findings.extend(graph::find(run));
    findings.extend(size::find(run));
    findings.extend(changes::held(run));
    let queued = changes::queued(run).filter(|it| matters(it.cost_ms.0, run));
    // With a single slot, each queued change runs alone, whatever it is.
    if queued.is_none() || run.recording.slots() > 1 {
        findings.extend(changes::slow(run));
    }
    findings.extend(queued);
    findings.extend(slow_calls::functions(run));
    findings.extend(overhead::imports(run));
    findings.extend(overhead::state_pull(run));

    findings.sort_by_key(|it| Reverse(it.cost_ms));
    let alike = grouped(&findings, |it| Some((it.id, &it.advice)));
    let mut findings = Vec::from_iter(alike.values().map(|alike| merged(alike)));
    findings.retain(|it| matters(it.cost_ms.0, run));
    // Reuse is an offer, so it follows the finding that explains the same reads.
    let rank = |id| {
        [
            id != Kind::StuckCall,
            id != Kind::FailedReads,
            id == Kind::RepeatedPlan,
        ]
    };
    findings.sort_by_key(|it| (rank(it.id), Reverse(it.cost_ms)));
    let mut kept = Vec::new();
    findings.retain(|finding| {
        kept.push(finding.id);
        kept.iter().filter(|id| **id == finding.id).count() <= OF_EACH_KIND
    });
    findings
}

/// One finding for those of a kind that share their advice, of which the costliest comes first.
fn merged(alike: &[&Finding]) -> Finding {
    let first = alike[0];
    let quoted = alike.iter().take(QUOTED).map(|it| it.evidence.as_str());
    let mut evidence = Vec::from_iter(quoted).join(" ");
    if alike.len() > QUOTED {
        let rest = counted((alike.len() - QUOTED) as u64, "more case");
        evidence += &format!(" The run has {rest} like these.");
    }
    Finding {
        subject: subjects(alike),
        evidence,
        cost_ms: match first.id.overlaps() {
            true => first.cost_ms,
            false => Time(alike.iter().map(|it| it.cost_ms.0).sum()),
        },
        ..first.clone()
    }
}

/// Each once, in order.
pub fn subjects(findings: &[&Finding]) -> String {
    let mut seen = std::collections::HashSet::new();
    let subjects = findings.iter().map(|it| &it.subject);
    let subjects = Vec::from_iter(subjects.filter(|it| seen.insert(*it)).cloned());
    listed(subjects, seen.len())
}

/// Whether a loss is worth a user's attention: half a second, and a twentieth of the whole.
pub fn is_worth_telling(lost_us: u64, whole_us: u64) -> bool {
    lost_us >= 500 * MILLISECOND && lost_us >= whole_us / 20
}

/// The same, of the time that the run didn't spend at a prompt or a lock.
fn matters(lost_us: u64, run: &Measured) -> bool {
    is_worth_telling(lost_us, run.active_us())
}

/// Whether one of the globs of an option covers a name.
fn covers(globs: &[String], name: &str) -> bool {
    let mut globs = globs.iter().flat_map(|glob| globset::Glob::new(glob));
    globs.any(|glob| glob.compile_matcher().is_match(name))
}

/// Whether one of them covers the call's type or its provider.
fn selects(globs: &[String], call: &Call) -> bool {
    let provider = ProviderAddress::from(&*call.provider);
    let mut names = provider.names().chain([call.type_name.as_str()]);
    names.any(|name| covers(globs, name))
}

/// Whether the run has no cache, or has one of these options for the call.
fn is_decided(run: &Measured, options: &[&[String]], call: &Call) -> bool {
    run.settings.no_cache || options.iter().any(|globs| selects(globs, call))
}

fn is_read(call: &Call) -> bool {
    ["ReadResource", "ReadDataSource", "ImportResourceState"].contains(&&*call.method)
}
