//! `stuck-call`, `failed-reads` and `slow-configure`: calls that hang, fail or retry.

use std::cmp::Reverse;

use tfrelay_profile::{ApiRequest, Phase};

use super::{Finding, Kind, grouped, is_read, matters};
use crate::api::backoff_span;
use crate::measure::{Measured, covered_work_us, provider_us, span, work_span, work_us};
use crate::sums::covered;
use crate::units::{SECOND, Time, counted, short_provider};

/// Or a quarter of the run, if that is longer: a paced run always has calls that wait a while.
const STUCK: u64 = 2 * SECOND;

/// gRPC's status for a call that core gave up on.
const CANCELLED: u32 = 1;
const DEADLINE_EXCEEDED: u32 = 4;

/// A call that hadn't ended when the profile did, or that only an interrupt or a deadline ended.
pub fn stuck(run: &Measured) -> impl Iterator<Item = Finding> {
    let recording = run.recording;
    let least = STUCK.max((recording.wall_us / 4).min(30 * SECOND));
    let stopped_us = recording.stopped_us();
    let stuck = recording.calls.iter().filter(move |call| {
        // A read that answers with an error by itself has failed, and isn't stuck.
        let was_stopped = [CANCELLED, DEADLINE_EXCEEDED].contains(&call.status)
            || stopped_us.is_some_and(|at_us| span(call).contains(&at_us));
        let was_given_up = call.went_wrong() && call.phase == Phase::Refresh && was_stopped;
        // A healthy change can take an hour, so its time alone says nothing.
        let has_trouble = || {
            recording
                .requests_of(call)
                .last()
                .is_some_and(|it| it.failed())
        };
        let hangs = call.unfinished && (call.phase != Phase::Applying || has_trouble());
        // A call that is held back or refused isn't stuck: it waits for its turn.
        (hangs || was_given_up) && provider_us(call) >= least && !run.gave_up(call)
    });
    stuck.map(move |call| {
        let (provider, took) = (short_provider(&call.provider), Time(work_us(call)));
        let (subject, origin) = match call.type_name.as_str() {
            "" => (provider, provider.into()),
            name => (
                call.address.as_deref().unwrap_or(name),
                run.addresses.origin(call).to_string(),
            ),
        };
        let end = match call.unfinished {
            true => "and had not ended",
            false => "until it was stopped",
        };
        let (method, trouble) = (&call.method, trouble(recording.requests_of(call)));
        Finding {
            id: Kind::StuckCall,
            subject: subject.into(),
            evidence: format!("{method} for {origin} ran for {took} {end}.{trouble}"),
            advice: "Check that this object's API can be reached from here, and answers. \
                     TF_LOG_PROVIDER=DEBUG shows what the provider is doing."
                .into(),
            cost_ms: took,
        }
    })
}

/// Reads that ended in an error, or whose requests failed and were retried at length.
pub fn failed_reads(run: &Measured) -> impl Iterator<Item = Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        is_read(call).then_some(&call.type_name)
    });
    let requests = grouped(&run.recording.requests, |it| Some(&it.type_name));
    groups.into_iter().filter_map(move |(name, mut failed)| {
        let all = failed.len() as u64;
        let reads = counted(all, "read");
        failed.retain(|call| call.went_wrong() && call.status != CANCELLED && !run.gave_up(call));
        let requests = requests.get(name).cloned().unwrap_or_default();
        let is_retried =
            requests.iter().any(|it| it.failed()) && !requests.iter().any(|it| it.throttled);
        let retrying = if is_retried { backoff_us(&requests) } else { 0 };
        let what = match failed.first().map(|first| run.addresses.origin(first)) {
            Some(only) if all == 1 => format!("The read of {only} failed."),
            Some(first) => format!(
                "{} of {reads} failed for {name}. The first was that of {first}.",
                failed.len()
            ),
            None if matters(retrying, run) => {
                format!("The reads of {name} spent {} on retries.", Time(retrying))
            }
            None => return None,
        };
        Some(Finding {
            id: Kind::FailedReads,
            subject: name.clone(),
            evidence: format!("{what}{}", trouble(requests)),
            advice: "Mend that first, since a failing run's time says little. Core's output has \
                     any error. If the API was overloaded, bound its calls with --limit."
                .into(),
            cost_ms: Time(retrying.max(covered_work_us(&failed))),
        })
    })
}

pub fn slow_configure(run: &Measured) -> impl Iterator<Item = Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        (call.phase == Phase::Configuration && work_us(call) >= SECOND).then_some(&call.provider)
    });
    groups.into_iter().filter_map(|(provider, calls)| {
        let charged = run.activity.charged(calls.iter().map(|it| work_span(it)));
        let (took, lost) = (
            Time(covered_work_us(&calls)),
            Time(charged.max(delay_us(run, provider))),
        );
        let requests = run.recording.requests.iter();
        let own =
            requests.filter(|it| it.provider == *provider && it.method.starts_with("Configure"));
        let trouble = trouble(own.collect());
        let advice = if trouble.is_empty() {
            "Providers fetch credentials here. Look for a slow credential helper, or for a \
             metadata service or a check that can be skipped."
        } else {
            "Check that this service can be reached, and that the region, endpoint, proxy and \
             credentials are right."
        };
        let (calls, name) = (
            counted(calls.len() as u64, "call"),
            short_provider(provider),
        );
        matters(lost.0, run).then(|| Finding {
            id: Kind::SlowConfigure,
            subject: name.into(),
            evidence: format!("{calls} to configure {name} took {took}.{trouble}"),
            advice: advice.into(),
            cost_ms: lost,
        })
    })
}

/// How much sooner the walks could have ended, had this provider been configured at once.
fn delay_us(run: &Measured, provider: &str) -> u64 {
    let delays = run.calls_by_walk().into_iter().map(|calls| {
        let calls = calls.iter().filter(|it| it.phase != Phase::Other);
        let (own, others): (Vec<_>, Vec<_>) = calls.partition(|it| it.provider == provider);
        let [own_end, others_end] =
            [&own, &others].map(|calls| calls.iter().map(|it| span(it).end).max().unwrap_or(0));
        let configuring = own.iter().filter(|it| it.phase == Phase::Configuration);
        covered(configuring.map(|it| work_span(it))).min(own_end.saturating_sub(others_end))
    });
    delays.sum()
}

fn backoff_us(requests: &[&ApiRequest]) -> u64 {
    covered(requests.iter().map(|it| backoff_span(it)))
}

/// A sentence on the commonest problem among these requests, if they had any.
fn trouble(requests: Vec<&ApiRequest>) -> String {
    let backoff = Time(backoff_us(&requests));
    let groups = grouped(requests, |it| {
        Some((it.problem()?, &it.service, &it.operation))
    });
    let commonest = groups.iter().min_by_key(|(_, alike)| Reverse(alike.len()));
    commonest.map_or(String::new(), |((problem, service, operation), alike)| {
        let times = counted(alike.len() as u64, "time");
        format!(" {service} {operation} failed {times} ({problem}), with {backoff} of back-off.")
    })
}
