//! `provider-startup`: every configuration of a provider needs a process of its own.

use std::collections::{BTreeMap, HashSet};

use super::{Finding, grouped, matters};
use crate::profile::{Call, Phase};
use crate::report::measure::{Measured, covered, span, work_span};
use crate::report::units::{Time, number, short_provider, size};

const MANY_CONFIGURATIONS: usize = 5;

pub fn find(run: &Measured) -> Vec<Finding> {
    let mut most_in_a_walk: BTreeMap<&str, usize> = BTreeMap::new();
    for walk in &run.walks {
        let configures = grouped(run.calls_in(walk), |call| {
            (call.phase == Phase::Configuration).then_some(&call.provider)
        });
        for (provider, calls) in configures {
            let connections: HashSet<_> = calls.iter().map(|call| call.connection).collect();
            let most = most_in_a_walk.entry(provider).or_default();
            *most = connections.len().max(*most);
        }
    }
    most_in_a_walk.retain(|_, configured| *configured >= MANY_CONFIGURATIONS);
    let calls = grouped(&run.recording.calls, |call| Some(call.provider.as_str()));
    let findings = most_in_a_walk
        .into_iter()
        .filter_map(|(provider, configured)| {
            finding(run, provider, configured, calls.get(provider)?)
        });
    findings.collect()
}

fn finding(run: &Measured, provider: &str, configured: usize, calls: &[&Call]) -> Option<Finding> {
    // Starts that ran ahead of need cost nothing, so only the time that calls waited counts.
    let lost = covered(calls.iter().map(|call| match call.phase {
        Phase::Configuration => span(call),
        _ => call.start_us..work_span(call).start,
    }));
    if !matters(lost, run) {
        return None;
    }
    let starts = run.recording.process_starts.iter();
    let starts = starts.filter(|start| start.provider == provider);
    let processes: HashSet<_> = starts.map(|start| start.process).collect();
    let ends = run.recording.process_ends.iter();
    let ends = ends.filter(|end| processes.contains(&end.process));
    let usage = match ends.clone().map(|end| end.peak_bytes).max() {
        None | Some(0) => String::new(),
        Some(peak) => format!(
            " They used {} of CPU, and up to {} of memory each.",
            Time(ends.map(|end| end.cpu_us).sum()),
            size(peak),
        ),
    };
    Some(Finding {
        id: "provider-startup",
        subject: short_provider(provider).into(),
        evidence: format!(
            "The provider was configured {configured} times in one walk, each time in a process \
             of its own. Core waited {} for {} processes to be started and configured.{usage}",
            Time(lost),
            number(processes.len() as u64),
        ),
        advice: "Use fewer provider configurations. Where resources can name their own region or \
                 project, as with the AWS provider from version 6, one configuration serves them \
                 all. Otherwise split the root module by account or region."
            .into(),
        cost_ms: Time(lost),
    })
}
