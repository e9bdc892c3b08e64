//! Asks the cache, under the configuration that this instance was given.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tfrelay_cache::{CacheAnswer, CacheRequest, ProviderCache};
use tfrelay_wire::Protocol;

use crate::call::{Answer, Call, Layer, Next};
use crate::state::{ConnectionPhase, ConnectionState};

pub struct CacheLayer {
    pub cache: Arc<ProviderCache>,
    pub protocol: Protocol,
    pub state: Arc<ConnectionState>,
    pub has_process: Box<dyn Fn() -> bool + Send + Sync>,
    pub next: Next,
}

impl CacheLayer {
    fn request(&self, call: &Call) -> Option<CacheRequest> {
        let configuration = match self.state.phase() {
            ConnectionPhase::Unconfigured => None,
            ConnectionPhase::Configured(_) => Some(self.state.configuration()?.key?),
            ConnectionPhase::Configuring(_) | ConnectionPhase::Misconfigured(_) => return None,
        };
        Some(CacheRequest {
            protocol: self.protocol,
            method: call.method?,
            request: call.message()?,
            configuration,
            provider_running: (self.has_process)(),
        })
    }

    async fn ask(&self, request: CacheRequest, call: Call) -> Answer {
        let notes = call.notes.clone();
        let live = async {
            let response = self.next.answer(call).await.into_response();
            (response, notes.lock().took)
        };
        let (answer, lookup) = self.cache.answer(request, live).await;
        notes.lock().lookup = lookup;
        match answer {
            CacheAnswer::Stored(message) => Answer::Message(message),
            CacheAnswer::Live(response) => Answer::Response(response),
        }
    }
}

impl Layer for CacheLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.request(&call) {
            Some(request) => Box::pin(self.ask(request, call)),
            None => self.next.answer(call),
        }
    }
}
