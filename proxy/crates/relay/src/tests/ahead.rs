//! Reading ahead, and backing off when reads fail.

use futures_util::future::join_all;
use tfrelay_known_providers::RequestLogForm;
use tfrelay_profile::ReadAheadOutcome;
use tfrelay_provider::logs::requests::RequestLog;
use tfrelay_wire::Role;
use tokio::sync::watch;
use tokio::time::sleep;

use super::*;
use crate::api::ProviderCall;

/// For a provider that is known to retry.
fn setup<T: ToString>(things: impl IntoIterator<Item = (&'static str, T)>) -> Setup {
    let things = things
        .into_iter()
        .map(|(alias, name)| (alias, name.to_string()));
    Setup {
        address: "registry.terraform.io/hashicorp/aws",
        things: things.collect(),
        ..Setup::new().with(|options| options.read_ahead = all())
    }
}

fn named<const N: usize>(names: [&str; N]) -> Setup {
    setup(names.map(|name| ("x", name)))
}

fn numbered(count: usize) -> Setup {
    setup((0..count).map(|number| ("x", format!("n{number}"))))
}

fn unknown(setup: Setup) -> Setup {
    let address = Setup::new().address;
    Setup { address, ..setup }
}

/// Reads in a second, unless `trouble` has another answer for that request and load.
fn fake(trouble: impl Fn(&str, usize) -> Option<Vec<u8>> + Send + Sync + 'static) -> Arc<Fake> {
    Fake::new(move |call, others| {
        let request = call.message().unwrap();
        let text = String::from_utf8_lossy(&request);
        let seconds = [("stuck", 60), ("late", 3), ("", 1)].into_iter();
        let seconds = seconds
            .filter(|(word, _)| text.contains(word))
            .map(|it| it.1)
            .max();
        match call.role() {
            Role::Configure => (Duration::ZERO, Vec::new()),
            Role::Read => {
                assert!(request.ends_with(CAPABILITIES));
                let answer = trouble(&text, others).unwrap_or_else(|| field(1, &request));
                (SECOND * seconds.unwrap(), answer)
            }
            _ => (Duration::ZERO, upgraded(call)),
        }
    })
}

/// Whose first answer about "bad" is this one.
fn fake_once(answer: Vec<u8>) -> Arc<Fake> {
    let answer = Mutex::new(Some(answer));
    fake(move |text, _| answer.lock().take_if(|_| text.contains("bad")))
}

async fn healthy(provider: &Provider) -> Core {
    Core::configured(provider, &fake(|_, _| None)).await
}

impl Core {
    /// The whole seconds that it takes to get the right answer.
    async fn time_with(&self, name: &str, more: &[u8]) -> u64 {
        let (began, rest) = (Instant::now(), [more, CAPABILITIES].concat());
        let answer = self.refresh(name, &rest).await;
        assert_eq!(answer.unwrap(), field(1, &read_request(name, &rest)));
        began.elapsed().as_secs()
    }

    /// One after the other.
    async fn time<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        let mut times = [0; N];
        for (time, name) in times.iter_mut().zip(names) {
            *time = self.time_with(name, b"").await;
        }
        times
    }

    async fn outcomes(&self) -> Vec<ReadAheadOutcome> {
        self.state.stopped.cancel();
        sleep(SECOND).await;
        let mut outcomes = Vec::from_iter(self.recorded(READ).iter().flat_map(|call| call.fate));
        outcomes.sort();
        outcomes
    }
}

