//! For any sequence of core's calls and any options, what reaches the provider and core keeps the
//! promises.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use futures_util::future::join_all;
use proptest::prelude::*;
use proptest::sample::select;
use prost::Message;
use tfrelay_wire::Role;
use tfrelay_wire::testing::seeded;

use super::*;

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];
const PARALLELISM: usize = 3;
/// More than the provider allows, which no piece shows.
const TOO_MANY: usize = 300;

/// What core does for one node of its graph.
#[derive(Clone, Copy, Debug)]
enum Node {
    Refresh(&'static str),
    LookUp(&'static str),
    /// With a successor that is invalid.
    Replace(&'static str),
    Create(&'static str),
}

pub fn creation(value: &rmpv::Value) -> Vec<u8> {
    let (prior, value) = (validation("thing", &rmpv::Value::Nil), encoded(value));
    [&prior[..], &field(3, &value), &field(4, &value)].concat()
}

/// Its reads tell how many changes it has made, and are wrong with more than `most` calls at once.
pub fn provider(most: usize) -> Arc<Fake> {
    let changes = AtomicU8::new(0);
    Fake::new(move |call, others| {
        let (request, method) = (call.message().unwrap(), call.method.unwrap());
        let answer = match method.name() {
            UPGRADE => upgraded(call),
            READ | READ_DATA if others >= most => field(1, b"overloaded"),
            READ | READ_DATA => read_answer(&request, changes.load(Relaxed)),
            VALIDATE if request.len() > TOO_MANY * 4 => error(VALIDATE),
            PLAN => field(1, &PlanRequest::decode(request.clone()).unwrap().proposed),
            APPLY => field(1, &[changes.fetch_add(1, Relaxed)]),
            _ => Vec::new(),
        };
        let is_slow = method.role == Role::Read && request.contains(&b'c');
        (SECOND / if is_slow { 1 } else { 100 }, answer)
    })
}

#[derive(prost::Message)]
struct PlanRequest {
    #[prost(bytes, tag = "3")]
    proposed: Vec<u8>,
}

fn read_answer(request: &[u8], changes: u8) -> Vec<u8> {
    field(1, &[request, &[changes]].concat())
}

async fn plan(core: &Core, node: Node) {
    if let Node::Refresh(name) | Node::Replace(name) = node {
        let expected = read_answer(&read_request(name, CAPABILITIES), 0);
        assert_eq!(core.refresh(name, CAPABILITIES).await.unwrap(), expected);
    }
    match node {
        Node::Refresh(_) => {}
        Node::LookUp(name) => look_up(core, name, 0).await,
        Node::Replace(name) => {
            let value = thing(name, TOO_MANY);
            let validated = core
                .ask(VALIDATE, &validation("thing", &value))
                .await
                .unwrap();
            let planned = core.ask(PLAN, &creation(&value)).await.unwrap();
            assert!(method(VALIDATE).failed(&validated) || method(PLAN).failed(&planned));
        }
        Node::Create(name) => {
            let value = thing(name, 2);
            assert_eq!(
                core.ask(PLAN, &creation(&value)).await.unwrap(),
                field(1, &encoded(&value))
            );
        }
    }
}

async fn look_up(core: &Core, name: &str, changes: u8) {
    let request = validation("thing", &thing(name, 0));
    assert_eq!(
        core.ask(READ_DATA, &request).await.unwrap(),
        read_answer(&request, changes)
    );
}

async fn run(setup: Setup, batches: Vec<Vec<Node>>, stops: bool) {
    // Pieces only compute, so they may be more than the reads that the API can take.
    let most = if setup.options.split_sets.is_empty() {
        PARALLELISM
    } else {
        usize::MAX
    };
    let (run, fake) = (setup.provider(), provider(most));
    let planning = Core::configured(&run, &fake).await;
    for batch in &batches {
        join_all(batch.iter().map(|node| plan(&planning, *node))).await;
    }
    let nodes = || batches.iter().flatten();
    let refreshes = nodes()
        .filter(|node| matches!(node, Node::Refresh(_) | Node::Replace(_)))
        .count();
    match setup.options.read_ahead.is_empty() {
        true => assert_eq!(fake.count(READ), refreshes),
        false => assert!((refreshes..=refreshes + NAMES.len()).contains(&fake.count(READ))),
    }
    if stops {
        planning.ask(STOP, b"").await;
        tokio::time::sleep(SECOND * 10).await;
        return assert_eq!(fake.calls.lock().last().unwrap().0, STOP);
    }

    // Each call of the walk that changes things reaches the provider once, whole and in its turn.
    let before = fake.calls.lock().len();
    let applying = Core::configured(&run, &fake).await;
    let mut sent = vec![(CONFIGURE, Bytes::new())];
    for (changes, name) in (1..).zip(NAMES.iter().take(batches.len())) {
        let large = thing(name, TOO_MANY);
        let checks = [
            (VALIDATE, validation("thing", &large)),
            (PLAN, creation(&large).into()),
        ];
        for (method, request) in checks.into_iter().chain([(APPLY, creation(&large).into())]) {
            applying.ask(method, &request).await.unwrap();
            sent.push((method, request));
        }
        look_up(&applying, "a", changes).await;
        sent.push((READ_DATA, validation("thing", &thing("a", 0))));
    }
    tokio::time::sleep(SECOND * 10).await;
    let mut calls = fake.calls.lock().split_off(before);
    let first_change = calls.iter().position(|call| call.0 == APPLY).unwrap();
    let is_read_ahead = |call: &mut (&str, Bytes)| [READ, UPGRADE].contains(&call.0);
    calls
        .extract_if(..first_change, is_read_ahead)
        .for_each(drop);
    assert_eq!(calls, sent);
}

fn node() -> impl Strategy<Value = Node> {
    let kinds = [
        Node::Refresh,
        Node::Refresh,
        Node::LookUp,
        Node::Replace,
        Node::Create,
    ];
    (select(kinds.to_vec()), select(&NAMES)).prop_map(|(kind, name)| kind(name))
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 96, ..seeded() })]

    #[test]
    fn the_stack_keeps_the_promises(
        [reads_ahead, merges, splits, stops] in any::<[bool; 4]>(),
        limits in select(&["", "fake=2", "thing=5/s", "other=100"]),
        batches in prop::collection::vec(prop::collection::vec(node(), 1..=PARALLELISM), 1..5),
    ) {
        let chosen = |is_on| if is_on { all() } else { Selection::default() };
        let setup = Setup {
            stages: Stages::PlanThenApply,
            parallelism: PARALLELISM,
            things: NAMES.map(|name| ("x", name.into())).into(),
            ..Setup::new().limited(limits)
        };
        let setup = setup.with(|options| {
            options.read_ahead = chosen(reads_ahead);
            options.merge_reads = chosen(merges);
            options.split_sets = chosen(splits);
        });
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime.enable_time().start_paused(true).build()?.block_on(run(setup, batches, stops));
    }
}
