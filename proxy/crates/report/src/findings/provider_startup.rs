//! `provider-startup`: every configuration of a provider needs a process of its own.

use std::collections::{BTreeMap, HashMap, HashSet};

use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{Call, Phase};

use super::{Finding, Kind, grouped, matters};
use crate::measure::{Measured, span, work_span};
use crate::sums::covered;
use crate::units::{Time, number, short_provider, size};

const MANY_CONFIGURATIONS: usize = 5;

pub fn find(run: &Measured) -> impl Iterator<Item = Finding> {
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
    let many = most_in_a_walk.into_iter();
    many.filter_map(move |(provider, count)| finding(run, provider, count, calls.get(provider)?))
}

fn finding(run: &Measured, provider: &str, configured: usize, calls: &[&Call]) -> Option<Finding> {
    let starts = run.recording.process_starts.iter();
    let starts = starts.filter(|start| start.provider == provider);
    let processes: HashSet<_> = starts.clone().map(|start| start.process).collect();
    let ends = run.recording.process_ends.iter();
    let ends = ends.filter(|end| processes.contains(&end.process));
    let waited = covered(calls.iter().map(|call| match call.phase {
        Phase::Configuration => span(call),
        _ => call.start_us..work_span(call).start,
    }));
    // Starts that run ahead of need are free only while there are CPUs to spare. Otherwise they
    // take longer together than one process works alone, and slow all else down meanwhile.
    let starting = covered(starts.map(|start| start.start_us..start.start_us + start.duration_us));
    let alone = ends.clone().map(|end| end.cpu_us).min();
    let lost = waited.max(starting.saturating_sub(alone.unwrap_or(starting)));
    if !matters(lost, run) {
        return None;
    }
    let usage = match ends.clone().map(|end| end.peak_bytes).max() {
        None | Some(0) => String::new(),
        Some(peak) => format!(
            " They used {} of CPU, and up to {} of memory each.",
            Time(ends.map(|end| end.cpu_us).sum()),
            size(peak),
        ),
    };
    let (memory, bound) = near_the_limit(run, provider).unwrap_or_default();
    Some(Finding {
        id: Kind::ProviderStartup,
        subject: short_provider(provider).into(),
        evidence: format!(
            "{} was configured {configured} times in one walk, each time in a process \
             of its own. The run lost {} to starting and configuring {} processes.{usage}{memory}",
            short_provider(provider),
            Time(lost),
            number(processes.len() as u64),
        ),
        advice: bound + &advice(run, provider),
        cost_ms: Time(lost),
    })
}

/// Evidence and advice, where the providers' memory came within a quarter of all there is.
fn near_the_limit(run: &Measured, provider: &str) -> Option<(String, String)> {
    let (recording, limit) = (run.recording, run.recording.header.memory_bytes);
    let ends = recording.process_ends.iter();
    let ends: HashMap<_, _> = ends.map(|end| (end.process, end)).collect();
    let mut changes = Vec::new();
    for start in &recording.process_starts {
        if let Some(end) = ends.get(&start.process) {
            let bytes = i128::from(end.peak_bytes);
            changes.extend([(start.start_us, bytes), (end.at_us, -bytes)]);
        }
    }
    changes.sort_unstable();
    let totals = changes.iter().scan(0, |total, (_, change)| {
        *total += change;
        Some(*total)
    });
    let most = u64::try_from(totals.max()?).ok()?;
    let each = ends.values().map(|end| end.peak_bytes).max()?.max(1);
    // The option ends only the processes of known providers.
    let is_possible =
        KnownProvider::of(provider).schema_variables.is_some() && run.settings.max_processes == 0;
    (is_possible && limit > 0 && most >= limit / 4 * 3).then(|| {
        let evidence = format!(
            " The peaks of the providers that ran together add up to {}, and the machine or \
             container has {}.",
            size(most),
            size(limit),
        );
        let advice = format!(
            "To stay within that memory, pass --max-processes {}, which ends idle processes while \
             planning. ",
            (limit / 2 / each).clamp(1, 8),
        );
        (evidence, advice)
    })
}

fn advice(run: &Measured, provider: &str) -> String {
    let mut providers = run.recording.providers.iter();
    let known = providers.find(|known| known.provider == provider);
    let major = known.and_then(|known| known.version.split('.').next()?.parse::<u32>().ok());
    let how = match (short_provider(provider), major) {
        ("hashicorp/aws", Some(..6)) => {
            "From version 6 of this provider, resources take a region argument, so after an \
             upgrade one configuration serves all the regions of an account."
        }
        ("hashicorp/aws", _) => {
            "Resources take a region argument, so one configuration serves all the regions of an \
             account."
        }
        _ => "Where resources can name their own region or project, one serves them all.",
    };
    format!("Use fewer provider configurations. {how} Otherwise split the root module.")
}
