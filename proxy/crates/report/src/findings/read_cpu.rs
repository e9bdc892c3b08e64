//! Tells reads that compute from reads that wait, by what their processes used.

use std::collections::BTreeMap;

use tfrelay_profile::Phase;

use super::{ReadLimit, is_read};
use crate::measure::activity::Slice;
use crate::measure::{Measured, work_span};
use crate::sums::covered;
use crate::units::{Time, counted};

/// A provider's other work, such as starting, is taken to keep up to this many CPUs busy.
const OTHER_WORK: u64 = 2;

/// None if the reads, `in_flight` of them on average, waited for something else than a CPU.
pub fn limit(run: &Measured, in_flight: f64) -> Option<ReadLimit> {
    let recording = run.recording;
    let mut by_process: BTreeMap<u32, (bool, Vec<_>)> = BTreeMap::new();
    for call in recording.calls.iter().chain(&recording.own_calls) {
        if let Some(process) = call.process {
            let (reads, other) = by_process.entry(process).or_default();
            *reads |= is_read(call);
            other.extend((!is_read(call)).then(|| work_span(call)));
        }
    }
    for start in &recording.process_starts {
        let (_, other) = by_process.entry(start.process).or_default();
        other.push(start.start_us..start.start_us + start.duration_us);
    }
    let (mut used, mut wanted) = (0.0, 0.0);
    for end in &recording.process_ends {
        let Some((true, other)) = by_process.remove(&end.process) else {
            continue;
        };
        // On a loaded machine, a read that computes spends much of its time in line for a CPU.
        let stretch = 1.0 + f64::from(end.queued_percent) / 100.0;
        let for_reads =
            (end.cpu_us as f64 * stretch - (covered(other) * OTHER_WORK) as f64).max(0.0);
        wanted += for_reads;
        used += for_reads / stretch;
    }
    let cpus = recording.header.cpus;
    let computing = |slice: &Slice| u64::from(slice.working[Phase::Refresh as usize].min(cpus));
    let possible = run.slices().iter().map(|it| it.length() * computing(it));
    let half = possible.sum::<u64>() as f64 / 2.0;
    if cpus == 0 || wanted < half {
        return None;
    }
    if used < half / 2.0 {
        let evidence = "The machine was busy: providers mostly stood in line for a CPU.";
        let advice = "Run fewer things at once here, or use a machine with more CPUs.";
        return Some((evidence.into(), advice.into()));
    }
    let evidence = format!(
        "CPU is the limit: the reads were computing, not waiting. Providers used about {} of CPU \
         time for them, with {in_flight:.1} in flight on average and {}.",
        Time(used as u64),
        counted(cpus.into(), "CPU"),
    );
    let less = "Give them less to compute, for example by building archives once, outside the plan";
    let advice = match in_flight > f64::from(cpus) {
        true => format!("{less}, or use a machine with more CPUs."),
        false => format!("{less}."),
    };
    Some((evidence, advice))
}
