//! What a run asked of its APIs, and how they answered.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use serde::Serialize;
use tfrelay_profile::{ApiRequest, ProviderAddress};

use super::recording::Recording;
use super::units::{SECOND, Time};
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
    /// The requests a second that get through, where refusals have shown that.
    pub rate: Option<f64>,
    /// The least time in which that rate allows this run's requests.
    pub floor_ms: Option<Time>,
    /// The wall time in which some call waited for the quota, in a back-off or for its turn.
    pub waited_ms: Time,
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

/// The one with the highest floor first, and then the busiest.
pub fn services(recording: &Recording) -> Vec<ApiService> {
    let groups = by_service(recording);
    let mut rows = Vec::new();
    for ((provider, service), requests) in groups {
        let counts = RequestCounts::of(&requests);
        let learned = recording.service_rates.iter();
        let learned = learned.filter(|it| (&it.provider, &it.service) == (provider, service));
        // Each account or region has a quota of its own.
        let learned = learned.map(|it| it.per_second).reduce(|a, b| a + b);
        let rate = learned
            .or_else(|| rate_under_refusal(&requests))
            .filter(|rate| *rate >= 0.05)
            .map(|rate| (rate * 10.0).round() / 10.0);
        let types: BTreeSet<_> = requests.iter().map(|it| &it.type_name).collect();
        let calls = recording.calls.iter().chain(&recording.own_calls);
        let refused = requests.iter().filter(|_| counts.throttled > 0);
        let waits = calls
            .filter(|it| rate.is_some() && it.provider == *provider)
            .filter(|it| types.contains(&it.type_name))
            .map(|it| it.start_us..it.start_us + it.paced_us)
            .chain(refused.map(|it| backoff_span(it)));
        let accepted = (counts.requests - counts.throttled) as f64;
        rows.push(ApiService {
            provider: provider.clone(),
            service: service.clone(),
            floor_ms: rate.map(|rate| Time((accepted / rate * 1e6) as u64)),
            waited_ms: Time(covered(waits)),
            rate,
            counts,
        });
    }
    rows.sort_by_key(|row| Reverse((row.floor_ms, row.counts.requests)));
    rows
}

/// An API's bucket is empty at each refusal, so what it accepted between two close ones is its rate.
fn rate_under_refusal(in_order: &[&ApiRequest]) -> Option<f64> {
    let (mut accepted, mut time_us, mut last) = (0, 0, None);
    for (position, request) in in_order.iter().enumerate().filter(|(_, it)| it.throttled) {
        if let Some((before, at_us)) = last.replace((position, request.start_us))
            && request.start_us - at_us <= SECOND
        {
            accepted += position - before - 1;
            time_us += request.start_us - at_us;
        }
    }
    (time_us >= SECOND / 2 && accepted >= 3).then(|| accepted as f64 * 1e6 / time_us as f64)
}
