//! Gives each call its span and its record in the profile. Both end when they are dropped, so a
//! cancelled call is on record too.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use blake3::Hash;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http_body::Frame;
use parking_lot::Mutex;

use crate::profile::{self, Mode, Phase};
use crate::relay::call::{Answer, Call, Layer, Next, Notes};
use crate::relay::provider::{Instance, Provider};
use crate::relay::recorder::Ticket;
use crate::telemetry::OpenSpan;
use crate::wire::grpc::{self, Code, Response};
use crate::wire::{Method, Observer, Role, largest_set};
use crate::workspace::Named;

pub struct Trace {
    instance: Arc<Instance>,
    /// Equal for equal Configure requests; none before one.
    configuration: Mutex<Option<Hash>>,
    next: Next,
}

impl Trace {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        Arc::new(Self {
            instance: instance.clone(),
            configuration: None.into(),
            next,
        })
    }
}

impl Layer for Trace {
    fn answer(&self, mut call: Call) -> BoxFuture<'_, Answer> {
        let entry = Entry::begin(&self.instance, *self.configuration.lock(), &mut call);
        if call.role() == Role::Configure {
            let own = self.instance.number.to_le_bytes();
            let digest = blake3::hash(call.message().as_deref().unwrap_or(&own));
            *self.configuration.lock() = Some(digest);
        }
        Box::pin(async move {
            let response = self.next.answer(call).await.into_response();
            Answer::Response(entry.follow(response))
        })
    }
}

struct Entry {
    provider: Arc<Provider>,
    method: Option<&'static Method>,
    configuration: Option<Hash>,
    ticket: Ticket,
    span: Option<OpenSpan>,
    record: profile::Call,
    notes: Arc<Mutex<Notes>>,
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

impl Entry {
    fn begin(instance: &Instance, configuration: Option<Hash>, call: &mut Call) -> Self {
        let (provider, method) = (&instance.provider, call.method);
        let request = method.and(call.message());
        let streamed_request = request.is_none().then(Arc::<AtomicU64>::default);
        if let Some(bytes) = &streamed_request {
            call.request.body_mut().observe(Counter(bytes.clone()));
        }
        let path = call.request.uri().path();
        let record = profile::Call {
            provider: provider.address.to_string(),
            method: path.rsplit('/').next().unwrap_or_default().into(),
            phase: method.map_or(Phase::Other, |method| method.phase),
            type_name: call.type_name.clone(),
            mode: method.and_then(|method| method.mode),
            purpose: call.purpose,
            connection: instance.number,
            configured: configuration.is_some(),
            start_us: provider.recorder.us_at(call.arrived),
            request_bytes: request.as_ref().map_or(0, Bytes::len) as u64,
            status: Code::Cancelled as u32,
            ..profile::Call::default()
        };
        Self {
            provider: provider.clone(),
            method,
            configuration,
            ticket: provider.recorder.call_began(&record),
            span: Some(provider.recorder.telemetry.begin_call(path)),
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
            self.record.failed = self
                .method
                .zip(response.body().message())
                .is_some_and(|(method, message)| method.failed(&message));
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
            self.record.duration_us = self.provider.recorder.now_us() - self.record.start_us;
        }
    }

    fn copy_notes(&mut self) {
        let (notes, record) = (self.notes.lock(), &mut self.record);
        (record.cache, record.miss) = (notes.lookup.outcome, notes.lookup.miss.clone());
        record.saved_us = notes.lookup.saved.as_micros() as u64;
        record.waited_us = notes.waited.as_micros() as u64;
        record.limited_us = notes.limited.as_micros() as u64;
        (record.shortcut, record.fate) = (notes.shortcut, notes.fate);
        record.split.clone_from(&notes.split);
        // The remote store may have overtaken the provider.
        record.process = notes.process.filter(|_| !record.cache.is_cached());
    }

    /// What the report needs to know of the request, none of which is a value.
    fn describe_request(&mut self) -> Option<()> {
        let (provider, record) = (&self.provider, &mut self.record);
        let (method, request) = (self.method?, self.request.as_ref()?);
        record.function = method.function_name(request).unwrap_or_default().into();
        let scope = &provider.trimming.scope;
        record.address = scope.address(&record.type_name, || method.prior_id(request));
        if record.address.is_none() && record.configured && record.purpose.is_none() {
            match provider
                .shared
                .directory
                .name(method, &record.type_name, request)
            {
                Some(Named::Instance(address)) => record.address = Some(address),
                Some(Named::Blocks(blocks)) => {
                    record.arguments = Some(provider.recorder.number_origin(blocks))
                }
                None => {}
            }
        }
        if let (Some(Mode::Data), Phase::Refresh, Some(configuration)) =
            (method.mode, method.phase, self.configuration)
        {
            let digest = blake3::keyed_hash(configuration.as_bytes(), request);
            record.request = Some(provider.recorder.number_request(digest));
        }
        if record
            .duration_us
            .saturating_sub(record.waited_us + record.limited_us)
            >= profile::Call::SLOW_US
        {
            let of = provider.catalog.type_of(method.mode?, &record.type_name)?;
            record.largest_set = largest_set(method, &of, request);
        }
        Some(())
    }
}

impl Observer for Entry {
    fn frame(&mut self, frame: &Frame<Bytes>) {
        self.record.response_bytes += frame.data_ref().map_or(0, Bytes::len) as u64;
        if let Some(code) = frame.trailers_ref().and_then(grpc::code_in) {
            self.record.status = code as u32;
            self.stop_clock();
        }
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.stop_clock();
        self.copy_notes();
        let unframed = |bytes: u64| bytes.saturating_sub(grpc::FRAME_PREFIX as u64);
        if let Some(streamed) = &self.streamed_request {
            self.record.request_bytes = unframed(streamed.load(Relaxed));
        }
        self.record.response_bytes = unframed(self.record.response_bytes);
        if self.provider.recorder.is_recording() {
            self.describe_request();
        }
        let recorder = &self.provider.recorder;
        if let Some(span) = self.span.take() {
            recorder.telemetry.end_call(span, &self.record);
        }
        let is_plan = self.method.is_some_and(|method| method.role == Role::Plan);
        recorder.call_ended(&self.ticket, std::mem::take(&mut self.record), is_plan);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::testing::{Fake, SECOND, call, instance, recorded_calls};
    use crate::wire::testing::field;

    #[tokio::test(start_paused = true)]
    async fn records_what_was_called_and_for_how_long() {
        let instance = instance();
        let layer = Trace::layer(&instance, Fake::echoing(SECOND));
        for name in ["ConfigureProvider", "ReadResource"] {
            layer.answer(call(name, &field(1, b"thing"))).await;
        }
        let [configure, read] = &recorded_calls(&instance)[..] else {
            panic!("expected two calls");
        };
        assert_eq!((configure.configured, read.configured), (false, true));
        assert_eq!((&*read.method, &*read.type_name), ("ReadResource", "thing"));
        assert_eq!((read.duration_us, read.status), (1_000_000, 0));
    }

    #[tokio::test(start_paused = true)]
    async fn a_cancelled_call_is_on_record() {
        let instance = instance();
        let layer = Trace::layer(&instance, Fake::echoing(SECOND));
        let _ = tokio::time::timeout(SECOND / 4, layer.answer(call("ReadResource", b""))).await;
        let record = recorded_calls(&instance).remove(0);
        let cancelled = Code::Cancelled as u32;
        assert_eq!((record.duration_us, record.status), (250_000, cancelled));
    }
}
