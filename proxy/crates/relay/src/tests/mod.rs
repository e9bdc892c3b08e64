//! The whole stack, on a paused clock, with a fake provider below it and the test in core's place.

mod ahead;
mod hedging;
mod layers;
mod limits;
mod overlap;
mod promises;
mod residents;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::json;
use tfrelay_cache::Ledger;
use tfrelay_profile::{self as profile, Header, Record, Selection};
use tfrelay_telemetry::Telemetry;
use tfrelay_wire::testing::{attribute, field, msgpack, object, validation};
use tfrelay_wire::{Method, Protocol, grpc, reads};
use tfrelay_workspace::{Owners, Stages, StateSummary};
use tokio::time::Instant;

use super::api::ProviderCall;
use super::call::{Answer, Call, Layer, Next};
use super::connection::stack;
use super::residents::OwnProcess;
use super::state::ConnectionState;
use super::{ApiRequests, ProviderQuotas, Queue, QueueSettings, Reuse, Upstream, Walks};
use super::{DebugAddress, Event, FastOptions, Provider, Recorder, RunContext, Scope};

const SECOND: Duration = Duration::from_secs(1);
const CONFIGURE: &str = "ConfigureProvider";
const VALIDATE: &str = "ValidateResourceConfig";
const UPGRADE: &str = "UpgradeResourceState";
const READ: &str = "ReadResource";
const READ_DATA: &str = "ReadDataSource";
const PLAN: &str = "PlanResourceChange";
const APPLY: &str = "ApplyResourceChange";
const STOP: &str = "StopProvider";
const CAPABILITIES: &[u8] = &[5 << 3 | 2, 2, 16, 1];

type Behaviour = dyn Fn(&Call, usize) -> (Duration, Vec<u8>) + Send + Sync;

struct Fake {
    behaviour: Box<Behaviour>,
    calls: Mutex<Vec<(&'static str, Bytes)>>,
    /// Has a clone for each call in flight that reaches the API.
    in_flight: Arc<()>,
    releases: AtomicUsize,
}

impl Fake {
    /// `behaviour` gives how long a call takes and its answer, with so many others in flight.
    fn new(
        behaviour: impl Fn(&Call, usize) -> (Duration, Vec<u8>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            behaviour: Box::new(behaviour),
            calls: Mutex::default(),
            in_flight: Arc::default(),
            releases: AtomicUsize::new(0),
        })
    }

    /// Answers each call with its own request, after a second.
    fn echoing() -> Arc<Self> {
        Self::new(|call, _| (SECOND, call.message().unwrap().into()))
    }

    fn count(&self, method: &str) -> usize {
        self.calls
            .lock()
            .iter()
            .filter(|call| call.0 == method)
            .count()
    }
}

impl OwnProcess for Fake {
    fn is_running(&self) -> bool {
        true
    }

    fn release(&self) -> Option<BoxFuture<'static, ()>> {
        self.releases.fetch_add(1, SeqCst);
        Some(Box::pin(async {}))
    }
}

impl Layer for Fake {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        Box::pin(async move {
            let method = call.method.unwrap();
            self.calls
                .lock()
                .push((method.name(), call.message().unwrap()));
            assert_ne!(call.number, 0, "its API requests would belong to no call");
            call.notes.lock().sent = true;
            let (delay, message) = (self.behaviour)(&call, Arc::strong_count(&self.in_flight) - 1);
            let _in_flight = method.reaches_api.then(|| self.in_flight.clone());
            tokio::time::sleep(delay).await;
            call.notes.lock().took = delay;
            Answer::Response(grpc::answer(&message))
        })
    }
}

/// By its name in protocol 6.
fn method(name: &str) -> &'static Method {
    Method::named(name).unwrap()
}

fn error(name: &str) -> Vec<u8> {
    method(name).error_answer("no", "").unwrap()
}

fn call(name: &str, message: &[u8]) -> Call {
    let request = grpc::request(&method(name).path(Protocol::Six), message);
    Call::new(Some(method(name)), request)
}

fn all() -> Selection {
    Selection::new(vec!["*".into()], Vec::new())
}

