//! Reading ahead against a fake provider, with the test in core's place.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::*;
use crate::profile::ReadAheadOutcome;
use crate::relay::layers::Trace;
use crate::relay::options::FastOptions;
use crate::relay::provider::{Provider, Shared};
use crate::relay::scope::Scope;
use crate::relay::testing::{Fake, SECOND, call, method, provider, recorded_calls};
use crate::selection::Selection;
use crate::wire::Protocol;
use crate::wire::testing::{attribute, field, msgpack, object};
use crate::workspace::{Owners, Stages, StateSummary};

const CAPABILITIES: &[u8] = &[5 << 3 | 2, 2, 16, 1];

/// A state of things, each with an alias and a name, of which a configuration has the same wiring.
fn provider_of(things: &[(&str, &str)]) -> Arc<Provider> {
    let provider = provider();
    let configuration = |alias: &str| format!("provider[\"{}\"].{alias}", provider.address);
    let resource = |(number, (alias, name)): (usize, &(&str, &str))| {
        json!({"mode": "managed", "type": "thing", "name": format!("t{number}"),
            "provider": configuration(alias), "instances": [{"attributes": {"name": name}, "identity": {"name": name}}]})
    };
    let resources = Vec::from_iter(things.iter().enumerate().map(resource));
    let state = json!({"version": 4, "resources": resources}).to_string();
    let blocks = things.iter().enumerate();
    let owners = Owners::of_blocks(
        blocks.map(|(n, (alias, _))| (format!("thing.t{n}"), configuration(alias))),
    );
    let scope = Scope::of(
        Default::default(),
        StateSummary::read(state.as_bytes(), true).unwrap(),
    );
    let schema = field(2, &of_version_one(&field(2, &name_attribute())));
    provider.catalog.learn(Protocol::Six, &schema.into());
    let chosen = Selection::new(vec!["*".into()], Vec::new());
    let outlook = Outlook::new(
        &provider.address,
        &owners,
        &chosen,
        &scope,
        &provider.recorder,
    );
    Arc::new(Provider {
        outlook: Some(outlook),
        ..provider
    })
}

