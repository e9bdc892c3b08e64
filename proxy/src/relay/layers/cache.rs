//! Asks the cache, under the configuration that this instance was given.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use crate::cache::{self, CacheRequest, Configuration, ProviderCache};
use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::provider::Instance;
use crate::wire::{Method, Protocol, Role};

#[derive(Clone, Copy)]
enum State {
    Unconfigured,
    Configured(Configuration),
    /// Configure is in flight, failed or came twice, or the command allows no cached answer after it.
    Live,
}

pub struct Cache {
    cache: Arc<ProviderCache>,
    protocol: Protocol,
    has_process: Box<dyn Fn() -> bool + Send + Sync>,
    state: Mutex<State>,
    next: Next,
}

impl Cache {
    pub fn layer(
        instance: &Instance,
        has_process: impl Fn() -> bool + Send + Sync + 'static,
        next: Next,
    ) -> Next {
        let Some(cache) = instance.provider.cache.clone() else {
            return next;
        };
        Arc::new(Self {
            cache,
            protocol: instance.provider.protocol,
            has_process: Box::new(has_process),
            state: State::Unconfigured.into(),
            next,
        })
    }

    async fn configure(&self, method: &'static Method, call: Call) -> Answer {
        let before = std::mem::replace(&mut *self.state.lock(), State::Live);
        // The key is made first, from the files as the provider is about to find them.
        let (cache, request) = (self.cache.clone(), call.message());
        let key = tokio::task::spawn_blocking(move || cache.configuration(method, &request?)).await;
        let answer = self.next.answer(call).await;
        if let (State::Unconfigured, Ok(Some(key)), Some(message)) = (before, key, answer.message())
            && !method.failed(&message)
        {
            *self.state.lock() = State::Configured(key);
        }
        answer
    }

    fn question(&self, call: &Call) -> Option<CacheRequest> {
        let configuration = match *self.state.lock() {
            State::Unconfigured => None,
            State::Configured(key) => Some(key),
            State::Live => return None,
        };
        Some(CacheRequest {
            protocol: self.protocol,
            method: call.method?,
            request: call.message()?,
            configuration,
            provider_running: (self.has_process)(),
        })
    }

    async fn ask(&self, question: CacheRequest, call: Call) -> Answer {
        let notes = call.notes.clone();
        let live = async {
            let response = self.next.answer(call).await.into_response();
            (response, notes.lock().took)
        };
        let (answer, lookup) = self.cache.answer(question, live).await;
        notes.lock().lookup = lookup;
        match answer {
            cache::Answer::Stored(message) => Answer::Message(message),
            cache::Answer::Live(response) => Answer::Response(response),
        }
    }
}

impl Layer for Cache {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if let Some(method) = call.method.filter(|method| method.role == Role::Configure) {
            return Box::pin(self.configure(method, call));
        }
        match self.question(&call) {
            Some(question) => Box::pin(self.ask(question, call)),
            None => self.next.answer(call),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::testing::{Fake, SECOND, call, method, provider_with_cache};
    use crate::wire::testing::{object, validation};

    /// How many of two equal validations reach the provider after so many Configure calls.
    async fn forwarded(configures: usize, configure_fails: bool) -> usize {
        let directory = tempfile::tempdir().unwrap();
        let instance = Instance::new(provider_with_cache(directory.path()).into());
        let fake = Fake::new(move |call| match call.role() {
            Role::Configure if configure_fails => {
                let error = method("ConfigureProvider").error_answer("no", "");
                (SECOND, error.unwrap())
            }
            _ => (SECOND, Vec::new()),
        });
        let layer = Cache::layer(&instance, || true, fake.clone());
        let request = validation("thing", &object([]));
        layer.answer(call("ValidateResourceConfig", &request)).await;
        for _ in 0..configures {
            layer.answer(call("ConfigureProvider", &request)).await;
        }
        for _ in 0..2 {
            layer.answer(call("ValidateResourceConfig", &request)).await;
        }
        fake.count("ValidateResourceConfig") - 1
    }

    #[tokio::test(start_paused = true)]
    async fn an_answer_holds_for_one_configuration() {
        assert_eq!(forwarded(0, false).await, 0);
        assert_eq!(forwarded(1, false).await, 1);
    }

    #[tokio::test(start_paused = true)]
    async fn all_is_live_after_a_failed_or_a_second_configure() {
        assert_eq!(forwarded(1, true).await, 2);
        assert_eq!(forwarded(2, false).await, 2);
    }
}
