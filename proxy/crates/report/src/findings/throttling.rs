//! `throttling`: a service whose refusals, or whose quota, set the run's time.

use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::ApiRequest;

use super::{Finding, matters};
use crate::api::ApiService;
use crate::measure::Measured;
use crate::units::{counted, number};

pub fn find(run: &Measured) -> impl Iterator<Item = Finding> {
    let is_slow = |service: &&ApiService| matters(service.waited_ms.0, run);
    let slow = run.services.iter().filter(is_slow);
    slow.map(|service| finding(run, service))
}

fn finding(run: &Measured, service: &ApiService) -> Finding {
    let (name, requests) = (service.name(), counted(service.counts.requests, "request"));
    let refusal = refusals(run, service).next();
    let throttled = number(service.counts.throttled);
    let refused = match refusal.and_then(ApiRequest::problem) {
        Some(code) => format!("{name} refused {throttled} of {requests} ({code})."),
        None => format!("{requests} to {name} were paced, as it refused some in an earlier run."),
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

fn refusals<'a>(run: &Measured<'a>, of: &ApiService) -> impl Iterator<Item = &'a ApiRequest> {
    let refused = run.recording.requests.iter().filter(|it| it.throttled);
    refused.filter(|it| it.provider == of.provider && it.service == of.service)
}

fn advice(run: &Measured, service: &ApiService) -> String {
    let is_reading = refusals(run, service)
        .any(|it| ["", "ReadResource", "ReadDataSource"].contains(&&*it.method));
    let can_pace = is_reading && run.settings.read_ahead.is_empty() && !run.settings.no_cache;
    let first = match (can_pace, KnownProvider::of(&service.provider).retries) {
        (true, true) => {
            "Pass --fast, which paces reads to each service's quota and shares it between runs. "
        }
        _ if !run.settings.read_ahead.is_empty() => "",
        _ => "Stay under the API's limit with --shared-limit GLOB=N/s. ",
    };
    format!(
        "{first}To beat the quota's own time, ask for a higher one or read fewer objects in a \
         run. A higher -parallelism won't help."
    )
}
