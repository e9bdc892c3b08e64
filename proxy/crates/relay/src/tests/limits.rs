//! Which calls wait for a limit, and for how long.

use futures_util::future::join_all;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::*;

fn limited(limits: &str) -> Core {
    Core::connect(&Setup::new().limited(limits).provider(), &Fake::echoing())
}

fn read(type_name: &str) -> Call {
    call(READ, &field(1, type_name.as_bytes()))
}

fn ahead(wanted: &CancellationToken) -> Call {
    let wanted = Some(wanted.clone());
    Call {
        wanted,
        ..read("a")
    }
}

/// How many milliseconds each waited.
async fn waits<const N: usize>(core: &Core, calls: [Call; N]) -> [u128; N] {
    let notes = calls.each_ref().map(|call| call.notes.clone());
    join_all(calls.map(|call| core.top.answer(call))).await;
    notes.map(|notes| notes.lock().limited.as_millis())
}

#[tokio::test(start_paused = true)]
async fn bounds_calls_in_flight_and_calls_a_second() {
    let calls = || ["a", "a", "b", "a"].map(read);
    assert_eq!(waits(&limited("fake=2"), calls()).await, [0, 0, 1000, 1000]);
    assert_eq!(waits(&limited("a=4/s"), calls()).await, [0, 250, 0, 500]);
    assert_eq!(
        waits(&limited("a=4/s a=2"), calls()).await,
        [0, 250, 0, 1000]
    );
}

#[tokio::test(start_paused = true)]
async fn a_lifted_run_gives_a_cautious_provider_no_more_than_core_would() {
    let named = |method, name: &str| call(method, &field(1, name.as_bytes()));
    for (limits, methods, type_name, at_once) in [
        ("", [READ_DATA, VALIDATE, UPGRADE, "CallFunction"], "a", 10),
        ("*=50", [READ_DATA; 4], "a", 10),
        ("fake=50", [READ_DATA; 4], "external", 10),
        ("fake=50", [READ_DATA; 4], "a", 40),
        ("fake=50", [VALIDATE; 4], "a", 10),
    ] {
        let mut setup = Setup::new().limited(limits);
        (setup.options.read_ahead, setup.is_lifted) = (all(), true);
        let core = Core::connect(&setup.provider(), &Fake::echoing());
        let calls: [Call; 40] = std::array::from_fn(|it| named(methods[it % 4], type_name));
        let waits = waits(&core, calls).await;
        let unheld = waits.iter().filter(|it| **it == 0).count();
        assert_eq!(unheld, at_once, "{limits} {methods:?} {type_name}");
    }
}

/// The applying walk of a lifted run, whose state has a `thing`.
async fn applying_fast(limits: &str) -> Core {
    applying_fast_with(Setup::new().address, limits).await
}

async fn applying_fast_with(address: &'static str, limits: &str) -> Core {
    let mut setup = Setup::new()
        .limited(limits)
        .with(|it| it.fast_apply = all());
    (setup.address, setup.stages, setup.is_lifted) = (address, Stages::Other, true);
    setup.things = vec![("a", "old".into())];
    let provider = setup.provider();
    provider.run.scope.state_whenever().await.unwrap();
    Core::configured(&provider, &Fake::echoing()).await
}

