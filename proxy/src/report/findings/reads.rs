//! `slow-refresh`, `repeated-read` and `repeated-plan`: time spent reading infrastructure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use super::late_reads::Throttling;
use super::read_cpu::CpuBound;
use super::{Finding, fast, grouped, matters, read_cpu};
use crate::known_providers::KnownProvider;
use crate::profile::{Call, Mode, Phase, Shortcut};
use crate::report::measure::activity::Slice;
use crate::report::measure::addresses::ResourceKind;
use crate::report::measure::{Measured, covered, work_span, work_us};
use crate::report::units::{
    MILLISECOND, SECOND, Time, counted, listed, percent, ratio, short_provider,
};

/// Faster reads, on average, are not waiting for anything remote.
const SLOW_READ: u64 = 50 * MILLISECOND;
const MANY_TIMES: usize = 5;

pub fn is_read(call: &Call) -> bool {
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
    let cpu = read_cpu::when_computing(run, is_read);
    if let Some(CpuBound::BusyMachine) = cpu {
        let evidence = "The machine was busy: providers mostly stood in line for a CPU.";
        return (
            evidence.into(),
            "Run fewer things at once here, or use a machine with more CPUs.".into(),
        );
    }
    if let Some(CpuBound::Computing(cpu_us)) = cpu {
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
    if run.services.iter().any(|it| it.counts.throttled > 0) && advice.contains("-parallelism=") {
        return (
            evidence,
            "Leave -parallelism as it is, since the API has begun to refuse requests.".into(),
        );
    }
    match fast::read_ahead(run) {
        Some(fast) => (evidence, format!("{fast} Without --fast: {advice}")),
        None => (evidence, advice),
    }
}

fn waiting_limit(run: &Measured, reads: &[&Call], total: u64, reading: u64) -> (String, String) {
    let all = reads.iter().copied().chain(&run.recording.own_calls);
    let held = covered(
        all.clone()
            .map(|call| call.start_us + call.paced_us..call.start_us + call.limited_us),
    );
    if let Some(read) = all
        .max_by_key(|call| call.limited_us - call.paced_us)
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
    if long > 0 && is_rest_light && reads[0].mode != Some(Mode::Data) {
        return long_managed_reads(run, reads[0], long);
    }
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
    if ahead.clone().count() > reads.len() / 2
        || ahead.map(|call| work_us(call)).sum::<u64>() >= total / 2
    {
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
    let has_dependencies = run
        .recording
        .blocks
        .iter()
        .any(|it| !it.refers_to.is_empty())
        || !run.recording.modules.is_empty();
    if !has_dependencies {
        let evidence = format!(
            "Core sent few at once: {:.1} were in flight on average where -parallelism allows {parallelism}.",
            ratio(total, reading)
        );
        return (
            evidence,
            "Split the root module, so that a plan reads less. A higher -parallelism won't help."
                .into(),
        );
    }
    let evidence = format!(
        "A chain of dependencies is the limit: reads waited for one another, with {:.1} in flight \
         on average where -parallelism allows {parallelism}.",
        ratio(total, reading),
    );
    let advice = "Remove any dependency between them that the reads don't need, so that \
                  they run side by side. A higher -parallelism won't help.";
    (evidence, advice.into())
}

/// A resource has no query to narrow.
fn long_managed_reads(run: &Measured, slowest: &Call, long: usize) -> (String, String) {
    let what = match long {
        1 => "One read is the limit.".into(),
        _ => format!("{long} reads are the limit, which waited side by side."),
    };
    let requests = run.recording.requests_of(slowest);
    let is_serial = requests.len() > 1
        && requests
            .windows(2)
            .all(|pair| pair[0].end_us() <= pair[1].start_us);
    let why = is_serial.then(|| {
        format!(
            " The slowest made {} requests, one after another.",
            requests.len()
        )
    });
    let advice = "Run closer to the API, or move such resources to a configuration that runs less often. A higher -parallelism won't help.";
    (what + &why.unwrap_or_default(), advice.into())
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

/// Its cost is left at zero, as the findings on the reads themselves have that time.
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
  id: "repeated-plan",
  subject: "--reuse-reads".into(),
  evidence: format!("This state was planned {plans} times in a quarter of an hour, and reading it took {} of this plan.", Time(reading)),
  advice: "While you edit, pass --reuse-reads 15m. Such a plan doesn't show newer drift, and whatever can be applied still reads live.".into(),
  cost_ms: Time(0),
 })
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
