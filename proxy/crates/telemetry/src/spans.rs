//! A run's spans: a `tracing` subscriber of its own, and the queue from there to the exporter.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{
    Span as _, SpanContext, SpanKind, Status, TraceContextExt, Tracer, TracerProvider,
};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{
    SdkTracer, SdkTracerProvider, SpanData, SpanExporter, SpanProcessor,
};
use parking_lot::Mutex;
use tfrelay_profile::Header;
use tokio::sync::mpsc::{self, error::TrySendError};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::{Dispatch, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::layer::SubscriberExt;

use super::delivery::Delivery;
use super::exporter::{Destination, ExportError};
use super::settings::TraceSettings;
use super::{RequestSpan, attributes, error_type, scope};

/// Holds a burst of 20,000 calls even if the collector takes none of it meanwhile.
pub const QUEUE_SPANS: usize = 24_000;
/// About half a megabyte; collectors accept 4 MiB by default.
const BATCH_SPANS: usize = 1024;
/// How long a batch that isn't full waits for more spans.
const LINGER: Duration = Duration::from_millis(250);

pub struct Spans {
    dispatch: Dispatch,
    /// For spans that are over by the time that they are known.
    tracer: SdkTracer,
    root: Mutex<Option<Span>>,
    /// The root's identity alone, so that a call that never ends can't hold the root open.
    parent: Context,
    finished: CancellationToken,
}

impl Spans {
    pub fn start(
        settings: TraceSettings,
        header: &Header,
        delivery: &Arc<Delivery>,
    ) -> Option<Self> {
        let (queue, waiting) = mpsc::channel(QUEUE_SPANS);
        let finished = CancellationToken::new();
        let sender = SpanSender {
            waiting,
            finished: finished.clone(),
            delivery: delivery.clone(),
        };
        let (destination, resource) = (settings.destination, settings.resource);
        if !delivery.spawn(move || sender.run(&destination, &resource)) {
            return None;
        }

        let delivery = delivery.clone();
        let provider = SdkTracerProvider::builder()
            .with_sampler(settings.sampler)
            .with_span_processor(SpanQueue { queue, delivery })
            .build();
        let tracer = provider.tracer_with_scope(scope());
        let layer = tracing_opentelemetry::layer()
            .with_tracer(tracer.clone())
            .with_context_activation(false)
            .with_location(false)
            .with_target(false)
            .with_threads(false)
            .with_tracked_inactivity(false);
        // Without the filter, this subscriber would switch on the call sites of h2 and tonic.
        let ours = filter_fn(|site| site.target() == module_path!());
        let dispatch = Dispatch::new(tracing_subscriber::registry().with(layer).with(ours));

        let name = format!("{} {}", header.core, header.command);
        let root = begin(&dispatch, name.trim_end(), "internal", settings.parent);
        let labels = attributes::run_labels(header).into_iter();
        describe(&root, labels.chain(attributes::run_details(header)));
        let identity = identity(&root);
        Some(Self {
            dispatch,
            tracer,
            root: Mutex::new(Some(root)),
            parent: Context::new().with_remote_span_context(identity),
            finished,
        })
    }

    pub fn traceparent(&self) -> Option<String> {
        let mut carrier = HashMap::new();
        TraceContextPropagator::new().inject_context(&self.parent, &mut carrier);
        carrier.remove("traceparent")
    }

    pub fn begin(&self, name: &str, kind: &str) -> Option<Span> {
        let sampled = self.parent.span().span_context().is_sampled();
        sampled.then(|| begin(&self.dispatch, name, kind, self.parent.clone()))
    }

    pub fn add_request(&self, it: &RequestSpan, parent: Option<SpanContext>) {
        if !self.parent.span().span_context().is_sampled() {
            return;
        }
        let parent = parent.map_or(self.parent.clone(), |it| {
            Context::new().with_remote_span_context(it)
        });
        let (name, attributes) = attributes::request(it);
        let mut span = (self.tracer.span_builder(name).with_kind(SpanKind::Client))
            .with_start_time(it.start)
            .with_attributes(attributes)
            .start_with_context(&self.tracer, &parent);
        if it.request.problem().is_some() {
            span.set_status(Status::error(""));
        }
        span.end_with_timestamp(it.start + Duration::from_micros(it.request.duration_us));
    }

    pub fn finish(&self, attributes: impl Iterator<Item = KeyValue>, error: Option<&'static str>) {
        if let Some(root) = self.root.lock().take() {
            end(root, attributes, error);
        }
        self.finished.cancel();
    }
}

fn begin(dispatch: &Dispatch, name: &str, kind: &str, parent: Context) -> Span {
    // The parent is OpenTelemetry's, not the registry's: the registry would close its parent
    // through the thread's default subscriber, which is not this run's.
    let span = tracing::dispatcher::with_default(
        dispatch,
        || tracing::info_span!(parent: None, "span", otel.name = name, otel.kind = kind),
    );
    // This fails only for a span that has been entered, and these never are.
    let _ = span.set_parent(parent);
    span
}

pub fn identity(span: &Span) -> SpanContext {
    span.context().span().span_context().clone()
}

/// A span ends when it was last left.
pub fn stop_clock(span: &Span) {
    span.with_subscriber(|(_, dispatch)| {
        tracing::dispatcher::with_default(dispatch, || drop(span.enter()));
    });
}

pub fn end(
    span: Span,
    attributes: impl IntoIterator<Item = KeyValue>,
    error: Option<&'static str>,
) {
    describe(&span, attributes.into_iter().chain(error_type(error)));
    if error.is_some() {
        span.set_status(Status::error(""));
    }
}

fn describe(span: &Span, attributes: impl Iterator<Item = KeyValue>) {
    for attribute in attributes {
        span.set_attribute(attribute.key, attribute.value);
    }
}

/// Takes the place of the SDK's batch processor, which can't drive an asynchronous exporter and
/// doesn't tell of failures or progress.
#[derive(Debug)]
struct SpanQueue {
    queue: mpsc::Sender<SpanData>,
    delivery: Arc<Delivery>,
}

impl SpanProcessor for SpanQueue {
    fn on_start(&self, _: &mut opentelemetry_sdk::trace::Span, _: &Context) {}

    fn on_end(&self, mut span: SpanData) {
        span.attributes.shrink_to_fit();
        if let Err(TrySendError::Full(_)) = self.queue.try_send(span) {
            self.delivery.fail(format_args!(
                "the collector fell more than {QUEUE_SPANS} spans behind"
            ));
        }
    }

    // Flushing is asynchronous, in `Delivery::wait`.
    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }
}

