//! `slow-type` and `slow-function`: calls on which the run spent much of its time.

use tfrelay_profile::Phase;

use super::{Finding, Kind, grouped, matters};
use crate::measure::{Measured, covered_work_us, total_work_us, work_span, work_us};
use crate::units::{SECOND, Time, counted, percent, short_provider};

/// A type on whose validation and planning a third of the run went, unless a large set explains that.
pub fn types(run: &Measured, found: &[Finding]) -> Vec<Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        let computes = matches!(call.phase, Phase::Validation | Phase::Planning)
            || call.method.starts_with("Upgrade");
        (computes && !call.type_name.is_empty() && work_us(call) >= SECOND / 10)
            .then_some(&call.type_name)
    });
    let active = run.active_us();
    let findings = groups.into_iter().filter_map(|(type_name, calls)| {
        let lost = run.activity.charged(calls.iter().map(|it| work_span(it)));
        let is_about_it = |it: &Finding| it.subject.split('.').next() == Some(type_name) && matters(it.cost_ms.0, run);
        let is_explained = found.iter().any(is_about_it)
            || calls.iter().any(|it| it.was_held() || it.split.is_some());
        let slowest = calls.iter().max_by_key(|call| work_us(call))?;
        (!is_explained && lost >= SECOND.max(active / 3)).then(|| Finding {
            id: Kind::SlowType,
            subject: type_name.clone(),
            evidence: format!(
                "{} to validate and plan {type_name} took {}, {} of the run. The slowest was {}, {} \
                 for {}.",
                counted(calls.len() as u64, "call"),
                Time(lost),
                percent(Time(lost), Time(active)),
                slowest.method,
                Time(work_us(slowest)),
                run.addresses.origin(slowest),
            ),
            advice: "The time is the provider's, and the profile doesn't show what it did. \
                     TF_LOG_PROVIDER=DEBUG does. Moving these resources to a configuration that \
                     is planned less often takes their time out of this one."
                .into(),
            cost_ms: Time(lost),
        })
    });
    findings.collect()
}

pub fn functions(run: &Measured) -> impl Iterator<Item = Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        (call.method == "CallFunction").then_some((&call.provider, &call.function))
    });
    groups.into_iter().filter_map(|((provider, name), calls)| {
        let lost = covered_work_us(&calls);
        let provider = short_provider(provider);
        let subject = match (name.as_str(), provider.rsplit('/').next()?) {
            ("", _) => format!("the functions of {provider}"),
            (name, local) => format!("provider::{local}::{name}"),
        };
        matters(lost, run).then(|| Finding {
            id: Kind::SlowFunction,
            evidence: format!(
                "{} of {subject} took {} each and {} of wall time, {} of the run. Each is a round \
                 trip to the provider.",
                counted(calls.len() as u64, "call"),
                Time(total_work_us(&calls) / calls.len() as u64),
                Time(lost),
                percent(Time(lost), Time(run.recording.wall_us)),
            ),
            subject,
            advice: "Use a built-in function or expression where one gives the same result. \
                     Otherwise call it once for each distinct argument, in a local, and look the \
                     results up there."
                .into(),
            cost_ms: Time(lost),
        })
    })
}
