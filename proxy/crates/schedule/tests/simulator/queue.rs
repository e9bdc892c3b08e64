//! The rules that need no whole plan to show.

use tfrelay_schedule::{
    Bound, CallId, Needs, Reply, Request, Scheduler, ServiceReport, SharedQuota, Work,
};

fn started(scheduler: &mut Scheduler, now: f64) -> Vec<CallId> {
    let (started, _) = scheduler.poll(now);
    started.iter().map(|it| it.call).collect()
}

#[test]
fn one_limit_holds_no_other() {
    let mut scheduler = Scheduler::new(&[Bound::Interval(0.2), Bound::Interval(0.2)], 10);
    for limit in [0, 1].map(|limit| [limit; 60]).concat() {
        let limits = vec![limit];
        scheduler.arrive(
            Needs {
                limits,
                is_cautious: true,
                ..Needs::default()
            },
            false,
        );
    }
    for step in 0..60 {
        let calls = started(&mut scheduler, f64::from(step) * 0.2001);
        assert_eq!(calls.len(), 2);
        calls.into_iter().for_each(|call| scheduler.end(call));
    }
}

/// How many reads are in flight after a minute in which the service accepted each one.
fn in_flight(retries: bool, is_logged: bool) -> usize {
    let mut scheduler = Scheduler::new(&[], 10);
    let account = scheduler
        .accounts
        .add(Work::Reads, Default::default(), retries, 0.0);
    let kind = Some(scheduler.accounts.kind(account, "thing", 0.0));
    for _ in 0..20_000 {
        scheduler.arrive(
            Needs {
                kind,
                is_cautious: true,
                ..Needs::default()
            },
            true,
        );
    }
    let mut calls = Vec::new();
    for now in (0..60).map(f64::from) {
        for call in calls {
            let (service, kind, is_retry, sent_at) = ("s", "thing", false, now - 0.1);
            let request = Request {
                account,
                service,
                kind,
                is_retry,
                sent_at,
            };
            if is_logged {
                scheduler.accounts.sent(request, now);
                scheduler.accounts.answered(request, Reply::Accepted, now);
            }
            scheduler.end(call);
        }
        calls = started(&mut scheduler, now);
    }
    calls.len()
}

#[test]
fn no_more_goes_than_core_would_send_unless_refusals_are_seen_and_retried() {
    assert_eq!([in_flight(true, false), in_flight(false, true)], [10, 10]);
    assert_eq!(in_flight(true, true), 256);
}

#[test]
fn reads_ahead_that_hang_never_keep_out_what_core_waits_for() {
    let mut scheduler = Scheduler::new(&[], 10);
    let cost = |kind: &str| (kind.into(), [("s".into(), 1.0)].into());
    let account = scheduler.accounts.add(
        Work::Reads,
        [cost("stuck"), cost("tunnel")].into(),
        true,
        0.0,
    );
    let mut arrive = |kind, is_urgent| {
        let kind = Some(scheduler.accounts.kind(account, kind, 0.0));
        scheduler.arrive(
            Needs {
                kind,
                ..Needs::default()
            },
            is_urgent,
        )
    };
    (0..200).for_each(|_| _ = arrive("stuck", false));
    let (service, kind, is_retry, sent_at) = ("s", "stuck", false, 0.2);
    let request = Request {
        account,
        service,
        kind,
        is_retry,
        sent_at,
    };
    for _ in started(&mut scheduler, 0.2) {
        scheduler.accounts.sent(request, 0.2);
    }
    scheduler.accounts.answered(request, Reply::Accepted, 0.3);
    let kind = Some(scheduler.accounts.kind(account, "tunnel", 0.3));
    started(&mut scheduler, 0.3)
        .iter()
        .for_each(|_| scheduler.accounts.sent(request, 0.3));
    let tunnel = scheduler.arrive(
        Needs {
            kind,
            ..Needs::default()
        },
        true,
    );
    assert_eq!(started(&mut scheduler, 0.4), []);
    assert_eq!(started(&mut scheduler, 2.3), [tunnel]);
}

/// A hundred reads wait, each of which an earlier run has seen to make one request.
fn remembered_reads() -> (Scheduler, Request<'static>) {
    let mut scheduler = Scheduler::new(&[], 10);
    let costs = [("thing".into(), [("s".into(), 1.0)].into())].into();
    let account = scheduler.accounts.add(Work::Reads, costs, true, 0.0);
    let kind = Some(scheduler.accounts.kind(account, "thing", 0.0));
    for _ in 0..100 {
        scheduler.arrive(
            Needs {
                kind,
                ..Needs::default()
            },
            true,
        );
    }
    let (service, kind, is_retry, sent_at) = ("s", "thing", false, 0.2);
    (
        scheduler,
        Request {
            account,
            service,
            kind,
            is_retry,
            sent_at,
        },
    )
}

#[test]
fn nothing_is_sent_while_the_api_asks_to_wait() {
    let (mut scheduler, request) = remembered_reads();
    let (retry_after, by_all) = (5.0, false);
    for call in started(&mut scheduler, 0.2) {
        scheduler.accounts.sent(request, 0.2);
        scheduler.accounts.answered(
            request,
            Reply::Refused {
                retry_after,
                by_all,
            },
            0.3,
        );
        scheduler.end(call);
    }
    assert!((3..53).all(|tenths| started(&mut scheduler, f64::from(tenths) / 10.0).is_empty()));
    assert!(!started(&mut scheduler, 5.31).is_empty());
}

#[test]
fn reads_that_show_no_request_are_not_paced_whatever_was_learned() {
    let (mut scheduler, _) = remembered_reads();
    let first = started(&mut scheduler, 0.2);
    first.iter().for_each(|call| scheduler.end(*call));
    assert_eq!((first.len(), started(&mut scheduler, 0.2).len()), (10, 90));
}

#[test]
fn a_clock_that_is_set_back_adds_no_wait() {
    let (mut scheduler, _) = remembered_reads();
    for ServiceReport { id, report, .. } in scheduler.accounts.reports() {
        let mut document = SharedQuota::default();
        document.exchange(1, report, 1e9);
        scheduler
            .accounts
            .hear(id, report, document.exchange(2, report, 5.0), 0.0);
    }
    assert_eq!(started(&mut scheduler, 0.0).len(), 10);
}
