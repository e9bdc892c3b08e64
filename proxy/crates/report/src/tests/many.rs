//! The view of many runs, and the chain that set their total.

use proptest::prelude::*;

use super::Run;
use crate::overview::Overview;
use crate::{AnyReport, Format, Slowdown, Verdict};

/// Each is a unit, a command, and its start and duration in milliseconds.
fn overview(commands: &[(&str, &str, u64, u64)]) -> Overview {
    let analyses = commands.iter().map(|&(unit, command, start, duration)| {
        let mut run = Run::of(command);
        run.header().directory = format!("/live/{unit}/.terragrunt-cache/a/b");
        run.header().started_unix_ms = start;
        run.end(duration, 50).analysis
    });
    Overview::of(analyses.collect(), Vec::new())
}

fn chain(commands: &[(&str, &str, u64, u64)]) -> String {
    let links = overview(commands).chain.into_iter();
    Vec::from_iter(links.map(|link| format!("{} {}", link.unit, link.command))).join(", ")
}

#[test]
fn the_chain_follows_the_slower_dependency_and_no_bystander() {
    let commands = [
        ("fast", "plan", 0, 1000),
        ("slow", "init", 0, 500),
        ("slow", "plan", 500, 4500),
        // These end just before the next step of the chain begins.
        ("bystander", "plan", 0, 5020),
        ("another", "plan", 0, 5420),
        ("slow", "output", 5050, 200),
        ("fast", "output", 5050, 350),
        ("app", "init", 5450, 500),
        ("third", "plan", 0, 5990),
        ("app", "plan", 6000, 2000),
    ];
    let expected = "slow init, slow plan, fast output, app init, app plan";
    assert_eq!(chain(&commands), expected);
}

#[test]
fn the_chain_follows_a_wait_for_a_slot() {
    let commands = [
        ("a", "plan", 0, 3000),
        ("b", "plan", 0, 5000),
        ("c", "plan", 3100, 4000),
    ];
    assert_eq!(chain(&commands), "a plan, c plan");
}

#[test]
fn a_regression_is_over_every_limit_in_one_unit() {
    let limits: [Slowdown; 2] = ["25%", "2s"].map(|limit| limit.parse().unwrap());
    for (short, long, verdict) in [
        (2900, 20_000, Verdict::Within),
        (1000, 24_000, Verdict::Within),
        (3100, 10_000, Verdict::Regression),
    ] {
        let [now, then] = [(short, long), (1000, 20_000)].map(|(short, long)| {
            AnyReport::Many(overview(&[("a", "plan", 0, short), ("b", "plan", 0, long)]))
        });
        let (_, found) = now.render_against(then, &limits, Format::Text.into());
        assert_eq!(found, Some(verdict));
    }
    for bad in ["", "25", "-5%", "NaN%", "-2s", "1 month"] {
        assert!(bad.parse::<Slowdown>().is_err(), "{bad}");
    }
}

#[test]
fn names_stay_text() {
    let name = "<img src=x>|`\u{9b}\u{202e}\n";
    let all = AnyReport::Many(overview(&[(name, name, 0, 100), ("b", name, 100, 100)]));
    for format in [Format::Text, Format::Json, Format::Markdown, Format::Html] {
        let text = all.render(format.into());
        assert!(!text.contains(['\u{9b}', '\u{202e}']), "{text}");
        let is_markup = matches!(format, Format::Markdown | Format::Html);
        assert!(!is_markup || !text.contains("<img src=x>"), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::with_cases(100)
    })]

    #[test]
    fn any_runs_have_a_chain_to_their_end_and_fit_80_columns(
        commands in prop::collection::vec(
            (
                prop::sample::select(&["a", "b", "a/rather/long/path/to/a/unit/of/its/own"][..]),
                prop::sample::select(&["init", "plan", "output", "state replace-provider"][..]),
                0..3000_u64,
                0..1500_u64,
            ),
            1..10,
        ),
    ) {
        let all = overview(&commands);
        let last = all.chain.last().unwrap();
        prop_assert_eq!(last.start_ms.0 + last.wall_ms.0, all.wall_ms.0);
        for pair in all.chain.windows(2) {
            prop_assert!(pair[0].start_ms.0 + pair[0].wall_ms.0 <= pair[1].start_ms.0);
        }
        let costs: u64 = all.costs.iter().map(|cost| cost.ms.0).sum();
        prop_assert_eq!(costs, all.units.iter().map(|unit| unit.wall_ms.0).sum::<u64>());
        let text = AnyReport::Many(all).render(Format::Text.into());
        prop_assert!(text.lines().all(|line| line.chars().count() <= 80), "{}", text);
    }
}
