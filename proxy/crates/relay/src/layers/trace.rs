//! Gives each call its span and its record in the profile. Both end when they are dropped, so a
//! cancelled call is on record too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use parking_lot::Mutex;
use tfrelay_profile::{self as profile, Mode, Phase, ReadAheadOutcome};
use tfrelay_telemetry::OpenSpan;
use tfrelay_wire::grpc::{self, Code, Response};
use tfrelay_wire::{ChangeAction, Method, Observer, is_legacy_plan, largest_set};
use tfrelay_workspace::{AddressResolver, Named};
use tokio_util::task::task_tracker::TaskTrackerToken;

use crate::call::{Answer, Call, CallNotes, Layer, Next};
use crate::catalog::Catalog;
use crate::recorder::{CallDescription, Recorder};
use crate::scope::Scope;
use crate::state::{ConnectionPhase, ConnectionState};

pub struct TraceLayer {
    pub tracer: Arc<Tracer>,
    pub next: Next,
}

/// What it takes to describe a call, which may outlast its connection.
pub struct Tracer {
    pub provider: String,
    pub recorder: Arc<Recorder>,
    pub scope: Arc<Scope>,
    pub resolver: Arc<AddressResolver>,
    pub catalog: Arc<Catalog>,
    pub state: Arc<ConnectionState>,
}

impl Tracer {
    /// Says which function, instance or blocks the call is about.
    fn name(&self, record: &mut profile::Call, method: &'static Method, request: &Bytes) {
        record.function = method.function_name(request).unwrap_or_default().into();
        let id = || method.prior_id(request);
        record.address = self.scope.address(&record.type_name, id);
        if record.address.is_none() && record.configured && record.purpose.is_none() {
            match self.resolver.name(method, &record.type_name, request) {
                Some(Named::Instance(address)) => record.address = Some(address),
                Some(Named::Blocks(blocks)) => {
                    record.arguments = Some(self.recorder.profile.number_origin(blocks))
                }
                None => {}
            }
        }
    }
}

impl Layer for TraceLayer {
    fn answer(&self, mut call: Call) -> BoxFuture<'_, Answer> {
        let traced = TracedCall::begin(&self.tracer, &mut call);
        Box::pin(async move {
            let response = self.next.answer(call).await.into_response();
            Answer::Response(traced.follow(response))
        })
    }
}

struct TracedCall {
    tracer: Arc<Tracer>,
    method: Option<&'static Method>,
    /// The run's end waits for this call's record.
    _open: TaskTrackerToken,
    span: Option<OpenSpan>,
    record: profile::Call,
    notes: Arc<Mutex<CallNotes>>,
    request: Option<Bytes>,
    streamed_request: Option<Arc<AtomicU64>>,
    /// False while the answer is still coming.
    timed: bool,
}

struct ByteCounter(Arc<AtomicU64>);

impl Observer for ByteCounter {
    fn frame(&mut self, frame: &Frame<Bytes>) {
        self.0
            .fetch_add(frame.data_ref().map_or(0, Bytes::len) as u64, Relaxed);
    }
}

impl TracedCall {
    fn begin(tracer: &Arc<Tracer>, call: &mut Call) -> Self {
        let method = call.method;
        let configured = matches!(
            tracer.state.phase(),
            ConnectionPhase::Configured(_) | ConnectionPhase::Misconfigured(_)
        );
        let request = method.and(call.message());
        let streamed_request = request.is_none().then(Arc::<AtomicU64>::default);
        if let Some(bytes) = &streamed_request {
            call.request.body_mut().observe(ByteCounter(bytes.clone()));
        }
        let recorder = &tracer.recorder;
        let span = recorder.telemetry.begin_call(call.request.uri().path());
        (call.number, call.span) = (recorder.calls.next(), span.as_parent());
        let record = profile::Call {
            number: call.number,
            provider: tracer.provider.clone(),
            method: call.method_name().into(),
            phase: call.phase(),
            type_name: call.type_name.clone(),
            mode: method.and_then(|method| method.mode),
            purpose: call.own,
            connection: tracer.state.number,
            configured,
            start_us: recorder.us_at(call.arrived),
            request_bytes: request.as_ref().map_or(0, Bytes::len) as u64,
            status: Code::Cancelled as u32,
            ..profile::Call::default()
        };
        // Core doesn't wait for tfrelay's own calls as such.
        if call.own.is_none() {
            let (tracer, begun, contents) = (tracer.clone(), record.clone(), call.contents());
            let describe = move || {
                let mut record = begun.clone();
                let id = contents.as_ref().and_then(|(method, request)| {
                    tracer.name(&mut record, method, request);
                    method.prior_id(request)
                });
                let action = contents
                    .as_ref()
                    .and_then(|(method, request)| ChangeAction::of(method, request));
                CallDescription { record, id, action }
            };
            recorder.in_flight.begin(&record, Box::new(describe));
        }
        Self {
            tracer: tracer.clone(),
            method,
            _open: recorder.tasks.token(),
            span: Some(span),
            record,
            notes: call.notes.clone(),
            request,
            streamed_request,
            timed: false,
        }
    }

