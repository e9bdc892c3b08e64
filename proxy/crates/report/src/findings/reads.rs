//! `slow-refresh`, `repeated-read` and `repeated-plan`: time spent reading infrastructure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::Call;

use super::read_limits::Reads;
use super::{Finding, Kind, fast, grouped, is_read};
use crate::measure::account::Part;
use crate::measure::addresses::ResourceKind;
use crate::measure::{Measured, covered_work_us, provider_us, total_work_us, work_span, work_us};
use crate::sums::covered;
use crate::units::{MILLISECOND, SECOND, Time, counted, listed};

/// Faster reads, on average, are not waiting for anything remote.
const SLOW_READ: u64 = 50 * MILLISECOND;
const MANY_TIMES: usize = 5;

pub fn slow(run: &Measured) -> Option<Finding> {
    let mut reads: Vec<_> = run.recording.calls.iter().filter(|c| is_read(c)).collect();
    let (count, reading) = (reads.len() as u64, covered_work_us(&reads));
    // The account leaves out the time in which a busy core was the limit.
    let lost = reading.min(run.account.get(Part::Refresh).0 + run.account.get(Part::Held).0);
    if lost < SECOND || total_work_us(&reads) < count * SLOW_READ {
        return None;
    }
    reads.sort_by_key(|call| Reverse(work_us(call)));
    let (limit, advice) = Reads::new(run, &reads).limit();
    // A read that was held back or made ahead says little of its object by core's wait for it.
    let mut sent = Vec::from_iter(run.sent().filter(|call| is_read(call)));
    sent.sort_by_key(|call| Reverse(provider_us(call)));
    let by_provider = grouped(reads.iter().copied(), |call| Some(&call.provider));
    let longest = by_provider.values().max_by_key(|it| covered_work_us(it))?;
    let by_type = grouped(longest.iter().copied(), |call| Some(&call.type_name));
    let (subject, _) = by_type
        .into_iter()
        .max_by_key(|(_, it)| covered_work_us(it))?;
    let mut seen = HashSet::new();
    sent.retain(|call| seen.insert((&call.address, ResourceKind::of_call(call))));
    let named = sent.iter().take(3).map(|call| {
        let origin = run.addresses.origin(call);
        format!("{} for {origin}", Time(provider_us(call)))
    });
    Some(Finding {
        id: Kind::SlowRefresh,
        subject: subject.clone(),
        evidence: format!(
            "{} took {} of wall time. {limit} The slowest: {}.",
            counted(count, "read"),
            Time(reading),
            named.collect::<Vec<_>>().join("; "),
        ),
        advice,
        cost_ms: Time(lost),
    })
}

pub fn reusable(run: &Measured) -> Option<Finding> {
    let (recording, plans) = (run.recording, run.recording.recent_plans);
    let reads = recording.calls.iter().filter(|call| {
        call.method == "ReadResource" && !KnownProvider::of(&call.provider).is_local
    });
    let reading = covered(reads.map(work_span));
    let is_advised = plans >= 3
        && run.settings.reuse_reads_seconds == 0
        && reading >= SECOND.max(recording.wall_us * 2 / 5);
    is_advised.then(|| Finding {
        id: Kind::RepeatedPlan,
        subject: "--reuse-reads".into(),
        evidence: format!(
            "This state was planned {plans} times in a quarter of an hour, and reading it took {} \
             of this plan.",
            Time(reading),
        ),
        advice: "While you edit, pass --reuse-reads 15m. Such a plan doesn't show newer drift, \
                 and whatever can be applied still reads live."
            .into(),
        cost_ms: Time(reading),
    })
}

pub fn repeated(run: &Measured) -> impl Iterator<Item = Finding> {
    // Walks must each read afresh, so only repeats within one count.
    let mut repeats: BTreeMap<ResourceKind, Vec<Vec<&Call>>> = BTreeMap::new();
    for calls in run.calls_by_walk() {
        let equal = grouped(calls, |call| {
            let request = call.request.filter(|_| call.shortcut.is_none());
            ResourceKind::of_call(call).zip(request)
        });
        for ((kind, _), calls) in equal {
            if calls.len() >= MANY_TIMES {
                repeats.entry(kind).or_default().push(calls);
            }
        }
    }
    repeats.into_iter().filter_map(|(kind, groups)| {
        let spent = covered(groups.iter().flatten().map(|call| work_span(call)));
        let lost = spent - covered(groups.iter().map(|calls| work_span(calls[0])));
        let commonest = groups.iter().max_by_key(|calls| calls.len())?[0];
        let from = match run.addresses.blocks(kind) {
            [] => String::new(),
            _ => format!(" It came from {}.", run.addresses.origin(commonest)),
        };
        let counts = groups.iter().map(|calls| calls.len().to_string());
        let merge = fast::merge_reads(run, commonest).unwrap_or_default();
        Some(Finding {
            id: Kind::RepeatedRead,
            subject: format!("data.{}", kind.type_name),
            evidence: format!(
                "{} sent {} times for data.{}, which took {} longer than sending it once.{from}",
                match groups.len() {
                    1 => "The same request was".into(),
                    count => format!("{count} requests were"),
                },
                listed(counts, groups.len()),
                kind.type_name,
                Time(lost),
            ),
            advice: format!(
                "Read it once, in the root module, and pass the result to the modules or \
                 instances that need it.{merge}"
            ),
            cost_ms: Time(lost),
        })
    })
}
