//! A call as a layer sees it, and what a layer is.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::cache::Lookup;
use crate::profile::{OwnCallKind, ReadAheadOutcome, Shortcut, Split};
use crate::wire::grpc::{self, Request, Response};
use crate::wire::{Method, Protocol, Role};

/// One step of a call's way. It answers the call itself, or passes it to the next.
///
/// A call is cancelled by dropping its future, so whatever a layer holds for it must be a guard.
pub trait Layer: Send + Sync {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer>;
}

pub type Next = Arc<dyn Layer>;

pub struct Call {
    /// None for a method that isn't in the table, which is streamed both ways.
    pub method: Option<&'static Method>,
    /// Empty for a call that is about no type.
    pub type_name: String,
    pub request: Request,
    pub arrived: Instant,
    /// None for core's calls.
    pub purpose: Option<OwnCallKind>,
    /// For a call that can wait: cancelled once core is waiting for it.
    pub wanted: Option<CancellationToken>,
    pub notes: Arc<Mutex<Notes>>,
}

/// What the layers tell each other of a call, and the trace records.
#[derive(Default)]
pub struct Notes {
    pub lookup: Lookup,
    pub process: Option<u32>,
    /// For that process to start.
    pub waited: Duration,
    /// The provider's own time.
    pub took: Duration,
    /// Behind a `--limit`.
    pub limited: Duration,
    pub shortcut: Option<Shortcut>,
    pub fate: Option<ReadAheadOutcome>,
    pub split: Option<Split>,
}

impl Call {
    /// Reads the message of a known method. None if the request breaks off.
    pub async fn receive(protocol: Protocol, mut request: Request) -> Option<Self> {
        let arrived = Instant::now();
        let method = Method::find(protocol, request.uri().path());
        if method.is_some() {
            let body = request.body_mut();
            body.gather(grpc::INSPECTION_LIMIT).await.ok()?;
        }
        Some(Self {
            arrived,
            ..Self::new(method, request)
        })
    }

    pub fn new(method: Option<&'static Method>, request: Request) -> Self {
        // The type comes first, so even a message too large to look into shows it.
        let type_name = method.and_then(|method| method.type_name(request.body().beginning()));
        Self {
            method,
            type_name: type_name.unwrap_or_default().into(),
            request,
            arrived: Instant::now(),
            purpose: None,
            wanted: None,
            notes: Arc::default(),
        }
    }

    /// A call that tfrelay makes itself, for [`Instance::own_call`](super::provider::Instance::own_call).
    pub fn own(
        purpose: OwnCallKind,
        protocol: Protocol,
        method: &'static Method,
        message: &[u8],
    ) -> Self {
        Self {
            purpose: Some(purpose),
            ..Self::new(Some(method), grpc::request(&method.path(protocol), message))
        }
    }

    pub fn role(&self) -> Role {
        self.method.map_or(Role::Stream, |method| method.role)
    }

    /// None for a stream, and for a message too large to look into.
    pub fn message(&self) -> Option<Bytes> {
        self.request.body().message()
    }
}

pub enum Answer {
    /// A success that is still to be framed, which copies it: megabytes, for a schema.
    Message(Bytes),
    Response(Response),
}

impl Answer {
    pub fn failure(code: grpc::Code, text: impl ToString) -> Self {
        Self::Response(grpc::failure(code, &text.to_string()))
    }

    /// For a call that was held back when core sent Stop. The provider never saw it.
    pub fn stopped() -> Self {
        Self::failure(grpc::Code::Cancelled, "the provider was stopped")
    }

    /// The one message of a call that succeeded.
    pub fn message(&self) -> Option<Bytes> {
        match self {
            Self::Message(message) => Some(message.clone()),
            Self::Response(response) => grpc::message(response),
        }
    }

    pub fn into_response(self) -> Response {
        match self {
            Self::Message(message) => grpc::answer(&message),
            Self::Response(response) => response,
        }
    }
}
