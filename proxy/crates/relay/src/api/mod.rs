//! The API requests that the run's providers log. Pairs each with its answer and its call, and tells
//! the recorder and the connection's listeners.

mod callers;
mod process;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use tfrelay_profile::Call;
use tfrelay_provider::logs::requests::RequestEvent;
use tfrelay_schedule::Reply;

pub use self::callers::ProviderCall;
use self::process::ProcessRequests;
use super::recorder::Recorder;

/// What a connection's listeners are told.
#[derive(Clone, Copy)]
pub enum ApiEvent<'a> {
    Account(&'a str),
    Sent(Attempt<'a>),
    Answered(Attempt<'a>, Reply),
}

#[derive(Clone, Copy)]
pub struct Attempt<'a> {
    pub service: &'a str,
    /// The provider's method and its type. Both are empty where nothing tells them.
    pub call: (&'a str, &'a str),
    pub is_retry: bool,
    pub writes: bool,
    pub at: SystemTime,
}

pub type ApiListener = Arc<dyn Fn(ApiEvent) + Send + Sync>;

pub struct ApiRequests {
    recorder: Arc<Recorder>,
    processes: Mutex<HashMap<u32, ProcessRequests>>,
    /// By connection. Each of its Configure calls shows a process to be its own.
    listeners: Mutex<HashMap<u32, Vec<ApiListener>>>,
}

/// A call that a process is working on, for as long as this lives.
pub struct AtProvider<'a> {
    api: &'a ApiRequests,
    process: u32,
    number: u32,
    pub answered: bool,
}

impl ApiRequests {
    pub fn new(recorder: &Arc<Recorder>) -> Arc<Self> {
        Arc::new(Self {
            recorder: recorder.clone(),
            processes: Mutex::default(),
            listeners: Mutex::default(),
        })
    }

    pub fn watch(&self, process: u32, provider: &str) {
        let requests = ProcessRequests::new(provider);
        self.processes.lock().insert(process, requests);
    }

    /// Call it before the connection's Configure is sent.
    pub fn listen(&self, connection: u32, listener: ApiListener) {
        let mut listeners = self.listeners.lock();
        listeners.entry(connection).or_default().push(listener);
    }

    /// What the API is doing about core's call, or about the read ahead that it waits for. None if
    /// no process is working on either.
    pub fn explain(&self, call: &Call, id: Option<&str>) -> Option<String> {
        let processes = self.processes.lock();
        processes.values().find_map(|it| it.explain(call, id))
    }

    pub fn note_request(&self, process: u32, event: RequestEvent) {
        if let Some(requests) = self.processes.lock().get_mut(&process) {
            requests.note(event, &self.recorder);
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
        if let Some(requests) = self.processes.lock().get_mut(&process) {
            if let Some(connection) = configures {
                let listeners = self.listeners.lock().get(&connection).cloned();
                requests.listeners = listeners.unwrap_or_default();
            }
            requests.callers.call_sent(call, self.recorder.now_us());
        }
        AtProvider {
            api: self,
            process,
            number,
            answered: false,
        }
    }

    /// Records what can't become more certain. At the run's end, that is everything.
    pub fn sweep(&self, is_last: bool) {
        for requests in self.processes.lock().values_mut() {
            requests.sweep(is_last, &self.recorder);
        }
    }
}

impl Drop for AtProvider<'_> {
    fn drop(&mut self) {
        if let Some(requests) = self.api.processes.lock().get_mut(&self.process) {
            let (callers, now_us) = (&mut requests.callers, self.api.recorder.now_us());
            callers.call_ended(self.number, self.answered, now_us);
        }
    }
}
