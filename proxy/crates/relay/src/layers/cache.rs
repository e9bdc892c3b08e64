//! Asks the cache, under the configuration that this instance was given.

use std::sync::{Arc, OnceLock};

use futures_util::future::BoxFuture;
use tfrelay_cache::{CacheAnswer, CacheRequest, ConfigurationKey, ProviderCache};
use tfrelay_wire::{Method, Protocol, Role};

use crate::call::{Answer, Call, Layer, Next};
use crate::state::{ConnectionPhase, ConnectionState};

pub struct CacheLayer {
    pub cache: Arc<ProviderCache>,
    pub protocol: Protocol,
    pub state: Arc<ConnectionState>,
    pub has_process: Box<dyn Fn() -> bool + Send + Sync>,
    /// Stays unset if the command allows no cached answer from a configured provider.
    pub configuration: Arc<OnceLock<ConfigurationKey>>,
    pub next: Next,
}

impl CacheLayer {
    async fn configure(&self, method: &'static Method, call: Call) -> Answer {
        // The key is made first, from the files as the provider is about to find them.
        let (cache, request) = (self.cache.clone(), call.message());
        let key = tokio::task::spawn_blocking(move || cache.configuration(method, &request?));
        if let Ok(Some(key)) = key.await {
            self.configuration.get_or_init(|| key);
        }
        self.next.answer(call).await
    }

    fn request(&self, call: &Call) -> Option<CacheRequest> {
        let configuration = match self.state.phase() {
            ConnectionPhase::Unconfigured => None,
            ConnectionPhase::Configured(_) => Some(*self.configuration.get()?),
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
        if let Some(method) = call.method.filter(|method| method.role == Role::Configure) {
            return Box::pin(self.configure(method, call));
        }
        match self.request(&call) {
            Some(request) => Box::pin(self.ask(request, call)),
            None => self.next.answer(call),
        }
    }
}
