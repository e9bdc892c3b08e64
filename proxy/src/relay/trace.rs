//! One call's span and profile record. It ends when dropped, so a cancelled call is on record too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use http_body::Frame;

use super::Provider;
use super::connection::State;
use crate::cache::Lookup;
use crate::profile::{Call, Mode, Phase};
use crate::telemetry::OpenSpan;
use crate::wire::grpc::{self, Code, Request, Response};
use crate::wire::{Method, Observer, Role, largest_set};

pub struct Trace {
    provider: Arc<Provider>,
    method: Option<&'static Method>,
    state: State,
    ticket: u64,
    span: Option<OpenSpan>,
    call: Call,
    request: Option<Bytes>,
    streamed_request: Option<Arc<AtomicU64>>,
    /// False while the answer is still coming.
    timed: bool,
}

struct Counter(Arc<AtomicU64>);

impl Observer for Counter {
    fn frame(&mut self, frame: &Frame<Bytes>) {
        self.0
            .fetch_add(frame.data_ref().map_or(0, Bytes::len) as u64, Relaxed);
    }
}

impl Trace {
    pub(super) fn begin(
        provider: &Arc<Provider>,
        connection: u32,
        state: State,
        path: &str,
        method: Option<&'static Method>,
    ) -> Self {
        let recorder = &provider.recorder;
        let call = Call {
            provider: provider.address.to_string(),
            method: path.rsplit('/').next().unwrap_or_default().into(),
            phase: method.map_or(Phase::Other, |method| method.phase),
            connection,
            configured: matches!(state, State::Configured { .. }),
            start_us: recorder.now_us(),
            status: Code::Cancelled as u32,
            ..Call::default()
        };
        Self {
            provider: provider.clone(),
            method,
            state,
            ticket: 0,
            span: Some(recorder.telemetry.begin_call(path)),
            call,
            request: None,
            streamed_request: None,
            timed: false,
        }
    }

    pub fn request(&mut self, request: &mut Request) {
        self.request = request.body().message();
        match (self.method, &self.request) {
            (Some(method), Some(message)) => {
                self.call.request_bytes = message.len() as u64;
                self.call.type_name = method.type_name(message).unwrap_or_default().into();
                self.call.mode = method.mode;
            }
            _ => request.body_mut().observe(Counter(
                self.streamed_request.insert(Arc::default()).clone(),
            )),
        }
        self.ticket = self.provider.recorder.call_began(&self.call);
    }

    pub fn forwarding(&mut self, process: Option<u32>, waited: Duration) {
        (self.call.process, self.call.waited_us) = (process, waited.as_micros() as u64);
    }

    pub fn looked_up(&mut self, lookup: Lookup) {
        (self.call.cache, self.call.miss) = (lookup.outcome, lookup.miss);
        self.call.saved_us = lookup.saved.as_micros() as u64;
        // The remote store may have overtaken the provider.
        self.call.process.take_if(|_| lookup.outcome.is_cached());
    }

    /// The rest of the recording happens once the answer is on its way.
    pub fn respond(mut self, mut response: Response) -> Response {
        if response.body().is_whole() {
            self.stop_clock();
            self.call.status = grpc::code(&response).unwrap_or(Code::Unknown) as u32;
            self.call.failed = self
                .method
                .zip(response.body().message())
                .is_some_and(|(method, message)| method.failed(&message));
        }
        response.body_mut().observe(self);
        response
    }

    fn stop_clock(&mut self) {
        if !std::mem::replace(&mut self.timed, true) {
            self.call.duration_us = self.provider.recorder.now_us() - self.call.start_us;
        }
    }

    /// What the report needs to know of the request, none of which is a value.
    fn describe_request(&mut self) -> Option<()> {
        let (provider, call) = (&self.provider, &mut self.call);
        let (method, request) = (self.method?, self.request.as_ref()?);
        call.address = provider
            .trimming
            .scope
            .address(&call.type_name, || method.prior_id(request));
        if let (
            Some(Mode::Data),
            Phase::Refresh,
            State::Configured {
                request: configuration,
                ..
            },
        ) = (method.mode, method.phase, self.state)
        {
            call.request = Some(
                provider
                    .recorder
                    .number_request(blake3::keyed_hash(configuration.as_bytes(), request)),
            );
        }
        if call.duration_us.saturating_sub(call.waited_us) >= Call::SLOW_US {
            let schema = provider.trimming.schema_of(method.mode?, &call.type_name)?;
            call.largest_set = largest_set(provider.protocol, method, &schema, request);
        }
        Some(())
    }
}

impl Observer for Trace {
    fn frame(&mut self, frame: &Frame<Bytes>) {
        self.call.response_bytes += frame.data_ref().map_or(0, Bytes::len) as u64;
        if let Some(code) = frame.trailers_ref().and_then(grpc::code_in) {
            self.call.status = code as u32;
            self.stop_clock();
        }
    }
}

impl Drop for Trace {
    fn drop(&mut self) {
        self.stop_clock();
        if let Some(streamed) = &self.streamed_request {
            self.call.request_bytes = streamed
                .load(Relaxed)
                .saturating_sub(grpc::FRAME_PREFIX as u64);
        }
        self.call.response_bytes = self
            .call
            .response_bytes
            .saturating_sub(grpc::FRAME_PREFIX as u64);
        if self.provider.recorder.is_recording() {
            self.describe_request();
        }
        let recorder = &self.provider.recorder;
        if let Some(span) = self.span.take() {
            recorder.telemetry.end_call(span, &self.call);
        }
        let is_plan = self.method.is_some_and(|method| method.role == Role::Plan);
        recorder.call_ended(self.ticket, std::mem::take(&mut self.call), is_plan);
    }
}
