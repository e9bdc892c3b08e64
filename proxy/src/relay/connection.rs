//! One connection from core, which is one provider instance: trace, then cache, then forward.

use std::sync::Arc;
use std::time::{Duration, Instant};

use blake3::Hash;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::net::UnixStream;

use super::trace::Trace;
use super::upstream::Route;
use super::{Recorder, Trimming, Upstream};
use crate::address::ProviderAddress;
use crate::cache::{Answer, Configuration, ProviderCache, Question};
use crate::wire::grpc::{self, Code, Request, Response};
use crate::wire::{Method, Protocol, Role};

/// One provider of one run.
pub struct Provider {
    pub address: ProviderAddress,
    pub protocol: Protocol,
    pub upstream: Upstream,
    pub cache: Option<Arc<ProviderCache>>,
    pub trimming: Trimming,
    pub recorder: Arc<Recorder>,
}

#[derive(Clone, Copy)]
pub(super) enum State {
    Unconfigured,
    Configured {
        /// Equal for equal Configure requests.
        request: Hash,
        /// None until Configure has succeeded, and whenever calls must be live.
        cache_key: Option<Configuration>,
    },
}

struct Connection {
    provider: Arc<Provider>,
    number: u32,
    route: Route,
    state: Mutex<State>,
}

/// Answers core until it closes the connection, and then stops the instance's process.
pub async fn serve(provider: Arc<Provider>, stream: UnixStream) {
    let connection = Arc::new(Connection {
        number: provider.recorder.number_connection(),
        route: Route::new(provider.clone()),
        state: State::Unconfigured.into(),
        provider,
    });
    grpc::serve(stream, |request| connection.clone().answer(request)).await;
    connection.route.close().await;
}

/// go-plugin's own services, which never reach a provider. Core reconnects when a connection has
/// no stream for long, so these two stay open.
pub(super) fn answer_go_plugin(path: &str) -> Option<Response> {
    match path {
        "/plugin.GRPCBroker/StartStream" | "/plugin.GRPCStdio/StreamStdio" => Some(grpc::silence()),
        "/plugin.GRPCController/Shutdown" => Some(grpc::answer(&[])),
        _ => None,
    }
}

impl Connection {
    async fn answer(self: Arc<Self>, mut request: Request) -> Response {
        let path = request.uri().path();
        if let Some(response) = answer_go_plugin(path) {
            return response;
        }
        let method = Method::find(self.provider.protocol, path);
        let mut trace = Trace::begin(
            &self.provider,
            self.number,
            *self.state.lock(),
            path,
            method,
        );
        if method.is_some()
            && request
                .body_mut()
                .gather(grpc::INSPECTION_LIMIT)
                .await
                .is_err()
        {
            return grpc::failure(Code::Cancelled, "the request broke off");
        }
        trace.request(&mut request);

        let response = match method {
            Some(method) if method.role == Role::Configure => {
                self.configure(method, request, &mut trace).await
            }
            Some(method) => {
                self.route.expect(method);
                let answer = self.cached(method, request, &mut trace).await;
                self.provider.trimming.apply(method, answer).await
            }
            None => self.forward(None, request, &mut trace).await.0,
        };
        trace.respond(response)
    }

    async fn configure(
        &self,
        method: &'static Method,
        request: Request,
        trace: &mut Trace,
    ) -> Response {
        let message = request.body().message();
        let digest = message
            .as_deref()
            .map_or_else(|| blake3::hash(&self.number.to_le_bytes()), blake3::hash);
        let configured = |cache_key| State::Configured {
            request: digest,
            cache_key,
        };
        let before = std::mem::replace(&mut *self.state.lock(), configured(None));

        // The key is made first, from the files as the provider is about to find them.
        let key = self
            .cache_key(method, message)
            .await
            .filter(|_| matches!(before, State::Unconfigured));
        let (response, _) = self.forward(Some(method), request, trace).await;
        if grpc::message(&response).is_some_and(|message| !method.failed(&message)) {
            *self.state.lock() = configured(key);
        }
        response
    }

    async fn cache_key(
        &self,
        method: &'static Method,
        request: Option<Bytes>,
    ) -> Option<Configuration> {
        let (cache, request) = (self.provider.cache.clone()?, request?);
        tokio::task::spawn_blocking(move || cache.configuration(method, &request))
            .await
            .ok()?
    }

    async fn cached(&self, method: &'static Method, request: Request, trace: &mut Trace) -> Answer {
        let (Some(cache), Some(question)) = (&self.provider.cache, self.question(method, &request))
        else {
            return Answer::Live(self.forward(Some(method), request, trace).await.0);
        };
        let (answer, lookup) = cache
            .answer(question, self.forward(Some(method), request, trace))
            .await;
        trace.looked_up(lookup);
        answer
    }

    fn question(&self, method: &'static Method, request: &Request) -> Option<Question> {
        let configuration = match *self.state.lock() {
            State::Unconfigured => None,
            State::Configured { cache_key, .. } => Some(cache_key?),
        };
        Some(Question {
            protocol: self.provider.protocol,
            method,
            request: request.body().message()?,
            configuration,
            provider_running: self.route.has_process(),
        })
    }

    /// Sends the call once and never again. Also returns how long the provider took.
    async fn forward(
        &self,
        method: Option<&Method>,
        request: Request,
        trace: &mut Trace,
    ) -> (Response, Duration) {
        let role = method.map_or(Role::Stream, |method| method.role);
        let way = match self.route.open(role).await {
            Ok(Some(way)) => way,
            Ok(None) => return (grpc::answer(&[]), Duration::ZERO),
            Err(reason) => return (grpc::failure(Code::Unavailable, &reason), Duration::ZERO),
        };
        trace.forwarding(way.process(), way.waited);
        let gather = match role {
            Role::Stream => None,
            Role::Schema => Some(grpc::SCHEMA_LIMIT),
            _ => Some(grpc::INSPECTION_LIMIT),
        };
        let sent = Instant::now();
        let response = way.call(request, gather).await;
        (
            response.unwrap_or_else(|| grpc::failure(Code::Unavailable, grpc::GONE)),
            sent.elapsed(),
        )
    }
}
