//! A finding needs both its pattern and a loss of time.

use super::{Report, Run};
use crate::profile::{Block, Repetition, SetSize};

fn ids(report: &Report) -> Vec<&'static str> {
    report.analysis.findings.iter().map(|f| f.id).collect()
}

/// Ten seconds in which core plans these instances, using this percentage of a CPU.
fn plan(second: impl FnOnce(&mut Block), instances: u64, percent: u64) -> Vec<&'static str> {
    let mut run = Run::of("plan");
    run.block("p_thing.first", |block| {
        block.repetition = Repetition::Count
    });
    run.block("p_thing.second", |block| {
        block.repetition = Repetition::ForEach;
        second(block);
    });
    for instance in 0..instances {
        run.call("PlanResourceChange", instance * 10_000 / instances, 1);
    }
    ids(&run.end(10_000, percent))
}

#[test]
fn work_inside_core_needs_the_pattern_many_instances_and_cpu_time() {
    let refers = |block: &mut Block| block.refers_to.push("p_thing.first".into());
    let computes = |block: &mut Block| block.repetition = Repetition::ForEachExpression;

    assert_eq!(plan(refers, 500, 100), ["instance-fan-out"]);
    assert_eq!(plan(computes, 500, 100), ["for-each-expression"]);
    assert_eq!(plan(|_| (), 500, 100), [""; 0]);
    assert_eq!(plan(refers, 50, 100), [""; 0]);
    // A run that is slow only because the machine is loaded.
    assert_eq!(plan(refers, 500, 10), [""; 0]);
}

#[test]
fn conditions_matter_only_for_unchanged_instances() {
    for (conditions, changed, raised) in [(true, 1, 1), (false, 1, 0), (true, 500, 0)] {
        let mut run = Run::of("apply");
        run.block("p_thing.checked", |block| block.conditions = conditions);
        for instance in 0..500 {
            run.call("UpgradeResourceState", instance * 10, 1);
            if instance < changed {
                run.call("ApplyResourceChange", instance * 10 + 2, 1);
            }
        }
        assert_eq!(ids(&run.end(5000, 100)), ["no-op-conditions"][..raised]);
    }
}

#[test]
fn a_large_set_is_not_blamed_for_a_start_or_a_network() {
    for (method, waited_us, raised) in [
        ("PlanResourceChange", 0, 1),
        ("PlanResourceChange", 2_900_000, 0),
        ("ApplyResourceChange", 0, 0),
    ] {
        let mut run = Run::of("apply");
        let call = run.call(method, 0, 3000);
        call.waited_us = waited_us;
        call.largest_set = Some(SetSize {
            attribute: "item".into(),
            elements: 200,
        });
        assert_eq!(ids(&run.end(3000, 5)), ["large-set"][..raised]);
    }
}

#[test]
fn repeated_reads_that_run_side_by_side_lose_nothing() {
    for (gap, raised) in [(400, true), (0, false)] {
        let mut run = Run::of("plan");
        for read in 0..8 {
            run.call("ReadDataSource", read * gap, 400).request = Some(1);
        }
        assert_eq!(ids(&run.end(3500, 5)).contains(&"repeated-read"), raised);
    }
}
