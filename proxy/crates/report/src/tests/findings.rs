//! A finding needs both its pattern and a loss of time.

use tfrelay_profile::{
    ApiRequest, Block, MissReason, ModuleCall, Provider, Record, RemoteCache, RemoteState,
    Repetition, Schema, SetSize, Settings, StateRead,
};

use super::{PROVIDER, Run, assert_says};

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
    run.end(10_000, percent).ids()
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
        assert_eq!(run.end(5000, 100).ids(), ["no-op-conditions"][..raised]);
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
        assert_eq!(run.end(3000, 5).ids().contains(&"large-set"), raised == 1);
    }
}

#[test]
fn repeated_reads_that_run_side_by_side_count_only_once_they_add_up() {
    for (gap, duration, raised) in [(100, 100, true), (0, 100, false), (0, 400, true)] {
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
fn a_slow_state_pull_says_what_no_trim_would_do() {
    for (reads_ahead, served_bytes, texts) in [
        (false, 1, ["Time a run", "which makes no pull"]),
        (true, 1, ["Time a run", "which doesn't make core wait"]),
        (false, 9, ["It was for nothing", "set --no-trim"]),
    ] {
        let mut run = Run::of("plan");
        run.settings()
            .read_ahead
            .extend(reads_ahead.then(|| "*".into()));
        run.call("GetSchema", 0, 2000);
        let (mut pull, mut schema) = (StateRead::default(), Schema::default());
        (pull.duration_us, schema.whole_bytes, schema.served_bytes) = (2_000_000, 9, served_bytes);
        run.0
            .extend([Record::StateRead(pull), Record::Schema(schema)]);
        assert_says(&run.end(2100, 1).first("slow-state-pull"), &texts, &[]);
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
        assert_says(&run.end(2000, 1).first("provider-startup"), &[text], &[]);
    }
}

#[test]
fn fast_is_advised_only_for_the_service_that_refused_reads() {
    let mut run = Run::of("apply");
    for (service, method) in [("IAM", "ReadResource"), ("SSM", "ApplyResourceChange")] {
        for attempt in [1, 2] {
            run.0.push(Record::Request(ApiRequest {
                provider: "registry.terraform.io/hashicorp/aws".into(),
                service: service.into(),
                method: method.into(),
                attempt,
                start_us: u64::from(attempt - 1) * 8_000_000,
                backoff_us: u64::from(attempt - 1) * 8_000_000,
                throttled: attempt == 1,
                ..ApiRequest::default()
            }));
        }
    }
    let findings = run.end(10_000, 0).analysis.findings;
    let advice = |name| {
        &findings
            .iter()
            .find(|it| it.subject == name)
            .unwrap()
            .advice
    };
    assert_says(advice("aws IAM"), &["--fast"], &["--shared-limit"]);
    assert_says(advice("aws SSM"), &["--shared-limit"], &["--fast"]);
}
