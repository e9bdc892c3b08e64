//! Tells reads that compute from reads that wait, by what their processes used.

use std::collections::BTreeMap;

use crate::profile::{Call, Phase};
use crate::report::measure::{Measured, covered, work_span};

/// A provider's other work, such as starting, is taken to keep up to this many CPUs busy.
const OTHER_WORK: u64 = 2;

pub enum CpuBound {
    /// With the CPU time that the reads used.
    Computing(u64),
    /// They mostly stood in line behind other programs.
    BusyMachine,
}

/// None if the reads spent their time waiting for something else than a CPU.
pub fn when_computing(run: &Measured, is_read: impl Fn(&Call) -> bool) -> Option<CpuBound> {
    let recording = run.recording;
    let mut by_process: BTreeMap<u32, (bool, Vec<_>)> = BTreeMap::new();
    for call in recording.calls.iter().chain(&recording.own_calls) {
        let Some(process) = call.process else {
            continue;
        };
        let (reads, other) = by_process.entry(process).or_default();
        *reads |= is_read(call);
        other.extend((!is_read(call)).then(|| work_span(call)));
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
    let cpus = recording.header.cpus.max(1);
    let slices = run.activity.during(0..recording.wall_us).iter();
    let possible = slices
        .map(|slice| slice.length() * u64::from(slice.working[Phase::Refresh as usize].min(cpus)));
    let half = possible.sum::<u64>() as f64 / 2.0;
    (recording.header.cpus > 0 && wanted >= half).then_some(match used >= half / 2.0 {
        true => CpuBound::Computing(used as u64),
        false => CpuBound::BusyMachine,
    })
}