#[tokio::test(start_paused = true)]
async fn no_limit_gives_a_cautious_provider_more_than_ten_changes() {
    for (limits, at_once) in [("", 10), ("fake=50", 10), ("fake=3", 3)] {
        let calls: [Call; 40] = std::array::from_fn(|_| call(APPLY, &field(1, b"thing")));
        let waits = waits(&applying_fast(limits).await, calls).await;
        assert_eq!(
            waits.iter().filter(|it| **it == 0).count(),
            at_once,
            "{limits}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_checks_of_a_replacement_wait_for_no_change() {
    let (plan, change) = (promises::creation(&thing("a", 0)), field(1, b"thing"));
    let calls: [Call; 60] = std::array::from_fn(|number| match number / 20 {
        0 => call(APPLY, &change),
        1 => call(VALIDATE, &change),
        _ => call(PLAN, &plan),
    });
    let waits = waits(&applying_fast("").await, calls).await;
    assert_eq!(
        (&waits[20..50], &waits[50..]),
        (&[0; 30][..], &[1000; 10][..])
    );
}

const RETRYING: &str = "registry.terraform.io/hashicorp/aws";

#[tokio::test(start_paused = true)]
async fn a_provider_that_retries_gets_only_ten_plans_of_possible_replacements() {
    let plan = promises::creation(&thing("a", 0));
    let calls: [Call; 40] = std::array::from_fn(|_| call(PLAN, &plan));
    let waits = waits(&applying_fast_with(RETRYING, "aws=2").await, calls).await;
    assert_eq!(waits.iter().filter(|it| **it == 0).count(), 10);
}

#[tokio::test(start_paused = true)]
async fn a_plan_that_is_lifted_only_for_its_processes_makes_ten_calls_at_once() {
    for (limits, methods) in [("aws=30", [READ, READ]), ("", [READ, PLAN])] {
        let mut setup = Setup::new().limited(limits);
        (setup.address, setup.is_lifted) = (RETRYING, true);
        let core = Core::configured(&setup.provider(), &Fake::echoing()).await;
        let calls: [Call; 40] = std::array::from_fn(|it| call(methods[it % 2], &field(1, b"a")));
        let waits = waits(&core, calls).await;
        let unheld = waits.iter().filter(|it| **it == 0).count();
        assert_eq!(unheld, 10, "{limits} {methods:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn configure_and_validation_are_never_held() {
    let calls = [APPLY, CONFIGURE, VALIDATE, PLAN].map(|name| call(name, b""));
    assert_eq!(waits(&limited("*=1"), calls).await, [0, 0, 0, 1000]);
}

#[tokio::test(start_paused = true)]
async fn core_never_waits_behind_reads_ahead() {
    let unwanted = CancellationToken::new();
    let calls = || {
        [
            ahead(&unwanted),
            ahead(&unwanted),
            ahead(&unwanted),
            read("a"),
        ]
    };
    assert_eq!(waits(&limited("a=2"), calls()).await, [0, 1000, 2000, 0]);
    assert_eq!(
        waits(&limited("a=1/s"), calls()).await,
        [0, 2000, 3000, 1000]
    );
}

#[tokio::test(start_paused = true)]
async fn a_read_ahead_goes_first_once_core_waits_for_it() {
    let (unwanted, wanted) = (CancellationToken::new(), CancellationToken::new());
    let (core, calls) = (limited("a=1/s"), [&unwanted, &unwanted, &wanted].map(ahead));
    let (waits, ()) = tokio::join!(waits(&core, calls), async {
        sleep(SECOND / 2).await;
        wanted.cancel()
    });
    assert_eq!(waits, [0, 2000, 1000]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_held_at_a_stop_is_never_sent() {
    let core = limited("a=1");
    let (waits, _) = tokio::join!(waits(&core, ["a", "a"].map(read)), async {
        sleep(SECOND / 2).await;
        core.ask(STOP, b"").await
    });
    assert_eq!(
        (waits, core.fake.count(READ), core.fake.count(STOP)),
        ([0, 500], 1, 1)
    );
}

#[tokio::test(start_paused = true)]
async fn the_pieces_of_a_call_count_once() {
    let setup = Setup::new()
        .limited("thing=0.1/s")
        .with(|it| it.split_sets = all());
    let core = Core::configured(&setup.provider(), &promises::provider(10)).await;
    let began = Instant::now();
    core.ask(PLAN, &promises::creation(&thing("a", 1000))).await;
    assert!(core.fake.count(PLAN) > 10 && began.elapsed() < SECOND * 10);
}