#[tokio::test(start_paused = true)]
async fn a_chain_takes_one_read_and_each_answer_is_served_once() {
    let core = healthy(&named(["a", "b", "c", "c"]).provider()).await;
    assert_eq!(core.time(["a", "b", "c", "c"]).await, [1, 0, 0, 0]);
    assert_eq!([READ, UPGRADE].map(|name| core.fake.count(name)), [4, 4]);
    assert_eq!(core.time(["b"]).await, [1]);
    assert_eq!(core.outcomes().await, [ReadAheadOutcome::Used; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_differs_goes_to_the_provider() {
    let core = healthy(&named(["a", "b"]).provider()).await;
    core.time(["a"]).await;
    assert_eq!(core.time_with("b", &field(3, b"other")).await, 1);
    assert_eq!(core.outcomes().await, [ReadAheadOutcome::Unasked]);
}

#[tokio::test(start_paused = true)]
async fn a_connection_reads_nothing_until_it_is_known_whose_it_is() {
    let things = ["x", "y", "x", "x", "y", "y"]
        .into_iter()
        .zip(["both", "both", "a", "b", "c", "d"]);
    let provider = setup(things).provider();
    let (x, y) = (healthy(&provider).await, healthy(&provider).await);
    assert_eq!(x.time(["both", "unknown"]).await, [1, 1]);
    assert_eq!(x.fake.count(READ), 2);
    assert_eq!(x.time(["a", "b"]).await, [1, 0]);
    assert_eq!(y.time(["c", "both", "d"]).await, [1, 0, 0]);
    assert_eq!([&x, &y].map(|core| core.fake.count(READ)), [4, 3]);
}

#[tokio::test(start_paused = true)]
async fn errors_warnings_deferrals_and_absences_are_dropped() {
    let with = |more: &[u8]| [&field(1, &encoded(&thing("bad", 0)))[..], more].concat();
    for (trouble, outcome) in [
        (with(&error(READ)), ReadAheadOutcome::Diagnostic),
        (with(&field(2, &[8, 2])), ReadAheadOutcome::Diagnostic),
        (with(&field(4, b"")), ReadAheadOutcome::Deferred),
        (field(1, &field(1, &[0xc0])), ReadAheadOutcome::Gone),
    ] {
        let core = Core::configured(&named(["a", "bad"]).provider(), &fake_once(trouble)).await;
        assert_eq!(core.time(["a", "bad"]).await, [1, 1]);
        assert_eq!(core.outcomes().await, [outcome]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_core_has_read_by_itself_is_not_read_again() {
    let setup = numbered(200);
    let core = healthy(&setup.provider()).await;
    for ten in setup.things.rchunks(10) {
        join_all(ten.iter().map(|(_, name)| core.time([name]))).await;
    }
    sleep(SECOND * 10).await;
    assert_eq!(core.fake.count(READ), 200);
}

#[tokio::test(start_paused = true)]
async fn an_older_identity_is_upgraded_for_the_read() {
    let provider = named(["a", "b"]).provider();
    let identity = [&[8, 1][..], &field(2, &attribute("name", r#""string""#))].concat();
    let identities = field(1, &[field(1, b"thing"), field(2, &identity)].concat());
    provider.catalog.learn_identities(identities.into());
    let core = healthy(&provider).await;
    for (name, seconds) in [("a", 1), ("b", 0)] {
        let identity = field(6, &field(1, &encoded(&object([("name", name.into())]))));
        assert_eq!(core.time_with(name, &identity).await, seconds);
    }
    assert_eq!(core.fake.count("UpgradeResourceIdentity"), 1);
}

#[tokio::test(start_paused = true)]
async fn reads_in_flight_are_bounded_for_all_aliases_together() {
    const ALIASES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let many = setup((0..2400).map(|number| (ALIASES[number % 8], format!("n{number}"))));
    for (setup, expected) in [
        // This provider retries, but its log shows no request.
        (many.clone(), 9),
        (many.clone().limited("aws=1000"), 255),
        (unknown(many.clone()), 9),
        (unknown(many.clone()).limited("fake=1000/s"), 9),
        (unknown(many).limited("fake=30"), 29),
    ] {
        let most = Arc::new(watch::Sender::new(0));
        let seen = most.clone();
        let fake = fake(move |_, others| {
            seen.send_modify(|most| *most = (others + 1).max(*most));
            None
        });
        let provider = setup.provider();
        let cores = join_all(ALIASES.map(|_| Core::configured(&provider, &fake))).await;
        join_all((cores.iter().zip(&setup.things)).map(|(core, (_, name))| core.time([name])))
            .await;
        sleep(SECOND * 6).await;
        assert_eq!(*most.borrow(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_read_that_began_after_a_failure_lifts_its_pause() {
    let mut setup = numbered(100).limited("thing=57");
    setup.things.insert(0, ("x", "bad".into()));
    setup.things.insert(0, ("x", "late".into()));
    let fake =
        fake(|text, _| (!text.contains("late") && !text.contains("n99")).then(|| error(READ)));
    let core = Core::configured(&setup.provider(), &fake).await;
    core.time(["late"]).await;
    sleep(SECOND * 5).await;
    // The limit keeps one place for core and lets 56 go, and eight were ready behind them.
    assert_eq!(fake.count(READ), 64);
    core.time(["n99"]).await;
    sleep(SECOND * 5).await;
    assert_eq!(fake.count(READ), 102);
}

#[tokio::test(start_paused = true)]
async fn a_failure_ends_reading_ahead_and_cores_failed_read_is_made_once_more() {
    let overloaded =
        fake(|text, others| (others >= 3 || text.contains("bad")).then(|| error(READ)));
    let core = Core::configured(&unknown(numbered(100)).provider(), &overloaded).await;
    let times = tokio::join!(core.time(["n0"]), async {
        sleep(SECOND / 2).await;
        core.time(["n99"]).await
    });
    assert_eq!(times, ([1], [3]));
    sleep(SECOND * 10).await;
    let before = overloaded.count(READ);
    assert!(before <= 15, "{before}");
    // With no read ahead beside it, a failure is the provider's last word.
    assert_eq!(
        core.refresh("bad", CAPABILITIES).await.unwrap(),
        error(READ)
    );
    assert_eq!(overloaded.count(READ), before + 1);
    // Reads that were still held back never reached the provider, so none of them was dropped.
    let (outcomes, cores_own) = (core.outcomes().await, 4);
    assert!(!outcomes.contains(&ReadAheadOutcome::Stopped));
    assert_eq!(outcomes.len() + cores_own, overloaded.count(READ));
}

/// The provider's log shows a request of a read.
fn log_request(provider: &Provider, core: &Core, operation: &str) {
    let (api, form) = (&provider.run.api, RequestLogForm::Aws);
    api.watch(1, "aws");
    let configure = ProviderCall {
        number: 0,
        method: CONFIGURE.into(),
        type_name: String::new(),
        id: None,
        span: Default::default(),
    };
    api.call_sent(1, Some(core.state.number), configure);
    let line = json!({
        "@message": "HTTP Request Sent", "@timestamp": "2026-01-01T00:00:00Z", "http.method": "POST",
        "rpc.method": format!("IAM/{operation}"), "tf_req_id": "1", "tf_rpc": READ, "tf_resource_type": "thing",
    });
    for event in RequestLog::new(form, "aws").read(line.to_string().as_bytes()) {
        api.note_request(1, event);
    }
}

#[tokio::test(start_paused = true)]
async fn a_read_that_wrote_and_failed_is_never_made_again() {
    for (operation, reads) in [("GetRole", 3), ("RemoveRoleFromInstanceProfile", 2)] {
        // The one that fails is made ahead, and then by core beside one that is.
        for order in [["a", "bad"], ["bad", "a"]] {
            let provider = named(order).provider();
            let core = Core::configured(&provider, &fake_once(error(READ))).await;
            let in_order = async {
                let first = core.refresh(order[0], CAPABILITIES).await;
                [first, core.refresh(order[1], CAPABILITIES).await]
            };
            let (answers, ()) = tokio::join!(in_order, async {
                sleep(SECOND / 2).await;
                log_request(&provider, &core, operation);
            });
            let failed = answers.contains(&Some(error(READ).into()));
            assert_eq!(
                (failed, core.fake.count(READ)),
                (reads == 2, reads),
                "{order:?}"
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_read_that_reached_the_provider_counts_as_stopped() {
    let setup = named(["a", "stuck1", "stuck2", "stuck3", "stuck4"]).limited("thing=3");
    let core = healthy(&setup.provider()).await;
    core.time(["a"]).await;
    sleep(SECOND * 5).await;
    assert_eq!(core.fake.count(READ), 3);
    assert_eq!(core.outcomes().await, [ReadAheadOutcome::Stopped; 2]);
}
