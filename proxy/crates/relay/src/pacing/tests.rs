//! Pacing on a paused clock, against token buckets and a client that backs off as the AWS SDK does.

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};

use super::quota::{Grant, Quota, QuotaUsage};
use super::*;

const LATENCY: Duration = Duration::from_millis(100);

/// Rate, burst, tokens, and when they were counted.
type Bucket = (f64, f64, f64, Instant);

#[derive(Default)]
struct Api {
    buckets: Mutex<HashMap<&'static str, Bucket>>,
    retry_after: Option<Duration>,
    sent: Mutex<Vec<(Instant, bool)>>,
}

impl Api {
    fn with(self, service: &'static str, rate: f64, burst: f64) -> Self {
        self.set(service, rate, burst);
        self
    }

    fn set(&self, service: &'static str, rate: f64, burst: f64) {
        self.buckets
            .lock()
            .insert(service, (rate, burst, burst, Instant::now()));
    }

    fn accepts(&self, service: &str) -> bool {
        let mut buckets = self.buckets.lock();
        let Some((rate, burst, tokens, counted)) = buckets.get_mut(service) else {
            return true;
        };
        (*tokens, *counted) = (
            burst.min(*tokens + *rate * counted.elapsed().as_secs_f64()),
            Instant::now(),
        );
        let accepts = *tokens >= 1.0;
        *tokens -= f64::from(u8::from(accepts));
        accepts
    }

    async fn read(
        &self,
        pacer: &InstancePacer,
        in_flight: &Semaphore,
        type_name: &str,
        services: &[&str],
    ) {
        let _slot = in_flight.acquire().await;
        pacer
            .admit("ReadResource", type_name, Some(&CancellationToken::new()))
            .await;
        for (position, service) in services.iter().enumerate() {
            for attempt in 1.. {
                pacer.note(ApiEvent::Sent {
                    service,
                    call: ("ReadResource", type_name),
                    is_first_of_call: (position, attempt) == (0, 1),
                    is_retry: attempt > 1,
                });
                let is_general = !self.accepts(ALL_SERVICES);
                let throttled = is_general || !self.accepts(service);
                self.sent.lock().push((Instant::now(), throttled));
                let jitter = 1.0 + (self.sent.lock().len() * 37 % 100) as f64 / 100.0;
                sleep(LATENCY).await;
                pacer.note(ApiEvent::Answered {
                    service,
                    throttled,
                    is_general,
                    retry_after: self.retry_after,
                });
                if !throttled {
                    break;
                }
                sleep(self.retry_after.unwrap_or(Duration::from_secs_f64(
                    f64::from(1 << attempt) * jitter / 2.0,
                )))
                .await;
            }
        }
    }

    /// Reads so many objects of each type, and gives the seconds that it took.
    async fn plan(&self, ledger: &Arc<Ledger>, types: &[(usize, &[&str])]) -> f64 {
        let pacer = Pacer::new(&"h/n/p".into(), ledger, None, &Environment::default()).instance();
        pacer.note(ApiEvent::Sent {
            service: "STS",
            call: ("ConfigureProvider", ""),
            is_first_of_call: true,
            is_retry: false,
        });
        let (began, names) = (
            Instant::now(),
            Vec::from_iter(types.iter().map(|it| format!("{it:?}"))),
        );
        let (slots, mut reads) = (
            Vec::from_iter(types.iter().map(|_| Semaphore::new(128))),
            Vec::new(),
        );
        for (((count, services), name), in_flight) in types.iter().zip(&names).zip(&slots) {
            reads.extend((0..*count).map(|_| self.read(&pacer, in_flight, name, services)));
        }
        join_all(reads).await;
        began.elapsed().as_secs_f64()
    }

    fn refusals(&self) -> usize {
        std::mem::take(&mut *self.sent.lock())
            .iter()
            .filter(|it| it.1)
            .count()
    }
}

#[track_caller]
fn assert_near(seconds: f64, floor: f64, api: &Api, most_refusals: usize) {
    let refusals = api.refusals();
    assert!(
        seconds < floor * 1.2 + 3.0 && refusals <= most_refusals,
        "{seconds:.1} s for {floor:.1} s, {refusals} refusals"
    );
}

