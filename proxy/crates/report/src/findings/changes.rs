//! `queued-changes` and `slow-change`: what an apply waited for.

use tfrelay_profile::{Call, Phase, Repetition};

use super::{Finding, Kind, fast, grouped, matters, turns};
use crate::measure::activity::CoreUse;
use crate::measure::{Measured, held_span, provider_span, provider_us, span};
use crate::sums::covered;
use crate::units::{SECOND, Time, counted};

/// Changes that core had sent, and that the user's limit kept from the provider.
pub fn held(run: &Measured) -> Option<Finding> {
    let by_type = grouped(&run.recording.calls, |call| {
        let is_held = call.phase == Phase::Applying && call.was_held();
        (is_held && run.recording.has_limits()).then_some(&call.type_name)
    });
    let held_us = |changes: &[&Call]| covered(changes.iter().map(|it| held_span(it)));
    let (subject, _) = by_type.iter().max_by_key(|(_, it)| held_us(it))?;
    let all = Vec::from_iter(by_type.values().flatten().copied());
    let (changes, lost) = (counted(all.len() as u64, "change"), Time(held_us(&all)));
    Some(Finding {
        id: Kind::QueuedChanges,
        subject: (*subject).clone(),
        evidence: format!("A --limit held {changes} back for {lost}."),
        advice: "Raise that limit, if the API allows more.".into(),
        cost_ms: lost,
    })
}

/// Changes that were ready while every slot was taken.
pub fn queued(run: &Measured) -> Option<Finding> {
    // More at once would only be refused, or held, sooner.
    if run.services.iter().any(|it| matters(it.waited_ms.0, run)) {
        return None;
    }
    // Changes of one type that refer to the same things are ready at the same time. Waves of
    // changes that depend on each other can fill the slots too, but don't wait for them.
    let mut alike = grouped(&run.recording.calls, |call| {
        let block = run.addresses.block_of(call);
        let own = block.filter(|it| it.repetition != Repetition::Single);
        let ready_with = (own.map(|it| &it.address), block.map(|it| &it.refers_to));
        // Quicker changes wait for core's own work, not for the provider.
        let is_slow = call.phase == Phase::Applying && provider_us(call) >= SECOND / 2;
        (is_slow && !call.was_held()).then_some((&call.type_name, ready_with))
    });
    alike.retain(|_, changes| turns::step_us(changes).is_none());
    let slots = run.recording.slots();
    let full_while_waiting = |changes: &[&Call]| {
        let waiting = changes[0].start_us..changes[changes.len() - 1].start_us;
        let slices = run.activity.during(waiting).iter();
        let full = slices.filter(move |slice| slice.in_flight() >= slots);
        full.map(|slice| slice.span.clone())
    };
    let lost = covered(alike.values().flat_map(|it| full_while_waiting(it)));
    let longest = (alike.values()).max_by_key(|it| covered(full_while_waiting(it)))?;
    let each = longest.iter().map(|it| provider_us(it)).sum::<u64>() / longest.len() as u64;
    Some(Finding {
        id: Kind::QueuedChanges,
        subject: longest[0].type_name.clone(),
        evidence: format!(
            "Changes waited for a free slot for {}, because {} allows no more at \
             once. The {} of {} took {} each.",
            Time(lost),
            run.recording.slots_name(),
            counted(longest.len() as u64, "change"),
            run.addresses
                .block_of(longest[0])
                .map_or(&longest[0].type_name, |it| &it.address),
            Time(each),
        ),
        advice: fast::apply(run, &longest[0].provider).unwrap_or_else(|| {
            format!(
                "If the API takes more changes at once, raise it, for example to -parallelism={}.",
                u64::from(slots) * 4
            )
        }),
        cost_ms: Time(lost),
    })
}

/// A change that others merely share the time with is no finding.
pub fn slow(run: &Measured) -> impl Iterator<Item = Finding> {
    let calls = run.recording.calls.iter();
    let changes = calls.filter(|call| call.method == "ApplyResourceChange");
    let least = SECOND.max(run.active_us() / 10);
    // One that was held back runs alone because it is the last in line.
    let long = (changes.clone()).filter(move |it| provider_us(it) >= least && !it.was_held());
    long.filter_map(move |call| {
        let slices = run.activity.during(provider_span(call)).iter();
        let alone = slices.filter(|slice| slice.in_flight() == 1);
        let alone: u64 = alone.map(|slice| slice.length()).sum();
        // A change that sits in a back-off is the quota's doing.
        let services = run
            .services
            .iter()
            .filter(|it| it.provider == call.provider);
        let during = span(call);
        let waits = services.flat_map(|it| &it.waits);
        let waits = waits.map(|it| it.start.max(during.start)..it.end.min(during.end));
        if alone < least || covered(waits.filter(|it| !it.is_empty())) >= alone / 2 {
            return None;
        }
        let later = changes.clone().filter(|it| it.start_us >= during.end);
        // A provisioner makes no call. That of an earlier change may have run all along, if core
        // goes on waiting afterwards.
        let next = later.clone().next();
        let next = next.map_or(run.recording.wall_us, |it| it.start_us);
        let after = run.activity.during(during.end..next).iter();
        let idle = after.filter(|slice| matches!(slice.core, CoreUse::Waiting));
        let idle: u64 = idle.map(|slice| slice.length()).sum();
        if matters(idle, run) && changes.clone().any(|it| span(it).end < during.end) {
            return None;
        }
        let block = run.addresses.block_of(call);
        let mut later = later.filter_map(|it| run.addresses.block_of(it));
        let is_awaited =
            block.is_some_and(|own| later.any(|it| it.refers_to.contains(&own.address)));
        let origin = run.addresses.origin(call);
        let subject = origin.place.as_ref().map(|place| place.address.clone());
        Some(Finding {
            id: Kind::SlowChange,
            subject: subject.unwrap_or(call.type_name.clone()),
            evidence: format!(
                "The change of {origin} {} {}, and for {} it was the only provider call.",
                if call.unfinished {
                    "had not ended after"
                } else {
                    "took"
                },
                Time(provider_us(call)),
                Time(alone),
            ),
            advice: advice(call, is_awaited),
            cost_ms: Time(alone),
        })
    })
}

fn advice(call: &Call, is_awaited: bool) -> String {
    let own = match call.type_name.as_str() {
        "time_sleep" => {
            "Shorten the wait, or remove it if what it waits for now retries by itself."
        }
        _ => {
            "The time is the provider's or its API's. See whether the resource has an argument \
             that skips a wait, or move it to a configuration that is applied less often."
        }
    };
    let others = match is_awaited {
        true => " Remove any dependency on it that later changes don't need.",
        false => "",
    };
    format!("{own}{others}")
}
