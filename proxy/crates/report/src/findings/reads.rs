//! `slow-refresh`, `repeated-read` and `repeated-plan`: time spent reading infrastructure.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{Call, Mode, Phase, Shortcut};

use super::{Finding, ReadLimit, fast, grouped, is_read, late_reads, matters, read_cpu};
use crate::measure::activity::Slice;
use crate::measure::addresses::ResourceKind;
use crate::measure::{Measured, covered_work_us, total_work_us, work_span, work_us};
use crate::sums::covered;
use crate::units::{MILLISECOND, SECOND, Time, counted, listed, percent, ratio, short_provider};

/// Faster reads, on average, are not waiting for anything remote.
const SLOW_READ: u64 = 50 * MILLISECOND;
const MANY_TIMES: usize = 5;

pub fn slow(run: &Measured) -> Option<Finding> {
    let mut reads: Vec<_> = run.recording.calls.iter().filter(|c| is_read(c)).collect();
    let count = reads.len() as u64;
    let (total, reading) = (total_work_us(&reads), covered_work_us(&reads));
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
fn limit(run: &Measured, reads: &[&Call], total: u64, reading: u64) -> ReadLimit {
    let cpu = read_cpu::limit(run, ratio(total, reading));
    if let Some(limit) = cpu.or_else(|| late_reads::throttling(run)) {
        return limit;
    }
    let (evidence, mut advice) = waiting_limit(run, reads, total, reading);
    if run.services.iter().any(|it| it.counts.throttled > 0) && advice.contains("-parallelism=") {
        advice = "Leave -parallelism as it is, since the API has begun to refuse requests.".into();
    } else if let Some(fast) = fast::read_ahead(run) {
        advice = format!("{fast} Without --fast: {advice}");
    }
    (evidence, advice)
}

fn waiting_limit(run: &Measured, reads: &[&Call], total: u64, reading: u64) -> ReadLimit {
    let all = reads.iter().copied().chain(&run.recording.own_calls);
    let held_span = |call: &Call| call.start_us + call.paced_us..call.start_us + call.limited_us;
    let held = covered(all.clone().map(held_span));
    let most_held = all.max_by_key(|call| call.limited_us - call.paced_us);
    if let Some(read) = most_held.filter(|_| held >= reading / 2) {
        if run.settings.read_ahead.is_empty() || !fast::is_within_parallelism(run, read) {
            let evidence = format!("--limit held calls back for {}.", Time(held));
            return (evidence, "Raise that limit, if the API allows more.".into());
        }
        return within_parallelism(run, read);
    }
    let parallelism = run.recording.slots();
    let long = reads.partition_point(|call| work_us(call) >= reading * 3 / 4);
    // Shortening those gains little if the others would keep core's slots full meanwhile.
    if long > 0 && total_work_us(&reads[long..]) / u64::from(parallelism) < reading / 2 {
        return long_reads(run, reads[0], long);
    }
    let mut ahead = reads.to_vec();
    ahead.retain(|call| call.shortcut == Some(Shortcut::ReadAhead));
    if ahead.len() > reads.len() / 2 || total_work_us(&ahead) >= total / 2 {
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
    let slices = run.slices().iter();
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
    let mean = ratio(total, reading);
    let in_flight = format!("in flight on average where -parallelism allows {parallelism}");
    let mut blocks = run.recording.blocks.iter();
    if blocks.all(|it| it.refers_to.is_empty()) && run.recording.modules.is_empty() {
        let evidence = format!("Core sent few at once: {mean:.1} were {in_flight}.");
        let advice =
            "Split the root module, so that a plan reads less. A higher -parallelism won't help.";
        return (evidence, advice.into());
    }
    let evidence = format!(
        "A chain of dependencies is the limit: reads waited for one another, with {mean:.1} \
         {in_flight}."
    );
    let advice = "Remove any dependency between them that the reads don't need, so that \
                  they run side by side. A higher -parallelism won't help.";
    (evidence, advice.into())
}

fn long_reads(run: &Measured, slowest: &Call, long: usize) -> ReadLimit {
    let mut evidence = match long {
        1 => "One read is the limit.".into(),
        _ => format!("{long} reads are the limit, which waited side by side."),
    };
    let remedy = match (slowest.mode, long) {
        (Some(Mode::Data), 1) => "Narrow the slowest read's query, or move it",
        (Some(Mode::Data), _) => "Narrow the queries of them all, or move them",
        // A resource has no query to narrow.
        _ => {
            let requests = run.recording.requests_of(slowest);
            let count = requests.len();
            if count > 1 && requests.is_sorted_by(|a, b| a.end_us() <= b.start_us) {
                evidence += &format!(" The slowest made {count} requests, one after another.");
            }
            "Run closer to the API, or move such resources"
        }
    };
    let advice = format!(
        "{remedy} to a configuration that runs less often. A higher -parallelism won't help."
    );
    (evidence, advice)
}

fn within_parallelism(run: &Measured, read: &Call) -> ReadLimit {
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
        evidence: format!(
            "This state was planned {plans} times in a quarter of an hour, and reading it took {} \
             of this plan.",
            Time(reading),
        ),
        advice: "While you edit, pass --reuse-reads 15m. Such a plan doesn't show newer drift, \
                 and whatever can be applied still reads live."
            .into(),
        cost_ms: Time(0),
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
        // Repeats that overlap cost little time, but take core's slots and count against a rate limit.
        let wasted: u64 = groups.iter().map(|calls| total_work_us(&calls[1..])).sum();
        let merge = fast::merge_reads(run, commonest).unwrap_or_default();
        (matters(lost, run) || wasted >= SECOND).then(|| Finding {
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
    })
}
