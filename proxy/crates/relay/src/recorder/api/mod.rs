//! The API requests that the run's providers log: puts them on record, under their calls.

mod callers;
mod process;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

pub use self::callers::ProviderCall;
use self::process::ProcessRequests;
use super::Recorder;
use tfrelay_profile::Call;
use tfrelay_provider::logs::requests::RequestEvent;

/// What pacing learns from.
pub enum ApiEvent<'a> {
    Account(&'a str),
    Sent {
        service: &'a str,
        /// The provider's method and its type. Both are empty where the log doesn't say.
        call: (&'a str, &'a str),
        is_first_of_call: bool,
        is_retry: bool,
    },
    Answered {
        service: &'a str,
        throttled: bool,
        /// The refusal is from something before all the services, as it lacks the code that each gives.
        is_general: bool,
        retry_after: Option<Duration>,
    },
}

pub type ApiListener = Arc<dyn Fn(ApiEvent) + Send + Sync>;

#[derive(Default)]
pub struct ApiRequests {
    processes: Mutex<HashMap<u32, ProcessRequests>>,
    /// By connection, until its Configure shows which process is its own.
    listeners: Mutex<HashMap<u32, ApiListener>>,
}

/// A call that a process is working on, for as long as this lives.
pub struct AtProvider<'a> {
    recorder: &'a Recorder,
    process: u32,
    number: u32,
    pub answered: bool,
}

impl ApiRequests {
    pub fn watch(&self, process: u32, provider: &str) {
        let requests = ProcessRequests::new(provider);
        self.processes.lock().insert(process, requests);
    }

    /// Call it before the connection's Configure is sent.
    pub fn listen(&self, connection: u32, listener: ApiListener) {
        self.listeners.lock().insert(connection, listener);
    }

    /// The account that the connection's provider found itself in, if it logged one.
    pub fn account(&self, connection: u32) -> Option<String> {
        let processes = self.processes.lock();
        let is_own = |it: &&ProcessRequests| it.connection == Some(connection);
        processes.values().find(is_own)?.account.clone()
    }

    /// What the API is doing about core's call, or about the read ahead that it waits for. None if
    /// no process is working on either.
    pub(super) fn explain(&self, call: &Call, id: Option<&str>) -> Option<String> {
        let processes = self.processes.lock();
        processes.values().find_map(|it| it.explain(call, id))
    }
}

impl Recorder {
    pub fn note_request(&self, process: u32, event: RequestEvent) {
        if let Some(requests) = self.api.processes.lock().get_mut(&process) {
            requests.note(event, self);
        }
    }

    /// `configures` is the connection, for its Configure call.
    pub fn call_sent(
        &self,
        process: u32,
        configures: Option<u32>,
        call: ProviderCall,
    ) -> AtProvider<'_> {
        let number = call.number;
        if let Some(requests) = self.api.processes.lock().get_mut(&process) {
            if let Some(connection) = configures {
                requests.connection = Some(connection);
                requests.listener = self.api.listeners.lock().remove(&connection);
            }
            requests.callers.call_sent(call, self.now_us());
        }
        AtProvider {
            recorder: self,
            process,
            number,
            answered: false,
        }
    }

    /// Records what can't become more certain. At the run's end, that is everything.
    pub fn sweep_requests(&self, is_last: bool) {
        for requests in self.api.processes.lock().values_mut() {
            requests.sweep(is_last, self);
        }
    }
}

impl Drop for AtProvider<'_> {
    fn drop(&mut self) {
        if let Some(requests) = self.recorder.api.processes.lock().get_mut(&self.process) {
            let (callers, now_us) = (&mut requests.callers, self.recorder.now_us());
            callers.call_ended(self.number, self.answered, now_us);
        }
    }
}
