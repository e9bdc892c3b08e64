//! The stacks and APIs of the benchmarks.

use tfrelay_schedule::Work;

use crate::api::{Api, Rule};
use crate::stack::{Block, Provider, Stack};
use crate::world::{Memory, plan};
use crate::{compare, is_slower};

/// Each block is its count, its service, its requests for a read and the block that it waits for.
pub fn stack(provider: Provider, blocks: &[(usize, usize, usize, Option<usize>)]) -> Stack {
    let block = |&(count, service, requests, after)| Block {
        count,
        service,
        requests,
        after,
        ..Block::default()
    };
    let blocks = blocks.iter().map(block).collect();
    Stack {
        work: Work::Reads,
        provider,
        blocks,
    }
}

/// Its services are EC2, S3, CloudWatch Logs, IAM and SSM.
fn services() -> Stack {
    let ec2 = [
        (1, 0, 6, None),
        (7, 0, 1, Some(0)),
        (20, 0, 1, Some(0)),
        (60, 0, 1, Some(2)),
    ];
    let storage = [(20, 1, 14, None), (20, 1, 1, Some(4)), (20, 2, 2, None)];
    let iam = [
        (20, 3, 3, None),
        (20, 3, 2, Some(4)),
        (20, 3, 1, Some(8)),
        (20, 4, 3, Some(9)),
    ];
    stack(Provider::Aws, &[&ec2[..], &storage, &iam].concat())
}

pub fn api(rules: impl IntoIterator<Item = (Option<usize>, Rule)>) -> Api {
    Api {
        latency: 0.1,
        rules: rules.into_iter().collect(),
        says_retry_after: false,
        says_by_all: true,
    }
}

pub fn quotas() -> Api {
    let rates = [(0, 20.0), (2, 5.0), (3, 10.0), (4, 6.0)];
    api(rates.map(|(service, rate)| (Some(service), Rule::Bucket { rate, burst: rate })))
}

#[test]
fn token_buckets_are_spent_side_by_side_with_few_refusals() {
    let it = compare(&services(), &quotas(), 1);
    println!("{it:?}");
    assert!(it.later.seconds < 12.0 && it.later.refusals <= 25, "{it:?}");
    assert!(it.first.seconds < it.direct.seconds / 1.5, "{it:?}");
    assert!(
        it.healthy.seconds < it.healthy_direct.seconds / 3.0,
        "{it:?}"
    );
}

#[test]
fn four_plans_share_the_quotas() {
    let it = compare(&services(), &quotas(), 4);
    assert!(
        it.first.seconds.max(it.later.seconds) < 1.1 * 48.0
            && it.later.refusals < it.direct.refusals / 3,
        "{it:?}"
    );
}

#[test]
fn one_limit_over_all_services_is_kept_full() {
    let it = compare(
        &services(),
        &api([(
            None,
            Rule::Bucket {
                rate: 40.0,
                burst: 50.0,
            },
        )]),
        1,
    );
    println!("{it:?}");
    assert!(
        it.first.seconds.max(it.later.seconds) < 16.0 && it.later.refusals <= 25,
        "{it:?}"
    );
}

#[test]
fn a_window_is_spent_as_soon_as_it_opens() {
    let azure = stack(Provider::Azure, &[(60, 0, 1, None), (60, 1, 1, None)]);
    let mut window = api([(
        Some(0),
        Rule::Window {
            count: 25.0,
            seconds: 10.0,
        },
    )]);
    window.says_retry_after = true;
    let it = compare(&azure, &window, 1);
    println!("{it:?}");
    assert!(
        it.first.seconds.max(it.later.seconds) <= it.direct.seconds,
        "{it:?}"
    );
    assert!(it.healthy.seconds <= it.healthy_direct.seconds, "{it:?}");
}

#[test]
fn a_limit_that_does_not_say_what_it_covers_costs_no_time() {
    let mut google = stack(
        Provider::Google,
        &[(40, 0, 1, None), (40, 1, 1, None), (40, 2, 1, None)],
    );
    google.blocks[0].is_locked = true;
    let mut limit = api([(
        None,
        Rule::Bucket {
            rate: 6.0,
            burst: 20.0,
        },
    )]);
    limit.says_by_all = false;
    let it = compare(&google, &limit, 1);
    println!("{it:?}");
    assert!(
        !is_slower(it.first, it.direct) && !is_slower(it.later, it.direct),
        "{it:?}"
    );
}

#[test]
fn copies_keep_no_sleeper_out_where_refusals_spend_a_low_quota() {
    for (provider, count) in [
        (Provider::Azure, 10),
        (Provider::Google, 12),
        (Provider::Aws, 16),
    ] {
        for rate in [1.0, 2.0] {
            let penalty = api([(Some(0), Rule::Penalty { rate, burst: 4.0 })]);
            let it = compare(&stack(provider, &[(count, 0, 1, None)]), &penalty, 1);
            assert!(
                !is_slower(it.first, it.direct) && !it.first.failed,
                "{provider:?} {rate}: {it:?}"
            );
        }
    }
}

#[test]
fn an_outage_and_noise_are_not_remembered() {
    let logs = stack(Provider::Aws, &[(150, 0, 2, None)]);
    let unharmed = plan(&logs, &api([]), Some(&mut Memory::default()), 1, 0);
    for trouble in [
        Rule::Outage {
            from: 0.1,
            seconds: 1.0,
        },
        Rule::Noise(0.05),
    ] {
        let it = compare(&logs, &api([(Some(0), trouble)]), 1);
        assert!(
            !is_slower(it.first, it.direct) && !is_slower(it.later, it.direct),
            "{it:?}"
        );
        assert!(it.healthy.seconds <= 1.05 * unharmed.seconds, "{it:?}");
    }
}

#[test]
fn slow_data_sources_go_side_by_side() {
    let mut data = stack(Provider::Aws, &[(120, 0, 1, None)]);
    data.blocks[0].is_data = true;
    let it = compare(
        &data,
        &Api {
            latency: 1.0,
            ..api([])
        },
        1,
    );
    assert!(it.first.seconds < 4.0 && it.later.seconds < 3.0, "{it:?}");
}