/// A schema's entry for a type with a name and a set of words. Its version is above the state's.
fn schema_of(type_name: &str) -> Vec<u8> {
    let attributes = [("name", r#""string""#), ("words", r#"["set","string"]"#)];
    let block = attributes.map(|(name, of)| field(2, &attribute(name, of)));
    let schema = [&[8, 1][..], &field(2, &block.concat())].concat();
    field(
        2,
        &[field(1, type_name.as_bytes()), field(2, &schema)].concat(),
    )
}

fn thing(name: &str, words: usize) -> rmpv::Value {
    let words = (0..words).map(|number| format!("{name}{number}").into());
    object([
        ("name", name.into()),
        ("words", rmpv::Value::Array(words.collect())),
    ])
}

fn encoded(value: &rmpv::Value) -> Vec<u8> {
    field(1, &msgpack(value))
}

fn read_request(name: &str, rest: &[u8]) -> Vec<u8> {
    [&validation("thing", &thing(name, 0))[..], rest].concat()
}

/// The answer to the upgrade of a stored thing, or of its identity.
fn upgraded(call: &Call) -> Vec<u8> {
    let text = String::from_utf8_lossy(&call.message().unwrap()).into_owned();
    let name = text.rsplit('"').nth(1).unwrap();
    match call.method.unwrap().name() {
        UPGRADE => field(1, &encoded(&thing(name, 0))),
        _ => field(1, &field(1, &encoded(&object([("name", name.into())])))),
    }
}

/// A run with one provider, whose configuration names the type `thing`.
#[derive(Clone)]
struct Setup {
    address: &'static str,
    options: FastOptions,
    stages: Stages,
    parallelism: usize,
    is_lifted: bool,
    ledger: Arc<Ledger>,
    /// The state's things, each with its alias and its name.
    things: Vec<(&'static str, String)>,
}

impl Setup {
    fn new() -> Self {
        Self {
            address: "host/example/fake",
            options: FastOptions::default(),
            stages: Stages::PlanOnly,
            parallelism: 10,
            is_lifted: false,
            ledger: Ledger::new(None),
            things: Vec::new(),
        }
    }

    fn with(mut self, change: impl FnOnce(&mut FastOptions)) -> Self {
        change(&mut self.options);
        self
    }

    fn limited(self, limits: &str) -> Self {
        let limits = limits
            .split_whitespace()
            .map(|limit| limit.parse().unwrap());
        self.with(|options| options.limits = limits.collect())
    }

    /// Before core has asked for the schema.
    fn bare_provider(&self) -> Provider {
        let configuration = |alias: &str| format!("provider[\"{}\"].{alias}", self.address);
        let resource = |(number, (alias, name)): (usize, &(&str, String))| {
            json!({"mode": "managed", "type": "thing", "name": format!("t{number}"), "provider": configuration(alias),
                "instances": [{"attributes": {"name": name}, "identity": {"name": name}}]})
        };
        let things = || self.things.iter().enumerate();
        let state = json!({"version": 4, "resources": Vec::from_iter(things().map(resource))});
        let state = StateSummary::read(state.to_string().as_bytes(), true).unwrap();
        let telemetry = Telemetry::start(&Default::default(), &Header::default());
        let reads_ahead = !self.options.read_ahead.is_empty();
        let queue = QueueSettings {
            limits: &self.options.limits,
            shared_limits: &self.options.shared_limits,
            held_limits: "",
            parallelism: self.parallelism,
            is_wide: reads_ahead || self.is_lifted,
            is_lifted: self.is_lifted,
            applies_fast: self.is_lifted && self.stages != Stages::PlanOnly,
            reads_ahead,
        };
        let recorder = Recorder::new(telemetry, Instant::now().into_std(), true).into();
        let scope = Scope::of(["thing".into()].into(), state);
        let run = Arc::new(RunContext {
            options: self.options.clone(),
            api: ApiRequests::new(&recorder),
            reuse: Reuse::off(&scope),
            recorder,
            scope,
            resolver: Arc::default(),
            walks: Walks::new(self.stages).into(),
            queue: Queue::start(queue, &self.ledger, &Arc::default()),
            read_ahead_bytes: Default::default(),
            merged_bytes: Arc::default(),
        });
        let upstream = Upstream::Debugged(DebugAddress::Unix("/nowhere".into()));
        let (address, types) = (self.address.into(), Some(Default::default()));
        let mut provider = Provider::new(&run, &address, Protocol::Six, upstream, types);
        if reads_ahead {
            let blocks =
                things().map(|(n, (alias, _))| (format!("thing.t{n}"), configuration(alias)));
            let queue = run.queue.as_ref().unwrap();
            provider.quotas = Some(ProviderQuotas::new(
                queue,
                &address,
                None,
                &Default::default(),
            ));
            provider.read_ahead(&Owners::of_blocks(blocks));
        }
        provider
    }

    fn provider(&self) -> Provider {
        let provider = self.bare_provider();
        let schema = ["thing", "other", "excepted"].map(schema_of).concat();
        provider.catalog.learn(Protocol::Six, &schema.into());
        provider
    }
}

/// Core's end of one connection.
struct Core {
    top: Next,
    state: Arc<ConnectionState>,
    recorder: Arc<Recorder>,
    fake: Arc<Fake>,
}

impl Core {
    fn connect(provider: &Provider, fake: &Arc<Fake>) -> Self {
        let recorder = provider.run.recorder.clone();
        let state = ConnectionState::new(recorder.connections.next(), &provider.run.walks);
        Self {
            top: stack(provider, &state, fake.clone(), fake.clone()),
            state,
            recorder,
            fake: fake.clone(),
        }
    }

    async fn configured(provider: &Provider, fake: &Arc<Fake>) -> Self {
        let core = Self::connect(provider, fake);
        core.ask(CONFIGURE, b"").await;
        core
    }

    /// From now on, the log of process 1 is this connection's.
    fn watch_log(&self, provider: &Provider) {
        let api = &provider.run.api;
        api.watch(1, provider.address.as_str());
        let configure = ProviderCall {
            number: 1,
            method: CONFIGURE.into(),
            type_name: String::new(),
            id: None,
            span: Default::default(),
        };
        drop(api.call_sent(1, Some(self.state.number), configure));
    }

    /// None for a call that failed by its status.
    async fn ask(&self, method: &str, message: &[u8]) -> Option<Bytes> {
        self.top.answer(call(method, message)).await.message()
    }

    async fn refresh(&self, name: &str, rest: &[u8]) -> Option<Bytes> {
        let stored = format!("{{\n \"name\": \"{name}\"\n}}");
        self.ask(UPGRADE, &reads::upgrade_request("thing", 0, &stored))
            .await;
        self.ask(READ, &read_request(name, rest)).await
    }

    /// Takes what the profile has of calls so far.
    fn recorded(&self, method: &str) -> Vec<profile::Call> {
        let lines = self
            .recorder
            .drain()
            .into_iter()
            .flat_map(|event| match event {
                Event::Profile(lines) => lines,
                _ => Vec::new(),
            });
        let lines = Vec::from_iter(lines);
        let records = serde_json::Deserializer::from_slice(&lines).into_iter();
        Vec::from_iter(records.filter_map(|record| match record.unwrap() {
            Record::Call(call) | Record::OwnCall(call) if call.method == method => Some(call),
            _ => None,
        }))
    }
}
