//! Applies with `--fast-apply`, beside direct ones.

use tfrelay_schedule::Work;

use crate::api::Rule;
use crate::known::{api, quotas, stack};
use crate::stack::{Provider, Stack};
use crate::{compare, generate, generated};

/// Each takes 25 s, for nine requests.
fn queues(count: usize) -> Stack {
    let mut queues = stack(Provider::Aws, &[(count, 0, 9, None)]);
    (queues.work, queues.blocks[0].pause) = (Work::Changes, 3.0);
    queues
}

#[test]
fn changes_that_sleep_go_side_by_side() {
    let it = compare(&queues(100), &api([]), 1);
    assert!(it.first.seconds.max(it.later.seconds) < 27.5, "{it:?}");
}

#[test]
fn changes_that_sleep_keep_to_a_quota() {
    let (rate, burst) = (10.0, 20.0);
    let it = compare(
        &queues(100),
        &api([(Some(0), Rule::Bucket { rate, burst })]),
        1,
    );
    assert!(
        it.first.seconds.max(it.later.seconds) < it.direct.seconds / 1.5,
        "{it:?}"
    );
    assert!(it.healthy.seconds < 40.0, "{it:?}");
}

#[test]
fn the_services_are_created_sooner_under_their_quotas() {
    let ec2 = [
        (1, 0, 8, None),
        (7, 0, 3, Some(0)),
        (20, 0, 6, Some(0)),
        (60, 0, 2, Some(2)),
    ];
    let storage = [(20, 1, 17, None), (20, 1, 3, Some(4)), (20, 2, 4, None)];
    let iam = [
        (20, 3, 4, None),
        (20, 3, 3, Some(4)),
        (20, 3, 2, Some(8)),
        (20, 4, 4, Some(9)),
    ];
    let mut services = stack(Provider::Aws, &[&ec2[..], &storage, &iam].concat());
    services.work = Work::Changes;
    let it = compare(&services, &quotas(), 1);
    assert!(
        it.first.seconds.max(it.later.seconds) < it.direct.seconds / 1.25,
        "{it:?}"
    );
}

#[test]
fn a_service_that_refuses_overlapping_changes_gets_about_as_many_as_core_sends() {
    let it = compare(
        &queues(100),
        &api([(Some(0), Rule::Overlap { seconds: 2.0 })]),
        1,
    );
    assert!(
        !it.first.failed && it.first.refusals < 2 * it.direct.refusals,
        "{it:?}"
    );
}

#[test]
#[ignore = "long: takes several seconds"]
fn a_hundred_generated_applies() {
    generated(generate::apply, 110, 9, &[6, 61]);
}
