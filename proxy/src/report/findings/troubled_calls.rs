//! `stuck-call`, `failed-reads` and `slow-configure`: calls that hang, fail or retry.

use std::cmp::Reverse;

use super::reads::is_read;
use super::{Finding, grouped, matters};
use crate::profile::{ApiRequest, Call, Phase};
use crate::report::api::{self, backoff_span};
use crate::report::measure::{Measured, covered, span, work_span, work_us};
use crate::report::units::{SECOND, Time, counted, short_provider};

/// Or a quarter of the run, if that is longer: a paced run always has calls that wait a while.
const STUCK: u64 = 2 * SECOND;

/// gRPC's status for a call that core gave up on.
const CANCELLED: u32 = 1;

/// A call that hadn't ended when the profile did, or that only an interrupt or a deadline ended.
pub fn stuck(run: &Measured) -> Vec<Finding> {
    let recording = run.recording;
    let was_given_up = |call: &Call| {
        call.went_wrong()
            && call.phase == Phase::Refresh
            && span(call).end + 2 * SECOND >= recording.wall_us
    };
    let least = STUCK.max((recording.wall_us / 4).min(30 * SECOND));
    let stuck = recording
        .calls
        .iter()
        .filter(|it| (it.unfinished || was_given_up(it)) && work_us(it) >= least);
    let findings = stuck.map(|call| {
        let (subject, origin) = match call.type_name.as_str() {
            "" => (short_provider(&call.provider).into(), short_provider(&call.provider).into()),
            name => (call.address.clone().unwrap_or(name.into()), run.addresses.origin(call).to_string()),
        };
        let end = if call.unfinished { "and had not ended" } else { "until it was stopped or gave up" };
        Finding {
            id: "stuck-call",
            subject,
            evidence: format!("{} for {origin} ran for {} {end}.{}", call.method, Time(work_us(call)), trouble(recording.requests_of(call))),
            advice: "Check that this object's API can be reached from here, and answers. TF_LOG_PROVIDER=DEBUG shows what the provider is doing.".into(),
            cost_ms: Time(work_us(call)),
        }
    });
    findings.collect()
}

/// Reads that ended in an error, or whose requests failed and were retried at length.
pub fn failed_reads(run: &Measured) -> Vec<Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        is_read(call).then_some(&call.type_name)
    });
    let requests = api::grouped(&run.recording.requests, |it| &it.type_name);
    let findings = groups.into_iter().filter_map(|(type_name, reads)| {
        let failed = Vec::from_iter(reads.iter().filter(|call| call.went_wrong() && call.status != CANCELLED));
        let requests = requests.get(type_name).cloned().unwrap_or_default();
        let is_retried = requests.iter().any(|it| it.failed()) && !requests.iter().any(|it| it.throttled);
        let retrying = covered(requests.iter().filter(|_| is_retried).map(|it| backoff_span(it)));
        let what = match failed.first() {
            Some(first) => format!("{} of {} failed, first for {}.", failed.len(), counted(reads.len() as u64, "read"), run.addresses.origin(first)),
            None if matters(retrying, run) => format!("Its reads spent {} on retries.", Time(retrying)),
            None => return None,
        };
        Some(Finding {
            id: "failed-reads",
            subject: type_name.clone(),
            evidence: format!("{what}{}", trouble(requests)),
            advice: "Mend that first, since a failing run's time says little. Core's output has any error. If the API was overloaded, bound its calls with --limit.".into(),
            cost_ms: Time(retrying.max(covered(failed.iter().map(|call| work_span(call))))),
        })
    });
    findings.collect()
}

pub fn slow_configure(run: &Measured) -> Vec<Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        (call.phase == Phase::Configuration && work_us(call) >= SECOND).then_some(&call.provider)
    });
    let findings = groups.into_iter().filter_map(|(provider, calls)| {
        let lost = run.activity.charged(calls.iter().map(|call| work_span(call)));
        let requests = run.recording.requests.iter();
        let requests = Vec::from_iter(requests.filter(|it| it.provider == *provider && it.method.starts_with("Configure")));
        let trouble = trouble(requests);
        matters(lost, run).then(|| Finding {
            id: "slow-configure",
            subject: short_provider(provider).into(),
            evidence: format!("{} to configure it took {}.{trouble}", counted(calls.len() as u64, "call"), Time(lost)),
            advice: match trouble.is_empty() {
                true => "Providers fetch credentials here. Look for a slow credential helper, or for a metadata service or a check that can be skipped.",
                false => "Check that this service can be reached, and that the region, endpoint, proxy and credentials are right.",
            }.into(),
            cost_ms: Time(lost),
        })
    });
    findings.collect()
}

/// A sentence on the commonest problem among these requests, if they had any.
fn trouble(requests: Vec<&ApiRequest>) -> String {
    let backoff = Time(covered(requests.iter().map(|it| backoff_span(it))));
    let mut groups = Vec::from_iter(api::grouped(requests, |it| {
        (it.problem(), &it.service, &it.operation)
    }));
    groups.sort_by_key(|(_, requests)| Reverse(requests.len()));
    let said = groups
        .into_iter()
        .find_map(|((problem, service, operation), requests)| {
            Some(format!(
                " {service} {operation} failed {} ({}), with {backoff} of back-off.",
                counted(requests.len() as u64, "time"),
                problem?
            ))
        });
    said.unwrap_or_default()
}