#[tokio::test(start_paused = true)]
async fn any_rate_and_burst_is_learned_and_remembered() {
    for (rate, burst) in [
        (10.0, 10.0),
        (2.0, 4.0),
        (20.0, 100.0),
        (25.0, 250.0),
        (100.0, 100.0),
        (400.0, 400.0),
    ] {
        for cost in [1, 3] {
            println!("{rate}/{burst} at a cost of {cost}");
            let (api, ledger) = (Api::default().with("a", rate, burst), Ledger::new(None));
            let (reads, services) = ((rate * 40.0) as usize / cost, vec!["a"; cost]);
            let most = 40 + (rate + burst) as usize * 4;
            assert_near(
                api.plan(&ledger, &[(reads, &services)]).await,
                44.0,
                &api,
                most,
            );
            sleep(Duration::from_secs(60)).await;
            assert_near(
                api.plan(&ledger, &[(reads, &services)]).await,
                40.0,
                &api,
                most / 2,
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn quotas_are_spent_side_by_side_and_a_type_may_use_two() {
    let api = Api::default().with("a", 10.0, 10.0).with("b", 5.0, 5.0);
    let types: [(usize, &[&str]); 3] = [(100, &["a", "a", "b"]), (100, &["b"]), (200, &["a"])];
    assert_near(api.plan(&Ledger::new(None), &types).await, 40.0, &api, 80);
}

#[tokio::test(start_paused = true)]
async fn one_limit_on_all_services_is_not_taken_for_a_quota_of_each() {
    let (api, ledger) = (
        Api::default().with(ALL_SERVICES, 40.0, 50.0),
        Ledger::new(None),
    );
    let types: [(usize, &[&str]); 3] = [(20, &["a"; 15]), (60, &["b"]), (100, &["c"; 3])];
    assert_near(api.plan(&ledger, &types).await, 16.5, &api, 150);
    sleep(Duration::from_secs(60)).await;
    assert_near(api.plan(&ledger, &types).await, 16.5, &api, 50);
}

#[tokio::test(start_paused = true)]
async fn a_quota_that_changes_midway_is_followed() {
    for (later, floor) in [(4.0, 20.0 + 400.0 / 4.0), (30.0, 20.0 + 400.0 / 15.0)] {
        let (api, ledger) = (Api::default().with("a", 10.0, 10.0), Ledger::new(None));
        let change = async {
            sleep(Duration::from_secs(20)).await;
            api.set("a", later, later);
        };
        assert_near(
            tokio::join!(api.plan(&ledger, &[(600, &["a"])]), change).0,
            floor,
            &api,
            80,
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_who_takes_half_leaves_the_other_half() {
    let (api, ledger) = (Api::default().with("a", 10.0, 10.0), Ledger::new(None));
    let neighbour = async {
        loop {
            api.accepts("a");
            sleep(Duration::from_millis(200)).await;
        }
    };
    let seconds = tokio::select! { seconds = api.plan(&ledger, &[(300, &["a"])]) => seconds, never = neighbour => never };
    assert_near(seconds, 60.0, &api, 50);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_while_the_api_asks_to_wait() {
    let api = Api {
        retry_after: Some(Duration::from_secs(5)),
        ..Api::default()
    }
    .with("a", 10.0, 10.0);
    api.plan(&Ledger::new(None), &[(100, &["a"])]).await;
    let sent = api.sent.lock();
    let refused = sent.iter().find(|it| it.1).unwrap().0;
    assert!(
        !sent
            .iter()
            .any(|(at, _)| (refused + LATENCY * 3..refused + LATENCY * 50).contains(at))
    );
}

#[tokio::test(start_paused = true)]
async fn runs_share_a_quota_evenly() {
    let (api, ledger) = (Api::default().with("a", 10.0, 10.0), Ledger::new(None));
    let types: [(usize, &[&str]); 1] = [(40, &["a", "a", "a"])];
    let times = join_all([(); 4].map(|()| api.plan(&ledger, &types))).await;
    assert!(times.iter().all(|seconds| *seconds > 40.0), "{times:?}");
    assert_near(times.into_iter().fold(0.0, f64::max), 48.0, &api, 60);
}

#[tokio::test(start_paused = true)]
async fn a_lifted_quota_is_forgotten_within_a_few_runs() {
    let (api, ledger) = (Api::default().with("a", 5.0, 5.0), Ledger::new(None));
    api.plan(&ledger, &[(60, &["a"])]).await;
    api.buckets.lock().clear();
    let mut times = Vec::new();
    for _ in 0..4 {
        sleep(Duration::from_secs(3)).await;
        times.push(api.plan(&ledger, &[(60, &["a"])]).await);
    }
    assert!(times[3] < 0.2, "{times:?}");
}

#[tokio::test(start_paused = true)]
async fn reads_that_show_no_request_are_not_paced_whatever_was_learned() {
    let pacer = Pacer::new(
        &"h/n/p".into(),
        &Ledger::new(None),
        None,
        &Environment::default(),
    );
    pacer.costs.send_replace(
        serde_json::from_str(r#"{"earlier":{"t":{"reads":1,"requests":{"a":9}}}}"#).unwrap(),
    );
    let (pacer, began) = (pacer.instance(), Instant::now());
    for _ in 0..100 {
        pacer.admit("ReadResource", "t", None).await;
    }
    assert_eq!(began.elapsed(), FIRST_REQUEST);
}

#[test]
fn a_clock_that_is_set_back_adds_no_wait() {
    let mut quota = Quota::default();
    quota.note(
        1e9,
        QuotaUsage {
            refused: 1.0,
            ..QuotaUsage::default()
        },
    );
    quota.note(5.0, QuotaUsage::default());
    assert_eq!(quota.reserve(5.0, 1.0), Grant::AskAgainIn(0.5));
    quota.note(6.0, QuotaUsage::default());
    assert_eq!(quota.reserve(6.0, 1.0), Grant::Requests(1.0, 0.0));
}
