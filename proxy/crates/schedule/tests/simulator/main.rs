//! Holds the scheduler to its rules, in plans that run on a virtual clock beside direct ones.

mod api;
mod changes;
mod floors;
mod generate;
mod known;
mod queue;
mod stack;
mod world;

use std::collections::BTreeMap;

use self::api::Api;
use self::stack::Stack;
use self::world::{Memory, Outcome, plan};

/// Back-off is random, so each figure is a median.
const REPEATS: u64 = 9;

/// The same plan direct, with `--fast` twice, and then both ways once the API is healthy.
#[derive(Debug)]
struct Comparison {
    direct: Outcome,
    /// With other dice, to show what chance alone does.
    direct_again: Outcome,
    first: Outcome,
    later: Outcome,
    healthy_direct: Outcome,
    healthy: Outcome,
}

fn compare(stack: &Stack, api: &Api, runs: usize) -> Comparison {
    let healthy = Api {
        rules: Vec::new(),
        ..api.clone()
    };
    let repeat = |seed| {
        let memory = &mut Memory::default();
        [
            plan(stack, api, None, runs, seed),
            plan(stack, api, None, runs, seed + REPEATS),
            plan(stack, api, Some(memory), runs, seed),
            plan(stack, api, Some(memory), runs, seed + REPEATS),
            plan(stack, &healthy, None, runs, seed),
            plan(stack, &healthy, Some(memory), runs, seed),
        ]
    };
    let repeats = Vec::from_iter((0..REPEATS).map(repeat));
    let [direct, direct_again, first, later, healthy_direct, healthy] =
        std::array::from_fn(|column| {
            let all = || repeats.iter().map(|it| it[column]);
            Outcome {
                seconds: median(all().map(|it| it.seconds)),
                soonest: median(all().map(|it| it.soonest)),
                refusals: median(all().map(|it| it.refusals as f64)) as usize,
                failed: all().any(|it| it.failed),
                longest_idle: all().map(|it| it.longest_idle).fold(0.0, f64::max),
            }
        });
    Comparison {
        direct,
        direct_again,
        first,
        later,
        healthy_direct,
        healthy,
    }
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn is_slower(fast: Outcome, direct: Outcome) -> bool {
    fast.seconds > 1.1 * direct.seconds + 1.0
}

#[derive(Default)]
struct Tally {
    gains: Vec<f64>,
    slower: usize,
    failed: Vec<u64>,
}

/// Whatever sends more than core can meet a limit that core never reaches, and a provider's back-off
/// is then out of its hands. So a few plans are slower, and this bounds how many.
fn generated(
    case: fn(u64) -> (&'static str, Stack, Api),
    cases: u64,
    most_slower: usize,
    may_fail: &[u64],
) {
    let (mut by_kind, mut by_chance) = (BTreeMap::<_, Tally>::new(), 0);
    for seed in 0..cases {
        let (kind, stack, api) = case(seed);
        let (it, tally) = (compare(&stack, &api, 1), by_kind.entry(kind).or_default());
        by_chance += usize::from(!it.direct.failed && is_slower(it.direct_again, it.direct));
        for (fast, direct) in [
            (it.first, it.direct),
            (it.later, it.direct),
            (it.healthy, it.healthy_direct),
        ] {
            assert!(fast.longest_idle <= 2.0, "seed {seed}: {it:?}");
            if !direct.failed {
                tally.gains.push(direct.seconds / fast.seconds);
                tally.slower += usize::from(is_slower(fast, direct));
                tally.failed.extend(fast.failed.then_some(seed));
            }
        }
    }
    for (
        kind,
        Tally {
            gains,
            slower,
            failed,
        },
    ) in &by_kind
    {
        let mean = (gains.iter().map(|it| it.ln()).sum::<f64>() / gains.len() as f64).exp();
        let worst = gains.iter().copied().fold(f64::MAX, f64::min);
        println!(
            "{kind}: {mean:.2}x, at worst {worst:.2}x; {slower} of {} slower; failed: {failed:?}",
            gains.len()
        );
        assert!(mean > 1.0, "{kind}");
        assert!(failed.iter().all(|seed| may_fail.contains(seed)), "{kind}");
    }
    println!("by chance, {by_chance} of {cases} direct runs are slower than themselves");
    assert_eq!(by_kind["healthy"].slower, 0);
    let slower: usize = by_kind.values().map(|it| it.slower).sum();
    assert!(slower <= most_slower, "{slower} plans are slower");
}

#[test]
fn a_hundred_generated_plans() {
    generated(generate::case, 110, 2, &[]);
}

#[test]
#[ignore = "ci: takes half a minute"]
fn a_thousand_generated_plans() {
    generated(generate::case, 1100, 31, &[345, 501]);
}
