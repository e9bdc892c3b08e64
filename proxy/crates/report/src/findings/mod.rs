//! Known causes of slow runs. Each needs its pattern and a measured loss of time.

mod cache_miss;
mod core_work;
mod fast;
mod graph;
mod large_set;
mod late_reads;
mod overhead;
mod provider_startup;
mod read_cpu;
mod reads;
mod size;
mod slow_calls;
mod throttling;
mod troubled_calls;

use std::cmp::Reverse;
use std::collections::HashMap;

use serde::Serialize;
use tfrelay_profile::{Call, ProviderAddress};

use super::measure::Measured;
use super::units::{MILLISECOND, Time};
use crate::sums::grouped;

/// The findings kept of each kind: more would repeat the advice.
const OF_EACH_KIND: usize = 5;

#[derive(Clone, Serialize)]
pub struct Finding {
    pub id: &'static str,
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
    let causes = ["stuck-call", "failed-reads", "throttling"];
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
    findings.extend(slow_calls::changes(run));
    findings.extend(slow_calls::functions(run));
    findings.extend(overhead::imports(run));
    findings.extend(overhead::state_pull(run));
    let rank = |it: &Finding| (it.id != "stuck-call", it.id != "failed-reads");
    findings.sort_by_key(|it| (rank(it), Reverse(it.cost_ms)));
    let mut kept: HashMap<_, usize> = HashMap::new();
    findings.retain(|finding| {
        let kept = kept.entry(finding.id).or_default();
        *kept += 1;
        *kept <= OF_EACH_KIND
    });
    findings
}

/// Whether a loss of wall time is worth a user's attention: half a second, and a twentieth of the
/// time that the run didn't spend at a prompt or a lock.
fn matters(lost_us: u64, run: &Measured) -> bool {
    lost_us >= 500 * MILLISECOND && lost_us >= run.active_us() / 20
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
