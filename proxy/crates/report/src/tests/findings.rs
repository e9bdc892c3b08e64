//! A finding needs both its pattern and a loss of time.

use strum::IntoEnumIterator;
use tfrelay_profile::{
    MissReason, ModuleCall, ProcessEnd, ProcessStart, Provider, Record, RemoteCache, RemoteState,
    Settings,
};

use super::{AWS, PROVIDER, Run, assert_says};
use crate::findings::Kind;

#[test]
fn the_manual_lists_every_finding_and_no_other() {
    let manual = include_str!("../../../../../docs/reports.md");
    let section = manual.split("\n## ").find(|it| it.starts_with("Findings"));
    let rows = section
        .unwrap()
        .lines()
        .filter_map(|it| it.strip_prefix("| `"));
    let mut listed = Vec::from_iter(rows.flat_map(|row| row.split('`').next()));
    listed.sort_unstable();
    let mut kinds = Vec::from_iter(Kind::iter().map(<&str>::from));
    kinds.sort_unstable();
    assert_eq!(listed, kinds);
}

#[test]
fn findings_with_one_advice_become_one_and_none_is_small() {
    let mut run = Run::of("apply");
    for change in 0..5 {
        run.call("ApplyResourceChange", change * 2000, 2000).address =
            Some(format!("p_thing.t{change}"));
    }
    // It failed, but at once.
    run.call("ReadResource", 0, 10).failed = true;
    let report = run.end(10_000, 1);
    assert_eq!(report.ids(), ["slow-change"]);
    assert_says(
        &report.first("slow-change"),
        &["and 2 more:", "2 more cases"],
        &[],
    );
    assert_eq!(report.analysis.findings[0].cost_ms.0, 9_990_000);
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
        assert_eq!(
            run.end(5000, 100).ids().contains(&"no-op-conditions"),
            raised == 1
        );
    }
}

#[test]
fn a_large_set_is_not_blamed_for_a_start_or_a_network() {
    for (method, waited_us, cpu_ms, raised) in [
        ("PlanResourceChange", 0, 3000, 1),
        ("PlanResourceChange", 0, 180, 0),
        ("PlanResourceChange", 2_900_000, 3000, 0),
        ("ApplyResourceChange", 0, 3000, 0),
    ] {
        let mut run = Run::of("apply");
        run.large_set(method, cpu_ms).waited_us = waited_us;
        assert_eq!(run.end(3000, 5).ids().contains(&"large-set"), raised == 1);
    }
}

#[test]
fn repeated_reads_count_only_by_the_wall_time_that_they_add() {
    for (gap, duration, raised) in [(100, 100, true), (0, 100, false), (0, 400, false)] {
        let mut run = Run::of("plan");
        for read in 0..8 {
            run.call("ReadDataSource", read * gap, duration).request = Some(1);
        }
        assert_eq!(run.end(3500, 5).ids().contains(&"repeated-read"), raised);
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
        assert_eq!(run.end(6000, percent).ids(), raised);
    }
}

#[test]
fn a_change_is_slow_only_while_the_run_waits_for_it_alone() {
    for (others, raised) in [(10, 1), (8000, 0)] {
        let mut run = Run::of("apply");
        run.call("ApplyResourceChange", 0, 8000);
        run.call("ApplyResourceChange", 0, others);
        assert_eq!(run.end(8100, 1).ids(), ["slow-change"][..raised]);
    }
}

#[test]
fn a_large_state_needs_its_size_and_cpu_time() {
    for (mebibytes, percent, raised) in [(35, 100, 1), (2, 100, 0), (35, 5, 0)] {
        let mut run = Run::of("plan");
        let bytes = mebibytes << 20;
        run.0.push(Record::StateSize { bytes });
        assert_eq!(run.end(5000, percent).ids(), ["large-state"][..raised]);
    }
}

impl Run {
    fn miss(&mut self, reason: MissReason) {
        let call = self.call("GetSchema", 0, 2000);
        (call.cache, call.miss) = (tfrelay_profile::CacheOutcome::Miss, Some(reason));
    }
}

