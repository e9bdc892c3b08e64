//! What a run asked of its APIs, and how they answered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;
use tfrelay_profile::{ApiRequest, Call, ProviderAddress};

use super::recording::Recording;
use super::units::{SECOND, Time};
use crate::measure::{provider_span, span};
use crate::sums::{covered, grouped};

#[derive(Clone, Serialize)]
pub struct RequestCounts {
    pub requests: u64,
    pub throttled: u64,
    pub failed: u64,
    pub total_ms: Time,
    /// Between failed attempts and their retries. Like the total, it overlaps.
    pub backoff_ms: Time,
}

#[derive(Serialize)]
pub struct Operation {
    pub provider: String,
    pub service: String,
    pub operation: String,
    pub type_name: String,
    #[serde(flatten)]
    pub counts: RequestCounts,
}

#[derive(Clone, Serialize)]
pub struct ApiService {
    pub provider: String,
    pub service: String,
    #[serde(flatten)]
    pub counts: RequestCounts,
    /// The requests a second that it accepted, from its first refusal until the last wait for it.
    pub rate: Option<f64>,
    /// The rate that pacing had settled on when the run ended, which is an estimate.
    pub paced_rate: Option<f64>,
    /// Always none: no run shows a quota's burst, its windows or who else spends it, so another run
    /// could beat any floor.
    pub floor_ms: Option<Time>,
    /// The wall time in which some call waited for the quota, in a back-off or for its turn.
    pub waited_ms: Time,
    #[serde(skip)]
    pub waits: Vec<Range<u64>>,
    /// The numbers of the calls that failed, or never ended, after a refusal.
    #[serde(skip)]
    pub given_up: BTreeSet<u32>,
}

impl RequestCounts {
    fn of(requests: &[&ApiRequest]) -> Self {
        let sum = |part: fn(&ApiRequest) -> u64| requests.iter().map(|it| part(it)).sum();
        Self {
            requests: requests.len() as u64,
            throttled: sum(|it| it.throttled.into()),
            failed: sum(|it| it.failed().into()),
            total_ms: Time(sum(|it| it.duration_us)),
            backoff_ms: Time(sum(|it| it.backoff_us)),
        }
    }
}

impl ApiService {
    pub fn name(&self) -> String {
        service_name(&self.provider, &self.service)
    }

    /// Whether it has refused this run's requests, or another's.
    pub fn has_quota(&self) -> bool {
        self.counts.throttled > 0 || self.paced_rate.is_some()
    }
}

pub fn service_name(provider: &str, service: &str) -> String {
    match ProviderAddress::from(provider).short_name() {
        provider if provider == service => service.into(),
        provider => format!("{provider} {service}"),
    }
}

pub fn backoff_span(request: &ApiRequest) -> Range<u64> {
    request.start_us.saturating_sub(request.backoff_us)..request.start_us
}

/// By provider and service.
pub fn by_service(recording: &Recording) -> BTreeMap<(&String, &String), Vec<&ApiRequest>> {
    grouped(&recording.requests, |it| Some((&it.provider, &it.service)))
}

/// The longest first.
pub fn operations(recording: &Recording) -> Vec<Operation> {
    let groups = grouped(&recording.requests, |it| {
        Some([&it.provider, &it.service, &it.operation, &it.type_name])
    });
    let mut rows = Vec::from_iter(groups.into_iter().map(|(key, requests)| {
        let [provider, service, operation, type_name] = key.map(String::clone);
        Operation {
            provider,
            service,
            operation,
            type_name,
            counts: RequestCounts::of(&requests),
        }
    }));
    rows.sort_by_key(|row| Reverse(row.counts.total_ms));
    rows
}

/// The most troubled first, and then the busiest.
pub fn services(recording: &Recording) -> Vec<ApiService> {
    let rounded = |rate: f64| (rate * 10.0).round() / 10.0;
    let mut rows = Vec::new();
    for ((provider, service), requests) in by_service(recording) {
        let counts = RequestCounts::of(&requests);
        let learned = recording.service_rates.iter();
        let learned = learned.filter(|it| (&it.provider, &it.service) == (provider, service));
        // Each account or region has a quota of its own.
        let learned = learned.map(|it| it.per_second).reduce(|a, b| a + b);
        let (mut waits, mut given_up) = (Vec::new(), BTreeSet::new());
        // Pacing also holds calls back while it finds out how many a service takes at once.
        if counts.throttled > 0 || learned.is_some() {
            let calls = recording.calls.iter().chain(&recording.own_calls);
            let calls = Vec::from_iter(calls.filter(|it| it.provider == *provider));
            let paced = calls.iter().filter(|it| it.paced_us > 0);
            let paced = paced.filter(|call| may_have_made_any(call, &requests));
            waits.extend(paced.map(|it| it.start_us..it.start_us + it.paced_us));
            let mut failed = calls;
            failed.retain(|call| call.went_wrong() || call.unfinished);
            for attempts in grouped(requests.iter().copied(), |it| Some(it.caller)).values() {
                let retries = attempts.windows(2).filter(|pair| pair[0].throttled);
                waits.extend(retries.map(|pair| backoff_span(pair[1])));
                if let Some(last) = attempts.last().filter(|it| it.throttled)
                    && let Some(call) = take_caller(recording, last, &mut failed)
                {
                    waits.push(last.start_us.min(span(call).end)..span(call).end);
                    given_up.insert(call.number);
                }
            }
        }
        rows.push(ApiService {
            provider: provider.clone(),
            service: service.clone(),
            rate: accepted_rate(&requests, &waits).map(rounded),
            paced_rate: learned.map(rounded),
            floor_ms: None,
            waited_ms: Time(covered(waits.clone())),
            waits,
            given_up,
            counts,
        });
    }
    rows.sort_by_key(
        |ApiService {
             counts, waited_ms, ..
         }| {
            Reverse((
                *waited_ms,
                counts.throttled + counts.failed,
                counts.requests,
            ))
        },
    );
    rows
}

/// Some logs name no type, so a request's moment is all that ties it to a call.
fn may_have_made(call: &Call, request: &ApiRequest) -> bool {
    let is_alike = request.type_name.is_empty() || request.type_name == call.type_name;
    is_alike && provider_span(call).contains(&request.start_us)
}

fn may_have_made_any(call: &Call, in_order: &[&ApiRequest]) -> bool {
    let span = provider_span(call);
    let first = in_order.partition_point(|it| it.start_us < span.start);
    let mut during = in_order[first..]
        .iter()
        .take_while(|it| it.start_us < span.end);
    during.any(|request| may_have_made(call, request))
}

/// A refusal that nothing followed explains one of the failed calls, and no more.
fn take_caller<'a>(
    recording: &Recording,
    request: &ApiRequest,
    failed: &mut Vec<&'a Call>,
) -> Option<&'a Call> {
    let known = recording.callers.get(&request.caller);
    let is_it = |call: &&Call| known.map_or(may_have_made(call, request), |it| *it == call.number);
    Some(failed.remove(failed.iter().position(is_it)?))
}

fn accepted_rate(in_order: &[&ApiRequest], waits: &[Range<u64>]) -> Option<f64> {
    let from = in_order.iter().find(|it| it.throttled)?.start_us;
    let to = waits.iter().map(|wait| wait.end).max()?;
    let accepted = in_order.iter().filter(|it| !it.throttled && !it.failed());
    let accepted = accepted
        .filter(|it| (from..=to).contains(&it.start_us))
        .count();
    (to >= from + SECOND && accepted >= 3).then(|| accepted as f64 * 1e6 / (to - from) as f64)
}
