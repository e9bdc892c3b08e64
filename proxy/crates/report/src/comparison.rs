//! One run against a baseline. Its JSON is the run's own, with the baseline's and the changes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::analysis::Analysis;
use super::findings::Finding;
use super::likeness::{Slowdown, Verdict, Warning, warnings};
use super::measure::account::Part;
use super::options::OptionChanges;
use super::units::{Time, short_provider};

#[derive(Serialize)]
pub struct Comparison<'a> {
    #[serde(flatten)]
    pub run: &'a Analysis,
    pub baseline: &'a Analysis,
    pub changes: Changes<'a>,
}

#[derive(Serialize)]
pub struct Changes<'a> {
    /// The baseline's wall time over the run's; none when either wasn't timed.
    pub speedup: Option<f64>,
    /// How else the runs differ.
    pub warnings: Vec<Warning>,
    pub verdict: Option<Verdict>,
    pub options: Option<OptionChanges>,
    pub account: Vec<PartChange>,
    /// The most refused first.
    pub api_services: Vec<ServiceChange>,
    /// The largest change first.
    pub rpcs: Vec<RpcChange<'a>>,
    pub new_findings: Vec<&'a Finding>,
    pub resolved_findings: Vec<&'a Finding>,
}

#[derive(Serialize)]
pub struct PartChange {
    pub part: Part,
    pub baseline_ms: Time,
    pub ms: Time,
}

#[derive(Default, Serialize)]
pub struct RpcChange<'a> {
    pub provider: &'a str,
    pub method: &'a str,
    pub type_name: &'a str,
    pub baseline_count: u64,
    pub count: u64,
    pub baseline_total_ms: Time,
    pub total_ms: Time,
    pub baseline_provider_ms: Time,
    pub provider_ms: Time,
}

#[derive(Default, Serialize)]
pub struct ServiceChange {
    pub service: String,
    pub baseline_requests: u64,
    pub requests: u64,
    pub baseline_throttled: u64,
    pub throttled: u64,
}

impl<'a> Comparison<'a> {
    pub fn of(run: &'a Analysis, baseline: &'a Analysis, limits: &[Slowdown]) -> Self {
        let timed = run.wall_ms.min(baseline.wall_ms).0 > 0;
        let warnings = warnings(run, baseline);
        let account = run.account.0.iter().map(|now| PartChange {
            part: now.part,
            baseline_ms: baseline.account.get(now.part),
            ms: now.time,
        });
        // A run that wasn't recorded says nothing of the other's findings.
        let recorded = timed && run.direct.is_none() && baseline.direct.is_none();
        let only_in = |one: &'a Analysis, other: &Analysis| {
            let is_new = |f: &&Finding| recorded && other.findings.iter().all(|it| it.id != f.id);
            one.findings.iter().filter(is_new).collect()
        };
        let changes = Changes {
            speedup: timed.then(|| baseline.wall_ms.0 as f64 / run.wall_ms.0 as f64),
            verdict: Verdict::of(limits, [run.wall_ms, baseline.wall_ms], &warnings),
            warnings,
            options: OptionChanges::of(run, baseline),
            account: account.collect(),
            api_services: service_changes(run, baseline),
            rpcs: rpc_changes(run, baseline),
            new_findings: only_in(run, baseline),
            resolved_findings: only_in(baseline, run),
        };
        Self {
            run,
            baseline,
            changes,
        }
    }
}

fn rpc_changes<'a>(run: &'a Analysis, baseline: &'a Analysis) -> Vec<RpcChange<'a>> {
    let mut changes = BTreeMap::new();
    for (analysis, is_baseline) in [(run, false), (baseline, true)] {
        for rpc in &analysis.rpcs {
            // The cores give one provider different registries.
            let key = (short_provider(&rpc.provider), &rpc.method, &rpc.type_name);
            let change = changes.entry(key).or_insert_with(|| RpcChange {
                provider: &rpc.provider,
                method: &rpc.method,
                type_name: &rpc.type_name,
                ..RpcChange::default()
            });
            if is_baseline {
                change.baseline_count += rpc.count;
                change.baseline_total_ms.0 += rpc.total_ms.0;
                change.baseline_provider_ms.0 += rpc.provider_ms.0;
            } else {
                change.provider_ms.0 += rpc.provider_ms.0;
                change.count += rpc.count;
                change.total_ms.0 += rpc.total_ms.0;
            }
        }
    }
    let mut changes: Vec<_> = changes.into_values().collect();
    changes.sort_by_key(|it| {
        let worked = it.provider_ms.0.abs_diff(it.baseline_provider_ms.0);
        Reverse(worked.max(it.total_ms.0.abs_diff(it.baseline_total_ms.0)))
    });
    changes
}

fn service_changes(run: &Analysis, baseline: &Analysis) -> Vec<ServiceChange> {
    let mut changes: BTreeMap<_, ServiceChange> = BTreeMap::new();
    for service in &run.api_services {
        let change = changes.entry(service.name()).or_default();
        change.requests += service.counts.requests;
        change.throttled += service.counts.throttled;
    }
    for service in &baseline.api_services {
        let change = changes.entry(service.name()).or_default();
        change.baseline_requests += service.counts.requests;
        change.baseline_throttled += service.counts.throttled;
    }
    let named = changes.into_iter();
    let mut changes = Vec::from_iter(named.map(|(service, it)| ServiceChange { service, ..it }));
    changes.sort_by_key(|it| Reverse((it.throttled + it.baseline_throttled, it.requests)));
    changes
}
