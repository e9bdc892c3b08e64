//! `slow-change`, `slow-type` and `slow-function`: calls on which the run spent much of its time.

use tfrelay_profile::{Call, Phase};

use super::{Finding, grouped, matters};
use crate::measure::{Measured, covered_work_us, span, total_work_us, work_span, work_us};
use crate::units::{SECOND, Time, counted, percent, short_provider};

/// A change that others merely share the time with is no finding.
pub fn changes(run: &Measured) -> impl Iterator<Item = Finding> {
    let calls = run.recording.calls.iter();
    let changes = calls.filter(|call| call.method == "ApplyResourceChange");
    let least = SECOND.max(run.active_us() / 10);
    let long = changes.clone().filter(move |call| work_us(call) >= least);
    long.filter_map(move |call| {
        let slices = run.activity.during(work_span(call)).iter();
        let alone = slices.filter(|slice| slice.in_flight() == 1);
        let alone: u64 = alone.map(|slice| slice.length()).sum();
        if alone < least {
            return None;
        }
        let later = changes.clone().filter(|it| it.start_us >= span(call).end);
        let later = later.count() as u64;
        let origin = run.addresses.origin(call);
        let subject = origin.place.as_ref().map(|place| place.address.clone());
        Some(Finding {
            id: "slow-change",
            subject: subject.unwrap_or(call.type_name.clone()),
            evidence: format!(
                "One change took {}, and for {} nothing else was in flight: {origin}. {} began \
                 after it.",
                Time(work_us(call)),
                Time(alone),
                counted(later, "change"),
            ),
            advice: advice(run, call, later),
            cost_ms: Time(alone),
        })
    })
}

fn advice(run: &Measured, call: &Call, later: u64) -> String {
    let own = match call.type_name.as_str() {
        "time_sleep" => {
            "Shorten the wait, or remove it if what it waits for now retries by itself."
        }
        _ => {
            "The time is the provider's or its API's. See whether the resource has an argument \
             that skips a wait, or move it to a configuration that is applied less often."
        }
    };
    let others = match (later, run.recording.slots()) {
        (0, _) => "",
        (_, 1) => " With a -parallelism above 1, other changes could run beside it.",
        _ => " Remove any dependency on it that later changes don't need.",
    };
    format!("{own}{others}")
}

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
        let is_about_it = |it: &Finding| it.subject.split('.').next() == Some(type_name);
        let is_explained = found.iter().any(is_about_it)
            || calls.iter().any(|it| it.was_held() || it.split.is_some());
        let slowest = calls.iter().max_by_key(|call| work_us(call))?;
        (!is_explained && lost >= SECOND.max(active / 3)).then(|| Finding {
            id: "slow-type",
            subject: type_name.clone(),
            evidence: format!(
                "{} to validate and plan this type took {}, {} of the run. The slowest was {}, {} \
                 for {}.",
                counted(calls.len() as u64, "call"),
                Time(lost),
                percent(Time(lost), Time(active)),
                slowest.method,
                Time(work_us(slowest)),
                run.addresses.origin(slowest),
            ),
            advice: "The time is the provider's own, and grows with the size and the depth of the \
                     type's blocks. Nest less, use a JSON argument where the type offers one, or \
                     move these resources to a configuration that is planned less often."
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
            id: "slow-function",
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
