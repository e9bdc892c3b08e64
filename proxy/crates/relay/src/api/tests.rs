use std::time::{Duration, SystemTime};

use tfrelay_profile::{ApiRequest, Header, Record};
use tfrelay_provider::logs::requests::{Answered, Sent};
use tfrelay_telemetry::Telemetry;

use super::*;

fn watching() -> Arc<ApiRequests> {
    let telemetry = Telemetry::start(&Default::default(), &Header::default());
    let recorder = Recorder::new(telemetry, tokio::time::Instant::now().into_std(), true);
    let api = ApiRequests::new(&recorder.into());
    api.watch(1, "p");
    api
}

async fn pass(seconds: u64) {
    tokio::time::advance(Duration::from_secs(seconds)).await;
}

async fn read<'a>(api: &'a ApiRequests, number: u32, id: &str) -> AtProvider<'a> {
    let call = ProviderCall {
        number,
        method: "ReadResource".into(),
        type_name: "t".into(),
        id: Some(id.into()),
        span: Default::default(),
    };
    let mut call = api.call_sent(1, None, call);
    call.answered = true;
    pass(600).await;
    call
}

fn request(mark: u64, attempt: u32, target: &str) -> Sent {
    Sent {
        at: SystemTime::now(),
        exchange: mark,
        invocation: Some(mark),
        call: Some(mark),
        method: "ReadResource".into(),
        type_name: "t".into(),
        service: "IAM".into(),
        operation: "GetRole".into(),
        http_method: "POST",
        writes: false,
        region: String::new(),
        attempt: Some((attempt, 25)),
        target: target.into(),
    }
}

fn send(api: &ApiRequests, mark: u64, attempt: u32, target: &str) {
    let sent = request(mark, attempt, target);
    api.note_request(1, RequestEvent::Sent(sent.into()));
}

fn answer(api: &ApiRequests, exchange: u64, status: u16) {
    let answer = Answered::new(SystemTime::now(), exchange, status);
    api.note_request(1, RequestEvent::Answered(answer));
}

/// The requests, and the callers with their calls.
fn recorded(api: &ApiRequests) -> (Vec<ApiRequest>, Vec<(u32, u32)>) {
    api.sweep(true);
    let (lines, mut found) = (
        api.recorder.profile.take().unwrap(),
        (Vec::new(), Vec::new()),
    );
    for record in serde_json::Deserializer::from_slice(&lines).into_iter() {
        match record.unwrap() {
            Record::Request(request) => found.0.push(request),
            Record::Caller { caller, call } => found.1.push((caller, call)),
            _ => {}
        }
    }
    found.1.sort_unstable();
    found
}

#[tokio::test(start_paused = true)]
async fn a_request_gets_a_call_only_when_no_other_can_be_its_own() {
    for (first_target, one_ends_early, expected) in [
        ("Name=role-1&", false, &[(1, 7), (2, 8)][..]),
        ("Name=role-100", false, &[]),
        ("role-1 role-10", false, &[]),
        ("", true, &[(1, 8), (2, 7)]),
    ] {
        let api = watching();
        let (first, _second) = (
            read(&api, 7, "role-1").await,
            read(&api, 8, "role-10").await,
        );
        send(&api, 1, 1, first_target);
        send(&api, 2, 1, "");
        answer(&api, 2, 200);
        let _first = (!one_ends_early).then_some(first);
        pass(600).await;
        answer(&api, 1, 200);
        let (requests, callers) = recorded(&api);
        assert_eq!(
            (requests.len(), &callers[..]),
            (2, expected),
            "{first_target}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_late_line_of_a_repeated_calls_first_try_is_still_that_calls() {
    let api = watching();
    drop(read(&api, 7, "role-1").await);
    let _again = read(&api, 7, "role-1").await;
    let mut sent = request(1, 1, "");
    sent.at -= Duration::from_secs(900);
    api.note_request(1, RequestEvent::Sent(sent.into()));
    answer(&api, 1, 429);
    assert_eq!(recorded(&api).1, [(1, 7)]);
}

#[tokio::test(start_paused = true)]
async fn retries_are_counted_timed_and_explained() {
    let api = watching();
    let _call = read(&api, 7, "role-1").await;
    let waiting = Call {
        number: 9,
        type_name: "t".into(),
        ..Call::default()
    };
    let explain = |id| api.explain(&waiting, Some(id));
    send(&api, 1, 1, "");
    assert_eq!(explain("role-1").unwrap(), "IAM GetRole has not answered");
    send(&api, 1, 2, "");
    assert_eq!(
        explain("role-1").unwrap(),
        "IAM GetRole, no answer, attempt 2 of 25"
    );
    answer(&api, 1, 429);
    pass(600).await;
    send(&api, 1, 3, "");
    answer(&api, 1, 429);
    assert_eq!(
        explain("role-1").unwrap(),
        "IAM GetRole refused 2 times (status 429)"
    );
    assert_eq!(explain("role-2"), None);
    let seen = recorded(&api)
        .0
        .into_iter()
        .map(|it| (it.attempt, it.status, it.backoff_us > 300_000_000));
    assert_eq!(
        Vec::from_iter(seen),
        [(1, 0, false), (2, 429, false), (3, 429, true)]
    );
}

#[tokio::test(start_paused = true)]
async fn a_flood_of_requests_leaves_nothing_behind() {
    let api = watching();
    let _call = read(&api, 7, "role-1").await;
    for mark in 0..5000 {
        send(&api, mark, 1, "");
        answer(&api, mark, 200);
    }
    pass(600).await;
    api.sweep(false);
    assert_eq!(api.processes.lock()[&1].callers.by_mark.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_copys_answer_is_not_that_of_a_retry_which_is_only_announced() {
    let api = watching();
    pass(1).await;
    for (attempt, wait) in [(2, 30), (1, 0)] {
        let sent = Sent {
            at: SystemTime::now() + Duration::from_secs(wait),
            call: None,
            invocation: None,
            ..request(1, attempt, "url")
        };
        api.note_request(1, RequestEvent::Sent(sent.into()));
    }
    answer(&api, 1, 200);
    let (requests, _) = recorded(&api);
    let seen = Vec::from_iter(requests.iter().map(|it| (it.attempt, it.status)));
    assert_eq!(seen, [(1, 200)]);
}

#[tokio::test(start_paused = true)]
async fn a_copys_requests_are_given_to_no_other_call() {
    let api = watching();
    let _tries = (
        read(&api, 7, "role-1").await,
        read(&api, 8, "role-2").await,
        read(&api, 7, "role-1").await,
    );
    send(&api, 1, 1, "");
    send(&api, 2, 1, "role-1");
    assert_eq!(recorded(&api).1, [(2, 7)]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_that_only_its_url_shows_is_known_after_a_long_sleep() {
    let api = watching();
    let _call = read(&api, 7, "role-1").await;
    for status in [429, 429, 200] {
        let sent = Sent {
            call: None,
            invocation: None,
            attempt: None,
            ..request(1, 1, "url")
        };
        api.note_request(1, RequestEvent::Sent(sent.into()));
        answer(&api, 1, status);
        pass(20).await;
        api.sweep(false);
    }
    let attempts = Vec::from_iter(recorded(&api).0.iter().map(|it| it.attempt));
    assert_eq!(attempts, [1, 2, 3]);
}