fn remote(state: RemoteState, read_only: bool) -> Record {
    Record::RemoteCache(RemoteCache { state, read_only })
}

#[test]
fn a_miss_is_explained_by_the_state_of_the_remote_cache() {
    for (state, read_only, text) in [
        (RemoteState::Fine, false, "normal for the first run"),
        (RemoteState::Fine, true, "may not write to it"),
        (RemoteState::OtherSecret, false, "holds entries of another"),
        (RemoteState::Unreachable, false, "can't be reached"),
    ] {
        let mut run = Run::of("plan");
        run.miss(MissReason::NewPackage);
        run.0.push(remote(state, read_only));
        let finding = run.end(2000, 1).first("cache-miss");
        assert_says(&finding, &[text], &["--remote-cache"]);
    }
}

#[test]
fn a_missing_schema_is_not_put_down_to_an_edit() {
    let mut run = Run::of("plan");
    run.miss(MissReason::NewRequest);
    let finding = run.end(2000, 1).first("cache-miss");
    assert_says(&finding, &["a first run"], &["edit"]);
}

#[test]
fn trust_is_advised_only_for_live_answers_that_it_would_keep() {
    for (command, method, waited_us, is_refused, raised) in [
        ("validate", "ValidateResourceConfig", 0, false, true),
        ("validate", "GetSchema", 1_900_000, false, true),
        ("validate", "GetSchema", 0, true, false),
        ("plan", "GetSchema", 0, false, true),
        // A plan waits for the provider's start whatever the cache holds.
        ("plan", "GetSchema", 1_900_000, false, false),
    ] {
        let mut run = Run::of(command);
        run.settings()
            .no_trust_cache
            .extend(is_refused.then(|| "p".into()));
        run.call(method, 0, 2000).waited_us = waited_us;
        let findings = run.end(2000, 1).analysis.findings;
        let mut advice = findings.iter().map(|finding| &finding.advice);
        assert_eq!(advice.any(|it| it.contains("--trust-cache p,")), raised);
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
            run.0
                .extend(is_set.then(|| remote(RemoteState::Fine, false)));
            run.miss(reason.clone());
            let advice = &run.end(2000, 1).analysis.findings[0].advice;
            assert_eq!(advice.contains(done), !is_set, "{advice}");
        }
    }
}

#[test]
fn advice_for_many_configurations_fits_the_provider_and_its_version() {
    for (provider, version, text) in [
        (AWS, "5.1.0", "after an upgrade"),
        (AWS, "6.1.0", ". Resources take a region"),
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
        assert_says(&run.end(2000, 1).first("provider-startup"), &[text], &[]);
    }
}

#[test]
fn a_bound_on_processes_is_advised_only_near_the_memory_limit() {
    for (provider, mebibytes, apart, bound, is_advised) in [
        (AWS, 1400, 0, 0, true),
        (AWS, 8000, 0, 0, false),
        (AWS, 0, 0, 0, false),
        (AWS, 1400, 300, 0, false),
        (AWS, 1400, 0, 4, false),
        (PROVIDER, 1400, 0, 0, false),
    ] {
        let mut run = Run::of("plan");
        (run.header().memory_bytes, run.settings().max_processes) = (mebibytes << 20, bound);
        for process in 0..6 {
            let call = run.call("Configure", 0, 2000);
            (call.connection, call.provider) = (process, provider.into());
            let (mut start, mut end) = (ProcessStart::default(), ProcessEnd::default());
            (start.process, start.provider) = (process, provider.into());
            start.start_us = u64::from(process) * apart * 1000;
            (end.process, end.at_us, end.peak_bytes) =
                (process, start.start_us + 300_000, 200 << 20);
            run.0
                .extend([Record::ProcessStart(start), Record::ProcessEnd(end)]);
        }
        let finding = run.end(2000, 1).first("provider-startup");
        assert_eq!(
            finding.contains("--max-processes 3,"),
            is_advised,
            "{finding}"
        );
    }
}
