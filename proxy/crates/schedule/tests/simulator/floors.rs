//! A throttled plan takes about as long as its quota demands, and is refused little.

use crate::api::Rule;
use crate::compare;
use crate::known::{api, stack};
use crate::stack::{Provider, Stack};
use crate::world::Outcome;

const TEN: Rule = Rule::Bucket {
    rate: 10.0,
    burst: 10.0,
};

fn reads(count: usize, requests: usize) -> Stack {
    stack(Provider::Aws, &[(count, 0, requests, None)])
}

#[track_caller]
fn assert_near(it: Outcome, floor: f64, refusals: usize) {
    assert!(
        it.seconds < 1.2 * floor && it.refusals <= refusals,
        "{floor}: {it:?}"
    );
}

#[test]
fn any_rate_and_burst_is_learned_and_remembered() {
    for (rate, burst) in [
        (10.0, 10.0),
        (2.0, 4.0),
        (20.0, 100.0),
        (25.0, 250.0),
        (100.0, 100.0),
        (400.0, 400.0),
    ] {
        for cost in [1, 3] {
            let stack = reads((rate * 40.0) as usize / cost, cost);
            let it = compare(&stack, &api([(Some(0), Rule::Bucket { rate, burst })]), 1);
            // One read empties such a bucket, and only a read's start can be paced.
            if burst < 2.0 * cost as f64 {
                assert!(
                    it.first.seconds.max(it.later.seconds) < it.direct.seconds,
                    "{it:?}"
                );
                continue;
            }
            let most = 40 + (rate + burst) as usize * 4;
            assert_near(it.first, 44.0, most);
            assert_near(it.later, 40.0, most / 2);
        }
    }
}

#[test]
fn a_type_may_use_two_services() {
    let mut stack = stack(
        Provider::Aws,
        &[(100, 0, 3, None), (100, 1, 1, None), (200, 0, 1, None)],
    );
    stack.blocks[0].last_service = Some(1);
    let five = Rule::Bucket {
        rate: 5.0,
        burst: 5.0,
    };
    assert_near(
        compare(&stack, &api([(Some(0), TEN), (Some(1), five)]), 1).first,
        40.0,
        80,
    );
}

#[test]
fn a_quota_that_changes_midway_is_followed() {
    for (factor, floor) in [(0.4, 20.0 + 400.0 / 4.0), (3.0, 20.0 + 400.0 / 15.0)] {
        let changing = Rule::Changing {
            rate: 10.0,
            burst: 10.0,
            at: 20.0,
            factor,
        };
        assert_near(
            compare(&reads(600, 1), &api([(Some(0), changing)]), 1).first,
            floor,
            80,
        );
    }
}

#[test]
fn a_neighbour_who_takes_half_leaves_the_other_half() {
    let shared = Rule::Neighbours {
        rate: 10.0,
        burst: 10.0,
        share: 0.5,
    };
    assert_near(
        compare(&reads(300, 1), &api([(Some(0), shared)]), 1).first,
        60.0,
        120,
    );
}

#[test]
fn runs_share_a_quota_evenly() {
    let it = compare(&reads(40, 3), &api([(Some(0), TEN)]), 4);
    assert!(it.later.soonest > 35.0, "{it:?}");
    assert_near(it.first, 48.0, it.direct.refusals);
    assert_near(it.later, 48.0, 75);
}
