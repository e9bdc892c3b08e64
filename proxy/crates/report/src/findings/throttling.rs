//! `throttling`: services whose refusals, or whose quotas, set the run's time.

use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::ApiRequest;

use super::{Finding, Kind, QUOTED, fast, grouped, matters};
use crate::api::ApiService;
use crate::measure::Measured;
use crate::measure::walks::Stage;
use crate::sums::covered;
use crate::units::{Time, counted, listed, number};

/// One finding for the services that share their advice, since their waits overlap.
pub fn find(run: &Measured) -> Vec<Finding> {
    let waited = grouped(&run.services, |it| {
        (it.waited_ms.0 > 0).then(|| advice(run, it))
    });
    let findings = waited.into_iter().filter_map(|(advice, services)| {
        let lost = covered(services.iter().flat_map(|it| it.waits.clone()));
        let each = services.iter().take(QUOTED).map(|it| evidence(run, it));
        matters(lost, run).then(|| Finding {
            id: Kind::Throttling,
            subject: listed(services.iter().map(|it| it.name()), services.len()),
            evidence: format!(
                "{} Calls waited for a quota for {} of the run.",
                Vec::from_iter(each).join(" "),
                Time(lost),
            ),
            advice,
            cost_ms: Time(lost),
        })
    });
    findings.collect()
}

fn evidence(run: &Measured, service: &ApiService) -> String {
    let (name, requests) = (service.name(), counted(service.counts.requests, "request"));
    let Some(code) = refusals(run, service).next().and_then(ApiRequest::problem) else {
        return format!(
            "tfrelay held back {requests} to {name}, which had refused those of an earlier run or \
             of another run that shares its quota."
        );
    };
    let refused = number(service.counts.throttled);
    let accepted = service
        .rate
        .map(|it| format!(", and accepted {it} a second meanwhile"));
    let accepted = accepted.unwrap_or_default();
    let given_up = match service.given_up.len() {
        0 => String::new(),
        count => format!(
            " {} failed after a refusal, or never ended.",
            counted(count as u64, "call")
        ),
    };
    format!("{name} refused {refused} of {requests} ({code}){accepted}.{given_up}")
}

fn refusals<'a>(run: &Measured<'a>, of: &ApiService) -> impl Iterator<Item = &'a ApiRequest> {
    let refused = run.recording.requests.iter().filter(|it| it.throttled);
    refused.filter(|it| it.provider == of.provider && it.service == of.service)
}

fn advice(run: &Measured, service: &ApiService) -> String {
    // Not every log names the call, but the moment shows whether core was making changes.
    let is_change = |request: &&ApiRequest| match request.method.as_str() {
        "" => run.stage_at(request.start_us) == Some(Stage::Apply),
        method => method == "ApplyResourceChange",
    };
    let changes = refusals(run, service).filter(is_change).count() as u64;
    let is_paced = !run.settings.read_ahead.is_empty();
    let declare = "Stay under the API's limit with --shared-limit GLOB=N/s.";
    let first = if changes > service.counts.throttled / 2 {
        let declared = (!run.settings.fast_apply).then(|| declare.into());
        fast::apply(run, &service.provider).or(declared)
    } else if is_paced {
        None
    } else if KnownProvider::of(&service.provider).retries && !run.settings.no_cache {
        Some(
            "Pass --fast, which paces reads to each service's quota and shares it between runs."
                .into(),
        )
    } else {
        Some(declare.into())
    };
    let timeouts = (!service.given_up.is_empty()).then(|| {
        "If calls timed out, give them a longer timeout than the API's wait, or more retries."
            .into()
    });
    let last = "To go faster than the quota allows, ask for a higher one, or have fewer objects \
                and fewer other runs spend it. A higher -parallelism won't help.";
    let sentences = [timeouts, first, Some(last.into())];
    Vec::from_iter(sentences.into_iter().flatten()).join(" ")
}
