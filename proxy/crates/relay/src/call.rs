//! A call as a layer sees it, and what a layer is.

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tfrelay_cache::Lookup;
use tfrelay_profile::{OwnCallKind, Phase, ReadAheadOutcome, Shortcut, Split};
use tfrelay_telemetry::SpanParent;
use tfrelay_wire::grpc::{self, Request, Response};
use tfrelay_wire::{Method, Protocol, Role, pieces};
use tokio::sync::{OnceCell, OwnedSemaphorePermit};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::scheduling::Ticket;

/// One step from core to the provider. It answers the call itself, or passes it to the next.
///
/// A call is cancelled by dropping its future, so whatever a layer holds for it must be a guard.
pub trait Layer: Send + Sync {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer>;
}

pub type Next = Arc<dyn Layer>;

pub struct Call {
    /// Given with its span, by the trace.
    pub number: u32,
    pub span: SpanParent,
    /// None for a method that isn't in the table, which is streamed both ways.
    pub method: Option<&'static Method>,
    /// Empty for a call that is about no type.
    pub type_name: String,
    pub request: Request,
    pub arrived: Instant,
    /// None for core's calls.
    pub own: Option<OwnCallKind>,
    /// False for a call that no layer may hold back, since core would damage the state if it were
    /// interrupted meanwhile. See [`UnsentLayer`](super::layers::UnsentLayer).
    pub may_wait: bool,
    /// For a call that can wait: cancelled once core is waiting for it.
    pub wanted: Option<CancellationToken>,
    /// A read ahead's place in its type's queue, which it keeps until the scheduler lets it go.
    pub place: Option<OwnedSemaphorePermit>,
    /// Shared with its pieces, so that they count as one call against a limit.
    pub ticket: Arc<OnceCell<Ticket>>,
    pub notes: Arc<Mutex<CallNotes>>,
}

/// What the layers tell each other of a call, and the trace records.
#[derive(Default)]
pub struct CallNotes {
    pub lookup: Lookup,
    /// Whether it has passed every layer that could hold it back. Core is told that a change without
    /// this was never made.
    pub sent: bool,
    pub process: Option<u32>,
    /// For that process to start.
    pub waited: Duration,
    /// The provider's own time.
    pub took: Duration,
    /// Behind a limit.
    pub limited: Duration,
    /// The part of that behind a quota.
    pub paced: Duration,
    /// Of a reused read.
    pub age: Duration,
    pub shortcut: Option<Shortcut>,
    pub outcome: Option<ReadAheadOutcome>,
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
            own: None,
            may_wait: true,
            wanted: None,
            place: None,
            number: 0,
            span: SpanParent::default(),
            ticket: Arc::default(),
            notes: Arc::default(),
        }
    }

    pub fn role(&self) -> Role {
        self.method.map_or(Role::Stream, |method| method.role)
    }

    pub fn phase(&self) -> Phase {
        self.method.map_or(Phase::Other, |method| method.phase)
    }

    /// None for a stream, and for a message too large to look into.
    pub fn message(&self) -> Option<Bytes> {
        self.request.body().message()
    }

    /// Its method and message, if it has both.
    pub fn contents(&self) -> Option<(&'static Method, Bytes)> {
        self.method.zip(self.message())
    }

    /// Makes another try of it, under the same number and span. None if it has no whole message.
    pub fn repeater(&self) -> Option<impl FnOnce() -> Self + use<>> {
        let (method, message, uri) = (self.method, self.message()?, self.request.uri().clone());
        let (number, span) = (self.number, self.span.clone());
        Some(move || Self {
            number,
            span,
            ..Self::new(method, grpc::request(uri.path(), &message))
        })
    }

    /// As it is on the wire, without the service.
    pub fn method_name(&self) -> &str {
        let path = self.request.uri().path();
        path.rsplit('/').next().unwrap_or_default()
    }

    /// Whether it plans an object that has no prior state.
    pub fn plans_a_creation(&self) -> bool {
        self.contents()
            .is_some_and(|(method, request)| pieces::is_creation(method, &request))
    }
}

/// Makes tfrelay's own calls on a connection. They pass every layer but the top one, so they are
/// traced, cached and limited like core's, and never change the connection's state.
pub struct OwnCalls {
    pub protocol: Protocol,
    pub stopped: CancellationToken,
    pub first_layer: OnceLock<Weak<dyn Layer>>,
}

impl OwnCalls {
    pub fn prepare(&self, kind: OwnCallKind, method: &'static Method, message: &[u8]) -> Call {
        let request = grpc::request(&method.path(self.protocol), message);
        Call {
            own: Some(kind),
            ..Call::new(Some(method), request)
        }
    }

    /// None once the connection is stopped.
    pub async fn send(&self, call: Call) -> Option<Answer> {
        let first = self.first_layer.get()?.upgrade()?;
        let answer = async { first.answer(call).await };
        self.stopped.run_until_cancelled(answer).await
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

    /// For a call that was held back when the connection was stopped. The provider never saw it.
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

    /// By its status or by a diagnostic. One that is still being streamed isn't known to be.
    pub fn is_error(&self, method: Option<&Method>) -> bool {
        match self.message() {
            Some(message) => method.is_some_and(|method| method.failed(&message)),
            None => matches!(self, Self::Response(response) if response.body().is_whole()),
        }
    }

    pub fn into_response(self) -> Response {
        match self {
            Self::Message(message) => grpc::answer(&message),
            Self::Response(response) => response,
        }
    }
}
