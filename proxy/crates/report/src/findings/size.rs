//! `large-value` and `large-state`: megabytes that core decodes, compares and copies many times.

use tfrelay_profile::{Call, Mode};

use super::{Finding, Kind, grouped, matters};
use crate::measure::addresses::ResourceKind;
use crate::measure::{Measured, covered_work_us};
use crate::units::{MILLISECOND, Time, counted, size};

const LARGE_VALUE: u64 = 1 << 20;
const LARGE_STATE: u64 = 8 << 20;
/// The CPU time that core may use whatever the sizes, and for each call.
const ORDINARY: u64 = 300 * MILLISECOND;
const PER_CALL: u64 = MILLISECOND;
/// No more time than this is blamed on a MiB of messages, or of state.
const PER_MIB_SENT: u64 = 100 * MILLISECOND;
const PER_MIB_STORED: u64 = 400 * MILLISECOND;

pub fn find(run: &Measured) -> Vec<Finding> {
    let recording = run.recording;
    let ordinary = ORDINARY + recording.calls.len() as u64 * PER_CALL;
    let in_core = recording.core_cpu(0, recording.wall_us);
    let in_core = in_core.saturating_sub(ordinary).min(recording.wall_us);
    let mut findings = large_values(run, in_core);
    findings.extend(large_state(run, in_core, !findings.is_empty()));
    findings
}

fn larger_message(call: &Call) -> u64 {
    call.request_bytes.max(call.response_bytes)
}

fn sum(numbers: impl Iterator<Item = u64>) -> u64 {
    numbers.fold(0, u64::saturating_add)
}

fn large_values(run: &Measured, in_core: u64) -> Vec<Finding> {
    let groups = grouped(&run.recording.calls, |call| {
        ResourceKind::of_call(call).filter(|_| larger_message(call) >= LARGE_VALUE)
    });
    let findings = groups.into_iter().filter_map(|(kind, calls)| {
        let sizes = calls.iter().map(|it| [it.request_bytes, it.response_bytes]);
        let sent = sum(sizes.flatten());
        let in_calls = covered_work_us(&calls);
        let lost = (in_calls + in_core).min((sent >> 20).saturating_mul(PER_MIB_SENT));
        let lost = lost.min(run.recording.wall_us);
        let largest = calls.iter().max_by_key(|call| larger_message(call))?;
        let named = calls.iter().filter(|call| call.address.is_some());
        let named = named.max_by_key(|call| larger_message(call));
        let advice = match (kind.mode, kind.type_name) {
            (Mode::Data, _) => {
                "Ask for less, or pass on a path or a hash instead of the contents. The whole \
                 answer is kept in the state and in each plan."
            }
            (_, "local_file" | "local_sensitive_file" | "aws_s3_object") => {
                "Give the path of a file in source, instead of the contents in content. The \
                 contents then stay out of the plan and the state."
            }
            _ => {
                "Keep the contents out of the resource: give it a path or a URL where it takes \
                 one, or only a hash where it just has to notice a change."
            }
        };
        matters(lost, run).then(|| Finding {
            id: Kind::LargeValue,
            subject: kind.type_name.into(),
            evidence: format!(
                "{} for {} carried {} in all, and up to {} in one message. They took {}, and \
                 core used {} more CPU than small values need.",
                counted(calls.len() as u64, "call"),
                run.addresses.origin(named.unwrap_or(largest)),
                size(sent),
                size(larger_message(largest)),
                Time(in_calls),
                Time(in_core),
            ),
            advice: advice.into(),
            cost_ms: Time(lost),
        })
    });
    findings.collect()
}

/// What `large-value` has told of doesn't count again.
fn large_state(run: &Measured, in_core: u64, values_told: bool) -> Option<Finding> {
    let loads = run.calls_by_walk().into_iter().map(|calls| {
        grouped(calls, |call| {
            (call.method == "UpgradeResourceState").then_some(&call.type_name)
        })
    });
    let loads = loads.max_by_key(|types| types.values().map(Vec::len).sum::<usize>())?;
    let bytes = |calls: &[&Call]| sum(calls.iter().map(|call| call.request_bytes));
    let stored = sum(loads.values().map(|calls| bytes(calls))).max(run.recording.state_bytes);
    let sizes = loads.values().flatten().map(|call| call.request_bytes);
    let told = sum(sizes.filter(|&bytes| values_told && bytes >= LARGE_VALUE));
    let rest = stored - told;
    let lost = in_core.min((rest >> 20).saturating_mul(PER_MIB_STORED));
    if rest < LARGE_STATE || !matters(lost, run) {
        return None;
    }
    let largest = loads.iter().max_by_key(|(_, calls)| bytes(calls));
    let most = match largest.filter(|(_, calls)| bytes(calls) >= stored / 4) {
        Some((type_name, calls)) => format!(
            "{} is in {} of {type_name}",
            size(bytes(calls)),
            counted(calls.len() as u64, "instance"),
        ),
        None => "no resource type of a provider has a quarter, so look at outputs, data sources \
                 and terraform_data too"
            .into(),
    };
    Some(Finding {
        id: Kind::LargeState,
        subject: "the state".into(),
        evidence: format!(
            "The state has {}, of which {most}. Core reads and copies all of it in each run, and \
             used {} more CPU than a small state needs.",
            size(stored),
            Time(in_core),
        ),
        advice: "Keep a hash or a path in place of each long text, such as a rendered file. If it \
                 is the number of resources that makes it large, split the root module."
            .into(),
        cost_ms: Time(lost),
    })
}
