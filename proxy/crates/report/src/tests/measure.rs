//! The account, the walks and the addresses.

use proptest::prelude::*;
use tfrelay_profile::PackageCheck;

use super::{Record, Report, Run};
use crate::Format;
use crate::measure::account::Part;

fn milliseconds(report: &Report, part: Part) -> u64 {
    report.analysis.account.get(part).0 / 1000
}

#[test]
fn overlapping_calls_share_the_wall_time() {
    let mut run = Run::of("plan");
    run.0[1] = Record::CoreStart { at_us: 150_000 };
    run.0.push(Record::PackageCheck(PackageCheck {
        duration_us: 100_000,
        ..PackageCheck::default()
    }));
    run.call("Configure", 200, 300).waited_us = 250_000;
    run.call("ReadResource", 500, 2000);
    run.call("PlanResourceChange", 1500, 1000);
    let report = run.end(3000, 0);
    for (part, expected) in [
        (Part::PackageChecks, 100),
        (Part::Tfrelay, 50),
        (Part::ProviderStarts, 250),
        (Part::Configuration, 50),
        (Part::Refresh, 1500),
        (Part::Planning, 500),
        (Part::CoreWaiting, 550),
    ] {
        assert_eq!(milliseconds(&report, part), expected, "{part:?}");
    }
    assert_eq!(report.analysis.core_ms.0, 700_000);
}

#[test]
fn a_busy_core_gets_the_time_of_a_few_short_calls() {
    // Calls side by side, each one's duration, core's CPU use, and core's share of 2 s.
    for (lanes, duration, percent, core) in [
        (2, 10, 100, 2000),
        (2, 10, 10, 200),
        (10, 10, 100, 0),
        (1, 2000, 100, 0),
    ] {
        let mut run = Run::of("plan");
        for call in 0..lanes * 2000 / duration {
            run.call("PlanResourceChange", call / lanes * duration, duration);
        }
        let report = run.end(2000, percent);
        assert_eq!(milliseconds(&report, Part::Core), core);
        assert_eq!(report.analysis.core_ms.0, 0);
        assert_eq!(u64::from(report.analysis.concurrency.peak), lanes);
    }
}

#[test]
fn parallel_tests_have_no_walks() {
    for (second_start, walks) in [(300, 4), (150, 0)] {
        let mut run = Run::of("test");
        run.call("PlanResourceChange", 100, 100);
        run.call("ApplyResourceChange", second_start, 100)
            .connection = 2;
        assert_eq!(run.end(500, 50).analysis.walks.len(), walks);
    }
}

#[test]
fn an_address_is_given_only_when_certain() {
    let origin = |blocks: &[&str], method: &str, address: Option<&str>| {
        let mut run = Run::of("plan");
        for block in blocks {
            run.block(block, |_| {});
        }
        run.call(method, 0, 10).address = address.map(String::from);
        run.end(50, 50).analysis.resources[0].origin.to_string()
    };
    let (one, two) = (["p_thing.a"], ["p_thing.a", "module.m.p_thing.b"]);
    let plan = "PlanResourceChange";
    assert_eq!(origin(&one, plan, None), "p_thing.a (main.tf:2)");
    assert_eq!(
        origin(&two, plan, None),
        "p_thing, among p_thing.a (main.tf:2), module.m.p_thing.b (main.tf:3)"
    );
    // The instance may be one whose block was removed.
    assert_eq!(
        origin(&one, "ReadResource", None),
        "p_thing, perhaps p_thing.a (main.tf:2)"
    );
    assert_eq!(origin(&one, plan, Some("p_thing.gone")), "p_thing.gone");
    let keyed = r#"module.m["x\"].y"].p_thing.b[0]"#;
    assert_eq!(
        origin(&two, plan, Some(keyed)),
        format!("{keyed} (main.tf:3)")
    );
}

const METHODS: [&str; 6] = [
    "GetSchema",
    "ValidateResourceConfig",
    "Configure",
    "ReadDataSource",
    "PlanResourceChange",
    "ApplyResourceChange",
];

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(200)
    })]

    #[test]
    fn any_run_adds_up_and_renders(
        calls in prop::collection::vec(
            (0..6_usize, 0..3000_u64, 0..1500_u64, 0..900_000_u64, 1..6_u32, any::<bool>()),
            0..30,
        ),
        command in prop::sample::select(&["plan", "apply", "test"][..]),
        (core_start, wall, percent) in (0..500_000_u64, 0..5000_u64, 0..200_u64),
    ) {
        let mut run = Run::of(command);
        run.0[1] = Record::CoreStart { at_us: core_start };
        for (method, start, duration, waited, connection, configured) in calls {
            let call = run.call(METHODS[method], start, duration);
            (call.waited_us, call.connection, call.configured) = (waited, connection, configured);
            call.request = Some(1);
        }
        let report = run.end(wall, percent);
        let analysis = &report.analysis;
        let parts = analysis.account.0.iter().map(|entry| entry.time.0);
        prop_assert_eq!(parts.sum::<u64>(), analysis.wall_ms.0);
        let walks = analysis.walks.iter().flat_map(|walk| walk.account.0.clone());
        let walks: u64 = walks.map(|entry| entry.time.0).sum();
        prop_assert!(analysis.walks.is_empty() || walks == analysis.wall_ms.0);
        for text in [
            report.render(Format::Text.into()),
            report.render_against(&report, &[], Format::Text.into()).0,
            report.summary(false),
        ] {
            prop_assert!(text.lines().all(|line| line.chars().count() <= 80), "{}", text);
        }
    }
}
