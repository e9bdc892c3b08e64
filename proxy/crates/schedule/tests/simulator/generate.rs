//! A stack and an API from a seed.

use fastrand::Rng;
use tfrelay_schedule::Work;

use crate::api::{Api, Rule};
use crate::stack::{Block, Provider, Stack};

pub const KINDS: [&str; 11] = [
    "healthy",
    "bucket",
    "window with Retry-After",
    "window",
    "one limit",
    "at once",
    "penalty",
    "outage",
    "noise",
    "changing",
    "neighbours",
];

/// Evenly spread over the orders of magnitude.
fn between(dice: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(dice.f64())
}

pub fn case(seed: u64) -> (&'static str, Stack, Api) {
    let (kind, dice) = (
        KINDS[seed as usize % KINDS.len()],
        &mut Rng::with_seed(seed),
    );
    let provider = match kind {
        "window with Retry-After" => Provider::Azure,
        _ => [Provider::Aws, Provider::Azure, Provider::Google][dice.usize(..3)],
    };
    let services = dice.usize(1..=4);
    let blocks = (0..dice.usize(1..=6)).map(|index| Block {
        count: between(dice, 3.0, 100.0) as usize,
        service: dice.usize(..services),
        last_service: None,
        requests: [1, 1, 1, 2, 2, 3, 5][dice.usize(..7)],
        after: (index > 0 && dice.bool()).then(|| dice.usize(..index)),
        is_data: dice.f64() < 0.15,
        is_locked: dice.f64() < 0.08,
        pause: 0.0,
    });
    let blocks = blocks.collect();
    let rule = |dice: &mut Rng| {
        let rate = between(dice, 3.0, 50.0);
        let burst = (rate * between(dice, 1.0, 8.0)).round();
        match kind {
            "bucket" | "one limit" => Rule::Bucket { rate, burst },
            "window" | "window with Retry-After" => {
                let seconds = between(dice, 1.0, 20.0);
                Rule::Window {
                    count: (rate * seconds).round(),
                    seconds,
                }
            }
            "at once" => Rule::AtOnce(dice.usize(2..30)),
            "penalty" => Rule::Penalty { rate, burst },
            "outage" => Rule::Outage {
                from: dice.f64(),
                seconds: between(dice, 0.3, 5.0),
            },
            "noise" => Rule::Noise(between(dice, 0.005, 0.2)),
            "changing" => Rule::Changing {
                rate,
                burst,
                at: between(dice, 1.0, 10.0),
                factor: between(dice, 0.25, 8.0),
            },
            _ => Rule::Neighbours {
                rate,
                burst,
                share: between(dice, 0.1, 0.6),
            },
        }
    };
    let rules = match kind {
        "healthy" => Vec::new(),
        "one limit" => vec![(None, rule(dice))],
        "outage" | "noise" | "at once" if dice.bool() => vec![(None, rule(dice))],
        _ => (0..services)
            .map(|service| (Some(service), rule(dice)))
            .collect(),
    };
    let api = Api {
        latency: between(dice, 0.03, 0.4),
        rules,
        says_retry_after: provider == Provider::Azure && kind != "window",
        says_by_all: provider != Provider::Google && dice.bool(),
    };
    (
        kind,
        Stack {
            work: Work::Reads,
            provider,
            blocks,
        },
        api,
    )
}

/// The same stacks, created. Half of their types wait for the cloud between requests.
pub fn apply(seed: u64) -> (&'static str, Stack, Api) {
    let ((mut kind, mut stack, mut api), dice) = (case(seed), &mut Rng::with_seed(!seed));
    stack.work = Work::Changes;
    for block in &mut stack.blocks {
        block.requests += dice.usize(1..5);
        block.pause = f64::from(dice.bool()) * between(dice, 0.3, 10.0);
    }
    if kind == "healthy" && dice.bool() {
        let seconds = between(dice, 0.05, 1.0);
        (kind, api.rules) = ("overlap", vec![(Some(0), Rule::Overlap { seconds })]);
    }
    (kind, stack, api)
}
