//! `slow-refresh` and `repeated-read`: time spent reading infrastructure, which is never cached.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::throttling::Throttling;
use super::{Finding, fast, grouped, matters, read_cpu};
use crate::profile::{Call, Phase, Shortcut};
use crate::report::measure::activity::Slice;
use crate::report::measure::addresses::ResourceKind;
use crate::report::measure::{Measured, covered, work_span, work_us};
use crate::report::units::{
    MILLISECOND, SECOND, Time, counted, listed, percent, ratio, short_provider,
};

/// Faster reads, on average, are not waiting for anything remote.
const SLOW_READ: u64 = 50 * MILLISECOND;
const MANY_TIMES: usize = 5;

fn is_read(call: &Call) -> bool {
    matches!(
        call.method.as_str(),
        "ReadResource" | "ReadDataSource" | "ImportResourceState"
    )
}

pub fn slow(run: &Measured) -> Option<Finding> {
    let mut reads: Vec<_> = run.recording.calls.iter().filter(|c| is_read(c)).collect();
    let count = reads.len() as u64;
    let total: u64 = reads.iter().map(|call| work_us(call)).sum();
    let reading = covered(reads.iter().map(|call| work_span(call)));
    // The account leaves out the time in which a busy core was the limit.
    let lost = reading.min(run.account.get(Phase::Refresh.into()).0);
    if lost < SECOND || !matters(lost, run) || total < count * SLOW_READ {
        return None;
    }
    reads.sort_by_key(|call| Reverse(work_us(call)));
    let slowest = *reads.first()?;
    let (limit, advice) = limit(run, &reads, total, reading);
    let mut seen = HashSet::new();
    reads.retain(|call| seen.insert((&call.address, ResourceKind::of_call(call))));
    let named = reads.iter().take(3).map(|call| {
        let origin = run.addresses.origin(call);
        format!("{} for {origin}", Time(work_us(call)))
    });
    Some(Finding {
        id: "slow-refresh",
        subject: slowest.type_name.clone(),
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

/// What kept the reads, of which the slowest comes first, from ending sooner, and what to do.
fn limit(run: &Measured, reads: &[&Call], total: u64, reading: u64) -> (String, String) {
    if let Some(cpu_us) = read_cpu::when_computing(run, is_read) {
        let cpus = run.recording.header.cpus;
        let evidence = format!(
            "CPU is the limit: the reads were computing, not waiting. Providers used about {} of \
             CPU time for them, with {:.1} in flight on average and {}.",
            Time(cpu_us),
            ratio(total, reading),
            counted(cpus.into(), "CPU"),
        );
        let machine = match ratio(total, reading) > f64::from(cpus) {
            true => ", or use a machine with more CPUs",
            false => "",
        };
        let advice = format!(
            "Give them less to compute, for example by building archives once, outside the \
             plan{machine}."
        );
        return (evidence, advice);
    }
    if let Some(throttling) = Throttling::of(run) {
        return (throttling.evidence(), throttling.advice());
    }
    let (evidence, advice) = waiting_limit(run, reads, total, reading);
    match fast::read_ahead(run) {
        Some(fast) => (evidence, format!("{fast} Without --fast: {advice}")),
        None => (evidence, advice),
    }
}

fn waiting_limit(run: &Measured, reads: &[&Call], total: u64, reading: u64) -> (String, String) {
    let all = reads.iter().copied().chain(&run.recording.own_calls);
    let held = covered(
        all.clone()
            .map(|call| call.start_us..call.start_us + call.limited_us),
    );
    if let Some(read) = all
        .max_by_key(|call| call.limited_us)
        .filter(|_| held >= reading / 2)
    {
        if run.settings.read_ahead.is_empty() || !fast::is_within_parallelism(run, read) {
            let evidence = format!("--limit held calls back for {}.", Time(held));
            return (evidence, "Raise that limit, if the API allows more.".into());
        }
        return within_parallelism(run, read);
    }
    let parallelism = run.recording.parallelism();
    let long = reads.partition_point(|call| work_us(call) >= reading * 3 / 4);
    // Shortening those gains little if the others would keep core's slots full meanwhile.
    let others: u64 = reads[long..].iter().map(|call| work_us(call)).sum();
    let is_rest_light = others / u64::from(parallelism.max(1)) < reading / 2;
    if long == 1 && is_rest_light {
        let advice = "Narrow the slowest read's query, or move it to a configuration that runs \
                      less often. A higher -parallelism won't help.";
        return ("One read is the limit.".into(), advice.into());
    }
    if long > 1 && is_rest_light {
        let evidence = format!("{long} reads are the limit, which waited side by side.");
        let advice = "Narrow the queries of them all, or move them to a configuration that runs \
                      less often. A higher -parallelism won't help.";
        return (evidence, advice.into());
    }
    let ahead = reads
        .iter()
        .filter(|call| call.shortcut == Some(Shortcut::ReadAhead));
    if ahead.map(|call| work_us(call)).sum::<u64>() >= total / 2 {
        if fast::is_within_parallelism(run, reads[0]) {
            return within_parallelism(run, reads[0]);
        }
        let evidence = "The API is the limit: the reads were made ahead, as fast as it answered.";
        let advice = "Split the root module or, if the API throttles, ask for a higher rate limit. \
                      A higher -parallelism won't help.";
        return (evidence.into(), advice.into());
    }
    // Core holds a slot between an instance's calls too, so a full run shows a few calls fewer.
    let nearly_all = parallelism - parallelism / 4;
    let slices = run.activity.during(0..run.recording.wall_us).iter();
    let refreshing = slices.filter(|slice| slice.working[Phase::Refresh as usize] > 0);
    let full = refreshing.filter(|slice| slice.in_flight() >= nearly_all);
    let full = full.map(Slice::length).sum::<u64>().min(reading);
    if full >= reading / 2 {
        let evidence = format!(
            "Parallelism is the limit: the slots of -parallelism={parallelism} were full or nearly \
             full for {} of that time.",
            percent(Time(full), Time(reading)),
        );
        let advice = format!(
            "Raise it, for example to -parallelism={}, as far as the API's rate limit allows.",
            fast::wider(run),
        );
        return (evidence, advice);
    }
    let evidence = format!(
        "A chain of dependencies is the limit: reads waited for one another, with {:.1} in flight \
         on average where -parallelism allows {parallelism}.",
        ratio(total, reading),
    );
    let advice = "Remove the depends_on entries and references that the reads don't need, so that \
                  they run side by side. A higher -parallelism won't help.";
    (evidence, advice.into())
}

fn within_parallelism(run: &Measured, read: &Call) -> (String, String) {
    let evidence = format!(
        "Parallelism is the limit: {} isn't known to retry a refused request, so its reads ahead \
         stay within -parallelism={}.",
        short_provider(&read.provider),
        run.recording.parallelism(),
    );
    let limit = fast::wider_limit(run, read);
    let advice = format!("If its API takes more reads at once, say how many, as in {limit}.");
    (evidence, advice)
}

pub fn repeated(run: &Measured) -> Vec<Finding> {
    // Walks must each read afresh, so only repeats within one count.
    let mut repeats: BTreeMap<ResourceKind, Vec<Vec<&Call>>> = BTreeMap::new();
    for calls in run.calls_by_walk() {
        let equal = grouped(calls, |call| {
            Some((
                ResourceKind::of_call(call)?,
                call.request.filter(|_| call.shortcut.is_none())?,
            ))
        });
        for ((kind, _), calls) in equal {
            if calls.len() >= MANY_TIMES {
                repeats.entry(kind).or_default().push(calls);
            }
        }
    }
    let findings = repeats.into_iter().filter_map(|(kind, groups)| {
        let spans = groups.iter().flatten().map(|call| work_span(call));
        let spent = covered(spans);
        let once = groups.iter().filter_map(|calls| calls.first());
        let lost = spent - covered(once.map(|call| work_span(call)));
        let most = groups.iter().max_by_key(|calls| calls.len())?;
        let blocks = run.addresses.blocks(kind);
        let from = match blocks.len() {
            0 => String::new(),
            _ => format!(" It came from {}.", run.addresses.origin(most.first()?)),
        };
        let counts = groups.iter().map(|calls| calls.len().to_string());
        // Repeats that overlap cost little time, but take core's slots and count against a rate limit.
        let repeats = groups.iter().flat_map(|calls| &calls[1..]);
        let is_wasteful = repeats.map(|call| work_us(call)).sum::<u64>() >= SECOND;
        let merge = fast::merge_reads(run, most.first()?);
        let merge = merge.map(|advice| format!(" {advice}")).unwrap_or_default();
        (matters(lost, run) || is_wasteful).then(|| Finding {
            id: "repeated-read",
            subject: format!("data.{}", kind.type_name),
            evidence: format!(
                "{} sent {} times, which took {} longer than sending it once.{from}",
                match groups.len() {
                    1 => "The same request was".into(),
                    count => format!("{count} requests were"),
                },
                listed(counts, groups.len()),
                Time(lost),
            ),
            advice: format!(
                "Read it once, in the root module, and pass the result to the modules or \
                 instances that need it.{merge}"
            ),
            cost_ms: Time(lost),
        })
    });
    findings.collect()
}
