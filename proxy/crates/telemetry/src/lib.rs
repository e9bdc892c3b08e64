//! A run's OpenTelemetry trace and metrics.
//!
//! A server holds many runs at once, each with its own variables, so nothing here is global:
//! `settings` reads the run's environment, `spans` and `metrics` record, and `delivery` sends
//! through `exporter` on threads of its own.

mod attributes;
mod delivery;
mod exporter;
mod metrics;
mod settings;
mod spans;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::SystemTime;

use opentelemetry::trace::SpanContext;
use opentelemetry::{InstrumentationScope, KeyValue};
use tfrelay_platform::Environment;
use tfrelay_profile::{ApiRequest, Call, End, Header, PackageCheck, ProcessStart};

use self::delivery::Delivery;
use self::metrics::Metrics;
use self::settings::TelemetrySettings;
use self::spans::Spans;

/// One run's exporters and root span. Does nothing, at no cost, when no endpoint is set.
pub struct Telemetry {
    spans: Option<Spans>,
    metrics: Option<Metrics>,
    delivery: Arc<Delivery>,
}

/// A span in progress. It may end on any thread; its attributes come from the profile's record.
#[derive(Default)]
pub struct OpenSpan {
    span: Option<tracing::Span>,
    /// For calls: the service and method.
    method: Option<Arc<str>>,
}

/// A call's span, for its requests to go under even after it has ended.
#[derive(Clone, Default)]
pub struct SpanParent(Option<SpanContext>);

/// An API request's span, which may wait for its parent to be known.
pub struct RequestSpan {
    pub start: SystemTime,
    pub http_method: &'static str,
    pub region: String,
    pub request: ApiRequest,
}

impl OpenSpan {
    pub fn as_parent(&self) -> SpanParent {
        SpanParent(self.span.as_ref().map(spans::identity))
    }

    /// Fixes the span's end, for one whose attributes are known only later.
    pub fn stop_clock(&self) {
        self.span.iter().for_each(spans::stop_clock);
    }
}

impl Telemetry {
    /// Reads the `OTEL_*` variables and `TRACEPARENT` from `environment` alone. Needs a Tokio
    /// runtime, and never waits for the network.
    pub fn start(environment: &Environment, header: &Header) -> Self {
        let settings = TelemetrySettings::read(environment);
        let delivery = Arc::new(Delivery::new(settings.flush_timeout, settings.problems));
        Self {
            spans: (settings.traces).and_then(|traces| Spans::start(traces, header, &delivery)),
            metrics: (settings.metrics).map(|metrics| Metrics::start(metrics, header, &delivery)),
            delivery,
        }
    }

    /// The `TRACEPARENT` that puts core's own spans under the run's.
    pub fn traceparent(&self) -> Option<String> {
        self.spans.as_ref()?.traceparent()
    }

    pub fn begin_package_check(&self) -> OpenSpan {
        self.begin("check package", "internal")
    }

    pub fn end_package_check(&self, span: OpenSpan, check: &PackageCheck) {
        if let Some(span) = span.span {
            spans::end(span, attributes::package_check(check), None);
        }
    }

    pub fn begin_process_start(&self) -> OpenSpan {
        self.begin("start provider", "internal")
    }

    pub fn end_process_start(&self, span: OpenSpan, start: &ProcessStart, failed: bool) {
        let error = failed.then_some("start_failed");
        if let Some(span) = span.span {
            spans::end(span, attributes::process_start(start), error);
        }
        if let Some(metrics) = &self.metrics {
            metrics.record_start(start, error);
        }
    }

    /// `path` is the gRPC path, such as `/tfplugin5.Provider/GetSchema`.
    pub fn begin_call(&self, path: &str) -> OpenSpan {
        if self.spans.is_none() && self.metrics.is_none() {
            return OpenSpan::default();
        }
        let method = path.trim_start_matches('/');
        OpenSpan {
            method: Some(method.into()),
            ..self.begin(method, "client")
        }
    }

    pub fn end_call(&self, span: OpenSpan, call: &Call) {
        let Some(method) = span.method else { return };
        let labels = attributes::call_labels(method, call);
        let error = attributes::call_error(call);
        if let Some(metrics) = &self.metrics {
            metrics.record_call(call, &labels, error);
        }
        if let Some(span) = span.span {
            let details = attributes::call_details(call);
            spans::end(span, labels.into_iter().chain(details), error);
        }
    }

    /// Counts a request. Returns its span if spans are wanted, for [`Self::export_request`].
    pub fn note_request(&self, span: impl FnOnce() -> RequestSpan) -> Option<RequestSpan> {
        let span = (self.spans.is_some() || self.metrics.is_some()).then(span)?;
        if let Some(metrics) = &self.metrics {
            metrics.record_request(&span.request);
        }
        self.spans.as_ref().map(|_| span)
    }

    /// With no parent, it goes under the run.
    pub fn export_request(&self, span: RequestSpan, parent: Option<&SpanParent>) {
        if let Some(spans) = &self.spans {
            spans.add_request(&span, parent.and_then(|it| it.0.clone()));
        }
    }

    /// Ends the root span and sends what is left. `core_us` is the time with no call in flight.
    /// Only a run that `counts` is in the metrics of runs. Returns the one warning that the user
    /// should see, if anything went wrong.
    pub async fn finish(&self, end: &End, core_us: u64, counts: bool) -> Option<String> {
        let error = attributes::run_error(end);
        if let Some(spans) = &self.spans {
            spans.finish(attributes::run_end(end, core_us), error);
        }
        if let Some(metrics) = &self.metrics {
            if counts {
                metrics.record_run(end, core_us, error);
            }
            metrics.finish();
        }
        self.delivery.wait().await
    }

    /// Sends nothing more.
    pub fn abandon(&self) {
        self.delivery.abandon();
    }

    fn begin(&self, name: &str, kind: &str) -> OpenSpan {
        let span = self.spans.as_ref().and_then(|it| it.begin(name, kind));
        OpenSpan { span, method: None }
    }
}

impl Drop for Telemetry {
    /// The SDK flushes when it is dropped, which must not hold up a run that was never finished.
    fn drop(&mut self) {
        self.abandon();
    }
}

fn scope() -> InstrumentationScope {
    InstrumentationScope::builder("tfrelay")
        .with_version(env!("CARGO_PKG_VERSION"))
        .build()
}

fn error_type(error: Option<&'static str>) -> Option<KeyValue> {
    error.map(|error| KeyValue::new("error.type", error))
}