    /// The rest of the recording happens once the answer is on its way.
    fn follow(mut self, mut response: Response) -> Response {
        if response.body().is_whole() {
            self.stop_clock();
            self.record.status = grpc::code(&response).unwrap_or(Code::Unknown) as u32;
            if let Some(message) = response.body().message() {
                self.record.failed = self.method.is_some_and(|method| method.failed(&message));
                self.record.legacy_sdk =
                    self.record.method == "PlanResourceChange" && is_legacy_plan(&message);
            }
            if self.record.purpose.is_some() {
                // Nothing will read this body frame by frame, and it may be kept for long.
                let length = response.body().beginning().len() + grpc::FRAME_PREFIX;
                self.record.response_bytes = length as u64;
                self.span.iter().for_each(OpenSpan::stop_clock);
            }
        }
        response.body_mut().observe(self);
        response
    }

    fn stop_clock(&mut self) {
        if !std::mem::replace(&mut self.timed, true) {
            self.record.duration_us = self.tracer.recorder.now_us() - self.record.start_us;
        }
    }

    fn copy_notes(&mut self) {
        let (notes, record) = (self.notes.lock(), &mut self.record);
        (record.cache, record.miss) = (notes.lookup.outcome, notes.lookup.miss.clone());
        record.saved_us = notes.lookup.saved.as_micros() as u64;
        record.waited_us = notes.waited.as_micros() as u64;
        record.limited_us = notes.limited.as_micros() as u64;
        record.paced_us = notes.paced.as_micros() as u64;
        record.age_us = notes.age.as_micros() as u64;
        // A call that was still held back has no answer to drop.
        let is_made = |fate: &_| notes.sent || *fate != ReadAheadOutcome::Stopped;
        (record.shortcut, record.fate) = (notes.shortcut, notes.outcome.filter(is_made));
        record.split.clone_from(&notes.split);
        // The remote store may have overtaken the provider.
        record.process = notes.process.filter(|_| !record.cache.is_cached());
    }

    fn note_change(&self) -> Option<()> {
        let (record, changes) = (&self.record, &self.tracer.recorder.changes);
        let action = ChangeAction::of(self.method?, self.request.as_ref()?)?;
        (record.status == Code::Ok as u32 && !record.failed)
            .then(|| changes.note(action, &record.type_name, self.notes.lock().took))
    }

    /// What the report needs to know of the request, none of which is a value.
    fn describe_request(&mut self) -> Option<()> {
        let (tracer, record) = (&self.tracer, &mut self.record);
        let (method, request) = (self.method?, self.request.as_ref()?);
        tracer.name(record, method, request);
        if (method.mode, method.phase) == (Some(Mode::Data), Phase::Refresh)
            && let Some(configuration) = tracer.state.configuration()
            && let Some(configure) = &configuration.request
        {
            let digest = blake3::keyed_hash(blake3::hash(configure).as_bytes(), request);
            record.request = Some(tracer.recorder.profile.number_request(digest));
        }
        let held_us = record.waited_us + record.limited_us;
        if record.duration_us.saturating_sub(held_us) >= profile::Call::SLOW_US {
            let of = tracer.catalog.type_of(method.mode?, &record.type_name)?;
            record.largest_set = largest_set(method, &of, request);
        }
        Some(())
    }
}

impl Observer for TracedCall {
    fn frame(&mut self, frame: &Frame<Bytes>) {
        self.record.response_bytes += frame.data_ref().map_or(0, Bytes::len) as u64;
        if let Some(code) = frame.trailers_ref().and_then(grpc::code_in) {
            self.record.status = code as u32;
            self.stop_clock();
        }
    }
}

impl Drop for TracedCall {
    fn drop(&mut self) {
        self.stop_clock();
        self.copy_notes();
        self.note_change();
        let unframed = |bytes: u64| bytes.saturating_sub(grpc::FRAME_PREFIX as u64);
        if let Some(streamed) = &self.streamed_request {
            self.record.request_bytes = unframed(streamed.load(Relaxed));
        }
        self.record.response_bytes = unframed(self.record.response_bytes);
        if self.tracer.recorder.profile.is_wanted {
            self.describe_request();
        }
        let recorder = &self.tracer.recorder;
        if let Some(span) = self.span.take() {
            recorder.telemetry.end_call(span, &self.record);
        }
        recorder.call_ended(std::mem::take(&mut self.record));
    }
}
