//! A run's metrics. No label names a run, a directory or a resource type, so that the number of
//! series doesn't grow with use.

use std::sync::Arc;
use std::time::Duration;

use opentelemetry::KeyValue;
use opentelemetry::metrics::{Counter, Histogram, MeterProvider};
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::metrics::data::ResourceMetrics;
use opentelemetry_sdk::metrics::exporter::PushMetricExporter;
use opentelemetry_sdk::metrics::{PeriodicReader, SdkMeterProvider, Temporality};
use tfrelay_profile::{ApiRequest, CacheOutcome, Call, End, Header, ProcessStart};

use super::attributes::{self, seconds};
use super::delivery::Delivery;
use super::exporter::Destination;
use super::settings::MetricSettings;
use super::{error_type, scope};

/// Seconds, from a cached answer to the creation of a database.
const BUCKETS: [f64; 16] = [
    0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 1800.0,
];

pub struct Metrics {
    provider: SdkMeterProvider,
    delivery: Arc<Delivery>,
    run_labels: [KeyValue; 2],
    call_duration: Histogram<f64>,
    start_duration: Histogram<f64>,
    run_duration: Histogram<f64>,
    core_duration: Histogram<f64>,
    request_duration: Histogram<f64>,
    backoff: Counter<f64>,
    lookups: Counter<u64>,
    saved: Counter<f64>,
}

impl Metrics {
    pub fn start(settings: MetricSettings, header: &Header, delivery: &Arc<Delivery>) -> Self {
        let sender = MetricSender {
            destination: settings.destination,
            temporality: settings.temporality,
            delivery: delivery.clone(),
        };
        let reader = PeriodicReader::builder(sender).with_interval(settings.interval);
        let provider = SdkMeterProvider::builder()
            .with_resource(settings.resource)
            .with_reader(reader.build())
            .build();
        let meter = provider.meter_with_scope(scope());
        let duration = |name: &'static str, description: &'static str| {
            (meter.f64_histogram(name).with_unit("s"))
                .with_description(description)
                .with_boundaries(BUCKETS.to_vec())
                .build()
        };
        Self {
            call_duration: duration("rpc.client.call.duration", "Calls from core to providers"),
            start_duration: duration("tfrelay.provider.start.duration", "Provider starts"),
            run_duration: duration("tfrelay.run.duration", "Wall time of runs"),
            core_duration: duration("tfrelay.core.duration", "Time with no call in flight"),
            request_duration: duration(
                "tfrelay.api.request.duration",
                "Requests from providers to their APIs",
            ),
            backoff: (meter.f64_counter("tfrelay.api.backoff").with_unit("s"))
                .with_description("Time between a failed request and its retry")
                .build(),
            lookups: (meter.u64_counter("tfrelay.cache.lookups"))
                .with_unit("{call}")
                .with_description("Calls that the cache may answer")
                .build(),
            saved: (meter.f64_counter("tfrelay.cache.saved").with_unit("s"))
                .with_description("Provider time that cached answers replaced")
                .build(),
            run_labels: attributes::run_labels(header),
            delivery: delivery.clone(),
            provider,
        }
    }

    pub fn record_call(&self, call: &Call, labels: &[KeyValue], error: Option<&'static str>) {
        record(&self.call_duration, call.duration_us, labels, error);
        if call.cache != CacheOutcome::Live {
            let provider = attributes::provider(&call.provider);
            let labels = [provider, attributes::cache_outcome(call)];
            self.lookups.add(1, &labels);
            if call.cache.is_cached() {
                self.saved.add(seconds(call.saved_us), &labels[..1]);
            }
        }
    }

    pub fn record_request(&self, request: &ApiRequest) {
        let labels = attributes::request_labels(request);
        record(&self.request_duration, request.duration_us, &labels, None);
        self.backoff.add(seconds(request.backoff_us), &labels[..2]);
    }

    pub fn record_start(&self, start: &ProcessStart, error: Option<&'static str>) {
        let labels = attributes::process_labels(start);
        record(&self.start_duration, start.duration_us, &labels, error);
    }

    pub fn record_run(&self, end: &End, core_us: u64, error: Option<&'static str>) {
        record(&self.run_duration, end.at_us, &self.run_labels, error);
        record(&self.core_duration, core_us, &self.run_labels, None);
    }

    pub fn finish(&self) {
        let provider = self.provider.clone();
        // This blocks over the last export, whose failure `MetricSender` reports.
        self.delivery.spawn(move || drop(provider.shutdown()));
    }
}

fn record(histogram: &Histogram<f64>, us: u64, labels: &[KeyValue], error: Option<&'static str>) {
    match error_type(error) {
        Some(error) => histogram.record(seconds(us), &[labels, &[error]].concat()),
        None => histogram.record(seconds(us), labels),
    }
}

/// Called on the reader's thread, which has no runtime. Most runs export once, so it keeps no
/// connection between exports.
struct MetricSender {
    destination: Destination,
    temporality: Temporality,
    delivery: Arc<Delivery>,
}

impl PushMetricExporter for MetricSender {
    async fn export(&self, metrics: &ResourceMetrics) -> OTelSdkResult {
        self.delivery.send(&self.destination.origin(), async {
            let exporter = self.destination.metric_exporter(self.temporality)?;
            Ok(exporter.export(metrics).await?)
        });
        Ok(())
    }

    fn force_flush(&self) -> OTelSdkResult {
        Ok(())
    }

    fn shutdown_with_timeout(&self, _: Duration) -> OTelSdkResult {
        Ok(())
    }

    fn temporality(&self) -> Temporality {
        self.temporality
    }
}