struct SpanSender {
    waiting: mpsc::Receiver<SpanData>,
    finished: CancellationToken,
    delivery: Arc<Delivery>,
}

impl SpanSender {
    fn run(self, destination: &Destination, resource: &Resource) {
        let delivery = self.delivery.clone();
        delivery.send(&destination.origin(), self.send_all(destination, resource));
    }

    async fn send_all(mut self, to: &Destination, resource: &Resource) -> Result<(), ExportError> {
        let mut exporter = to.span_exporter()?;
        exporter.set_resource(resource);
        while let Some(batch) = self.next_batch().await {
            match exporter.export(batch).await {
                Ok(()) => self.delivery.advance(),
                Err(error) if self.finished.is_cancelled() => return Err(error.into()),
                // The collector may be back before a long apply ends.
                Err(error) => self.delivery.fail_to_send(&to.origin(), &error.into()),
            }
        }
        Ok(())
    }

    async fn next_batch(&mut self) -> Option<Vec<SpanData>> {
        let first = tokio::select! {
            span = self.waiting.recv() => span,
            () = self.finished.cancelled() => self.waiting.try_recv().ok(),
        };
        let mut batch = vec![first?];
        if self.waiting.len() < BATCH_SPANS {
            let _ = timeout(LINGER, self.finished.cancelled()).await;
        }
        let more = std::iter::from_fn(|| self.waiting.try_recv().ok());
        batch.extend(more.take(BATCH_SPANS - 1));
        Some(batch)
    }
}
