//! A finding needs both its pattern and a loss of time.

use super::{PROVIDER, Report, Run};
use crate::profile::{
    Block, MissReason, ModuleCall, ProcessEnd, Provider, Record, Repetition, SetSize, Settings,
};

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
        assert_eq!(ids(&run.end(3000, 5)).contains(&"large-set"), raised == 1);
    }
}

#[test]
fn repeated_reads_that_run_side_by_side_count_only_once_they_add_up() {
    for (gap, duration, raised) in [(100, 100, true), (0, 100, false), (0, 400, true)] {
        let mut run = Run::of("plan");
        for read in 0..8 {
            run.call("ReadDataSource", read * gap, duration).request = Some(1);
        }
        assert_eq!(ids(&run.end(3500, 5)).contains(&"repeated-read"), raised);
    }
}

#[test]
fn a_slow_graph_needs_its_pattern_and_cpu_time() {
    for (chained, variables, percent, raised) in [
        (true, 0, 100, &["module-depends-on"][..]),
        (false, 1000, 100, &["many-variables"]),
        (false, 10, 100, &[]),
        (true, 1000, 10, &[]),
    ] {
        let mut run = Run::of("plan");
        for module in 1..=8 {
            for block in 0..50 {
                run.block(&format!("module.m{module}.p_thing.b{block}"), |_| {});
            }
            run.0.push(Record::Module(ModuleCall {
                address: format!("module.m{module}"),
                depends_on: Vec::from_iter(chained.then(|| format!("module.m{}", module - 1))),
                variables,
                ..ModuleCall::default()
            }));
        }
        run.call("PlanResourceChange", 0, 1);
        assert_eq!(ids(&run.end(6000, percent)), raised);
    }
}

#[test]
fn reads_compute_when_their_process_is_on_a_cpu_or_in_line_for_one() {
    for (reads, cpu_ms, queued_percent, limit) in [
        (6, 7500, 0, "CPU is"),
        (6, 1500, 400, "CPU is"),
        (6, 1500, 0, "6 reads are"),
        (6, 100, 400, "6 reads are"),
        (1, 100, 0, "One read is"),
    ] {
        let mut run = Run::of("plan");
        run.header().cpus = 2;
        for _ in 0..reads {
            run.call("ReadDataSource", 0, 4000).process = Some(1);
        }
        run.0.push(Record::ProcessEnd(ProcessEnd {
            process: 1,
            cpu_us: cpu_ms * 1000,
            queued_percent,
            ..ProcessEnd::default()
        }));
        let evidence = &run.end(4000, 1).analysis.findings[0].evidence;
        assert!(
            evidence.contains(&format!("{limit} the limit")),
            "{evidence}"
        );
    }
}

#[test]
fn a_change_is_slow_only_while_the_run_waits_for_it_alone() {
    for (others, raised) in [(10, 1), (8000, 0)] {
        let mut run = Run::of("apply");
        run.call("ApplyResourceChange", 0, 8000);
        run.call("ApplyResourceChange", 0, others);
        assert_eq!(ids(&run.end(8100, 1)), ["slow-change"][..raised]);
    }
}

#[test]
fn a_large_state_needs_its_size_and_cpu_time() {
    for (mebibytes, percent, raised) in [(35, 100, 1), (2, 100, 0), (35, 5, 0)] {
        let mut run = Run::of("plan");
        let bytes = mebibytes << 20;
        run.0.push(Record::StateSize { bytes });
        assert_eq!(ids(&run.end(5000, percent)), ["large-state"][..raised]);
    }
}

#[test]
fn advice_for_a_miss_names_nothing_that_is_set() {
    let stamps = MissReason::Environment(vec!["A_STAMP".into(), "B_STAMP".into()]);
    for (reason, done) in [
        (stamps, "A_STAMP"),
        (MissReason::NewPackage, "--remote-cache"),
        (MissReason::Expired, "--remote-cache"),
        (MissReason::Unwritable, "TFRELAY_CACHE_SECRET"),
        (MissReason::OtherKey, "one TFRELAY_CACHE_SECRET"),
    ] {
        for is_set in [false, true] {
            let mut run = Run::of("plan");
            run.header().settings = is_set.then(|| Settings {
                cache_ignore_env: vec!["A_*".into()],
                cache_secret: true,
                remote_cache: true,
                ..Settings::default()
            });
            run.call("GetSchema", 0, 2000).miss = Some(reason.clone());
            let advice = &run.end(2000, 1).analysis.findings[0].advice;
            assert_eq!(advice.contains(done), !is_set, "{advice}");
        }
    }
}

#[test]
fn advice_for_many_configurations_fits_the_provider_and_its_version() {
    let aws = "registry.terraform.io/hashicorp/aws";
    for (provider, version, text) in [
        (aws, "5.1.0", "after an upgrade"),
        (aws, "6.1.0", ". Resources take a region"),
        (PROVIDER, "6.1.0", "Where resources can"),
    ] {
        let mut run = Run::of("plan");
        run.0.push(Record::Provider(Provider {
            provider: provider.into(),
            version: version.into(),
            protocol: 5,
        }));
        for connection in 0..6 {
            let call = run.call("Configure", 0, 2000);
            (call.connection, call.provider) = (connection, provider.into());
        }
        let advice = &run.end(2000, 1).analysis.findings[0].advice;
        assert!(advice.contains(text), "{advice}");
    }
}