fn name_attribute() -> Vec<u8> {
    field(2, &attribute("name", r#""string""#))
}

/// The entry for `thing` in a map of schemas. Its version is above that of the stored objects.
fn of_version_one(schema: &[u8]) -> Vec<u8> {
    [field(1, b"thing"), field(2, &[&[8, 1], schema].concat())].concat()
}

fn state(name: &str) -> Vec<u8> {
    field(1, &msgpack(&object([("name", name.into())])))
}

/// One connection, whose provider reads in a second. `trouble` is its first answer about "bad".
struct Core {
    instance: Arc<Instance>,
    fake: Arc<Fake>,
    way: Next,
}

impl Core {
    fn of(provider: &Arc<Provider>, trouble: Option<Vec<u8>>) -> Self {
        let trouble = Mutex::new(trouble);
        let fake = Fake::new(move |call| {
            let request = call.message().unwrap();
            let text = String::from_utf8_lossy(&request);
            if call.role() != Role::Read {
                let value = field(1, &state(text.rsplit('"').nth(1).unwrap()));
                return match call.method.unwrap().name() {
                    "UpgradeResourceIdentity" => (Duration::ZERO, field(1, &value)),
                    _ => (Duration::ZERO, value),
                };
            }
            assert!(request.ends_with(CAPABILITIES) || text.contains("other"));
            let trouble = trouble.lock().take_if(|_| text.contains("bad"));
            let seconds = match () {
                _ if text.contains("stuck") => 60,
                _ if text.contains("late") => 3,
                _ => 1,
            };
            (
                SECOND * seconds,
                trouble.unwrap_or_else(|| field(1, &request)),
            )
        });
        let instance = Instance::new(provider.clone());
        let way = Trace::layer(&instance, ReadAhead::layer(&instance, fake.clone()));
        instance.enter_at(&way);
        Self {
            instance,
            fake,
            way,
        }
    }

    /// Returns the whole seconds that it took.
    async fn refresh_with(&self, name: &str, rest: &[u8]) -> u64 {
        let (began, stored) = (Instant::now(), format!("{{\n \"name\": \"{name}\"\n}}"));
        let upgrade = reads::upgrade_request("thing", 0, &stored);
        self.way
            .answer(call("UpgradeResourceState", &upgrade))
            .await;
        let request = [&field(1, b"thing")[..], &field(2, &state(name)), rest].concat();
        let answer = self.way.answer(call("ReadResource", &request)).await;
        assert_eq!(answer.message().unwrap(), field(1, &request));
        began.elapsed().as_secs()
    }

    async fn refresh<const N: usize>(&self, names: [&str; N]) -> [u64; N] {
        let mut times = [0; N];
        for (time, name) in times.iter_mut().zip(names) {
            *time = self.refresh_with(name, CAPABILITIES).await;
        }
        times
    }

    async fn fates(&self) -> Vec<ReadAheadOutcome> {
        self.instance.stopped.cancel();
        sleep(SECOND).await;
        let reads = recorded_calls(&self.instance)
            .into_iter()
            .filter(|call| call.method == "ReadResource");
        let mut fates: Vec<_> = reads.filter_map(|call| call.fate).collect();
        fates.sort();
        fates
    }
}

#[tokio::test(start_paused = true)]
async fn a_chain_takes_one_read_and_each_answer_is_served_once() {
    let core = Core::of(
        &provider_of(&[("x", "a"), ("x", "b"), ("x", "c"), ("x", "c")]),
        None,
    );
    assert_eq!(core.refresh(["a", "b", "c", "c"]).await, [1, 0, 0, 0]);
    assert_eq!(
        [
            core.fake.count("ReadResource"),
            core.fake.count("UpgradeResourceState")
        ],
        [4, 4]
    );
    assert_eq!(core.refresh(["b"]).await, [1]);
    assert_eq!(core.fates().await, [ReadAheadOutcome::Used; 3]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_differs_goes_to_the_provider() {
    let core = Core::of(&provider_of(&[("x", "a"), ("x", "b")]), None);
    core.refresh(["a"]).await;
    assert_eq!(
        core.refresh_with("b", &[&field(3, b"other"), CAPABILITIES].concat())
            .await,
        1
    );
    assert_eq!(core.fates().await, [ReadAheadOutcome::Unasked]);
}

#[tokio::test(start_paused = true)]
async fn a_connection_reads_nothing_until_it_is_known_whose_it_is() {
    let things = [
        ("x", "both"),
        ("y", "both"),
        ("x", "a"),
        ("x", "b"),
        ("y", "c"),
        ("y", "d"),
    ];
    let provider = provider_of(&things);
    let (x, y) = (Core::of(&provider, None), Core::of(&provider, None));
    assert_eq!(x.refresh(["both", "unknown"]).await, [1, 1]);
    assert_eq!(x.fake.count("ReadResource"), 2);
    assert_eq!(x.refresh(["a", "b"]).await, [1, 0]);
    assert_eq!(y.refresh(["c", "both", "d"]).await, [1, 0, 0]);
    assert_eq!([&x, &y].map(|core| core.fake.count("ReadResource")), [4, 3]);
}

#[tokio::test(start_paused = true)]
async fn errors_warnings_deferrals_and_absences_are_dropped() {
    let error = method("ReadResource").error_answer("no", "").unwrap();
    let with = |more: &[u8]| [&field(1, &state("bad"))[..], more].concat();
    for (trouble, fate) in [
        (with(&error), ReadAheadOutcome::Diagnostic),
        (with(&field(2, &[8, 2])), ReadAheadOutcome::Diagnostic),
        (with(&field(4, b"")), ReadAheadOutcome::Deferred),
        (field(1, &field(1, &[0xc0])), ReadAheadOutcome::Gone),
    ] {
        let core = Core::of(&provider_of(&[("x", "a"), ("x", "bad")]), Some(trouble));
        assert_eq!(core.refresh(["a", "bad"]).await, [1, 1]);
        assert_eq!(core.fates().await, [fate]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_core_has_read_by_itself_is_not_read_again() {
    let names = Vec::from_iter((0..200).map(|number| format!("n{number}")));
    let things = Vec::from_iter(names.iter().map(|name| ("x", name.as_str())));
    let core = Core::of(&provider_of(&things), None);
    for ten in names.rchunks(10) {
        join_all(ten.iter().map(|name| core.refresh([name]))).await;
    }
    sleep(SECOND * 10).await;
    assert_eq!(core.fake.count("ReadResource"), 200);
}

#[tokio::test(start_paused = true)]
async fn answers_die_when_the_apply_begins() {
    let core = Core::of(&provider_of(&[("x", "a"), ("x", "b")]), None);
    core.refresh(["a"]).await;
    core.instance.provider.shared.applying.cancel();
    sleep(SECOND).await;
    assert_eq!(core.refresh(["b"]).await, [1]);
}

#[tokio::test(start_paused = true)]
async fn an_older_identity_is_upgraded_for_the_read() {
    let provider = provider_of(&[("x", "a"), ("x", "b")]);
    let identities = field(1, &of_version_one(&name_attribute()));
    provider.catalog.learn_identities(identities.into());
    let core = Core::of(&provider, None);
    for (name, seconds) in [("a", 1), ("b", 0)] {
        let rest = [&field(6, &field(1, &state(name))), CAPABILITIES].concat();
        assert_eq!(core.refresh_with(name, &rest).await, seconds);
    }
    assert_eq!(core.fake.count("UpgradeResourceIdentity"), 1);
}

/// The seconds that three of core's own reads take side by side: before the window has shrunk,
/// while more than it has room for are in flight, and after those have ended.
async fn own_reads_beside_stuck_ones(limits: &[&str]) -> [Vec<[u64; 1]>; 3] {
    let stuck = Vec::from_iter((0..50).map(|number| format!("stuck{number}")));
    let names = ["a", "b", "late"]
        .into_iter()
        .chain(stuck.iter().map(String::as_str));
    let provider = provider_of(&Vec::from_iter(names.map(|name| ("x", name))));
    let options = FastOptions {
        limits: limits.iter().map(|limit| limit.parse().unwrap()).collect(),
        ..FastOptions::default()
    };
    let provider = Provider {
        shared: Shared::new(options, Stages::PlanOnly, Default::default()),
        ..Arc::into_inner(provider).unwrap()
    };
    let core = Core::of(&provider.into(), None);
    let side_by_side = async || join_all(["c", "d", "e"].map(|name| core.refresh([name]))).await;
    core.refresh(["a"]).await;
    let before = side_by_side().await;
    sleep(SECOND * 5).await;
    let during = side_by_side().await;
    sleep(SECOND * 60).await;
    [before, during, side_by_side().await]
}

#[tokio::test(start_paused = true)]
async fn cores_own_reads_go_one_at_a_time_until_throttled_ones_have_drained() {
    let times = own_reads_beside_stuck_ones(&[]).await;
    assert_eq!(times, [[[1]; 3], [[1], [2], [3]], [[1]; 3]]);
}

#[tokio::test(start_paused = true)]
async fn reads_behind_a_limit_do_not_hold_up_cores_own() {
    let times = own_reads_beside_stuck_ones(&["thing=4"]).await;
    assert_eq!(times, [[[1]; 3]; 3]);
}
