//! `throttling`: a service whose refusals, or whose quota, set the run's time.

use super::{Finding, matters};
use crate::known_providers::KnownProvider;
use crate::profile::ApiRequest;
use crate::report::api::Service;
use crate::report::measure::Measured;
use crate::report::units::{counted, number};

pub fn find(run: &Measured) -> Vec<Finding> {
    let slow = run
        .services
        .iter()
        .filter(|it| matters(it.waited_ms.0, run));
    slow.map(|service| finding(run, service)).collect()
}

fn finding(run: &Measured, service: &Service) -> Finding {
    let (counts, name) = (&service.counts, service.name());
    let is_refusal = |it: &&ApiRequest| {
        it.throttled && (&it.provider, &it.service) == (&service.provider, &service.service)
    };
    let refusal = run
        .recording
        .requests
        .iter()
        .find(is_refusal)
        .and_then(ApiRequest::problem);
    let refused = match refusal {
        Some(code) => format!(
            "{name} refused {} of {} ({code}).",
            number(counts.throttled),
            counted(counts.requests, "request")
        ),
        None => format!(
            "{} to {name} were paced, as it refused some in an earlier run.",
            counted(counts.requests, "request")
        ),
    };
    let rate = service.rate.zip(service.floor_ms).map(|(rate, floor)| {
        format!(" About {rate} a second got through, and at that rate they take {floor}.")
    });
    Finding {
        id: "throttling",
        evidence: format!(
            "{refused}{} Calls waited for it for {} of the run.",
            rate.unwrap_or_default(),
            service.waited_ms
        ),
        subject: name,
        advice: advice(run, service),
        cost_ms: service.waited_ms,
    }
}

fn advice(run: &Measured, service: &Service) -> String {
    let is_reading =
        run.recording.requests.iter().any(|it| {
            it.throttled && matches!(&*it.method, "" | "ReadResource" | "ReadDataSource")
        });
    let can_pace = is_reading && run.settings.read_ahead.is_empty() && !run.settings.no_cache;
    let first = match (can_pace, KnownProvider::of(&service.provider).retries) {
        (true, true) => {
            "Pass --fast, which paces reads to each service's quota and shares it between runs. "
        }
        _ if !run.settings.read_ahead.is_empty() => "",
        _ => "Stay under the API's limit with --shared-limit GLOB=N/s. ",
    };
    format!(
        "{first}To beat the quota's own time, ask for a higher one or read fewer objects in a run. A higher -parallelism won't help."
    )
}
