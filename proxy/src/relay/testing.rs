//! A fake provider, and the surroundings in which one layer is tested against it.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::call::{Answer, Call, Layer};
use super::event::Event;
use super::options::FastOptions;
use super::provider::{Instance, Provider, Shared};
use super::recorder::Recorder;
use super::scope::Scope;
use super::trimming::Trimming;
use super::upstream::{DebugAddress, Upstream};
use crate::command::Command;
use crate::environment::Environment;
use crate::profile::{self, Header, Record};
use crate::telemetry::Telemetry;
use crate::wire::{Method, Protocol, grpc};
use crate::workspace::{Stages, StateSummary};

pub const SECOND: Duration = Duration::from_secs(1);

type Behaviour = dyn Fn(&Call) -> (Duration, Vec<u8>) + Send + Sync;

pub struct Fake {
    behaviour: Box<Behaviour>,
    /// The methods of the calls that it got.
    calls: Mutex<Vec<&'static str>>,
}

impl Fake {
    /// `behaviour` gives how long a call takes, and its answer.
    pub fn new(
        behaviour: impl Fn(&Call) -> (Duration, Vec<u8>) + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self {
            behaviour: Box::new(behaviour),
            calls: Mutex::default(),
        })
    }

    /// Answers each call with its own request.
    pub fn echoing(delay: Duration) -> Arc<Self> {
        Self::new(move |call| (delay, call.message().unwrap().into()))
    }

    pub fn count(&self, method: &str) -> usize {
        let calls = self.calls.lock();
        calls.iter().filter(|name| **name == method).count()
    }
}

impl Layer for Fake {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        Box::pin(async move {
            self.calls.lock().push(call.method.unwrap().name());
            let (delay, message) = (self.behaviour)(&call);
            tokio::time::sleep(delay).await;
            call.notes.lock().took = delay;
            Answer::Response(grpc::answer(&message))
        })
    }
}

/// By its name in protocol 6.
pub fn method(name: &str) -> &'static Method {
    Method::named(name).unwrap()
}

pub fn call(name: &str, message: &[u8]) -> Call {
    let request = grpc::request(&method(name).path(Protocol::Six), message);
    Call::new(Some(method(name)), request)
}

/// `example/fake` in a run whose configuration names the type `thing`, and whose state is empty.
pub fn provider() -> Provider {
    let telemetry = Telemetry::start(&Environment::default(), &Header::default());
    let scope = Scope::of(["thing".into()].into(), StateSummary::default());
    Provider {
        address: "host/example/fake".into(),
        protocol: Protocol::Six,
        upstream: Upstream::Debugged(DebugAddress::Unix("/nowhere".into())),
        cache: None,
        trimming: Trimming::new(&scope, Some(BTreeSet::new())),
        catalog: Default::default(),
        outlook: None,
        shared: Shared::new(FastOptions::default(), Stages::PlanOnly, Default::default()),
        recorder: Recorder::new(telemetry, Instant::now().into_std(), true).into(),
    }
}

pub fn provider_with_cache(directory: &Path) -> Provider {
    let provider = provider();
    let cache = crate::cache::testing::provider_cache(
        directory,
        &provider.address,
        Command::Plan,
        &Default::default(),
    );
    Provider { cache, ..provider }
}

pub fn instance() -> Arc<Instance> {
    Instance::new(provider().into())
}

pub fn instance_with(options: FastOptions) -> Arc<Instance> {
    let shared = Shared::new(options, Stages::PlanOnly, Default::default());
    Instance::new(
        Provider {
            shared,
            ..provider()
        }
        .into(),
    )
}

/// Takes what the profile has of calls so far.
pub fn recorded_calls(instance: &Instance) -> Vec<profile::Call> {
    let mut calls = Vec::new();
    for event in instance.provider.recorder.drain() {
        let Event::Profile(lines) = event else {
            continue;
        };
        for record in serde_json::Deserializer::from_slice(&lines).into_iter() {
            if let Record::Call(call) | Record::OwnCall(call) = record.unwrap() {
                calls.push(call);
            }
        }
    }
    calls
}
