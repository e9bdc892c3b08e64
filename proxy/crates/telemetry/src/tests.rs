//! Settings, and collectors that fail. The end-to-end tests cover a real collector.

use std::net::TcpListener;
use std::time::Duration;

use opentelemetry::Key;
use opentelemetry_otlp::Protocol;
use opentelemetry_sdk::metrics::Temporality;

use super::delivery::FLUSH_TIMEOUT;
use super::exporter::Destination;
use super::spans::QUEUE_SPANS;
use super::*;

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";
const PROTOCOL: &str = "OTEL_EXPORTER_OTLP_PROTOCOL";
const HEADERS: &str = "OTEL_EXPORTER_OTLP_HEADERS";
const COLLECTOR: (&str, &str) = (ENDPOINT, "http://collector.test:4318");
const PARENT: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

fn read(variables: &[(&str, &str)]) -> TelemetrySettings {
    TelemetrySettings::read(&variables.iter().copied().collect())
}

fn traces(variables: &[(&str, &str)]) -> Destination {
    read(variables).traces.unwrap().destination
}

fn start(variables: &[(&str, &str)]) -> Telemetry {
    Telemetry::start(&variables.iter().copied().collect(), &Header::default())
}

/// A collector that lets clients connect and never answers.
fn silent_collector() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

fn call(telemetry: &Telemetry) {
    let span = telemetry.begin_call("/tfplugin6.Provider/ReadResource");
    telemetry.end_call(span, &Call::default());
}

#[test]
fn runs_and_spans_can_cross_threads() {
    fn shared<T: Send + Sync>(_: T) {}
    let telemetry = start(&[]);
    shared(telemetry.begin_package_check());
    let end = End::default();
    let _: Box<dyn Send> = Box::new(telemetry.finish(&end, 0, true));
    shared(telemetry);
}

#[tokio::test]
async fn does_nothing_without_an_endpoint() {
    let telemetry = start(&[("TRACEPARENT", PARENT), (PROTOCOL, "pigeon")]);
    assert!(telemetry.spans.is_none() && telemetry.metrics.is_none());
    assert_eq!(telemetry.traceparent(), None);
    assert_eq!(telemetry.finish(&End::default(), 0, true).await, None);
}

#[test]
fn each_signal_can_be_switched_off() {
    for (switch, expected) in [
        (("OTEL_SDK_DISABLED", "TRUE"), (false, false, 0)),
        (("OTEL_SDK_DISABLED", "false"), (true, true, 0)),
        (("OTEL_TRACES_EXPORTER", "none"), (false, true, 0)),
        (("OTEL_METRICS_EXPORTER", "none"), (true, false, 0)),
        (("OTEL_TRACES_EXPORTER", "console, otlp"), (true, true, 0)),
        (("OTEL_TRACES_EXPORTER", "zipkin"), (false, true, 1)),
    ] {
        let read = read(&[COLLECTOR, switch]);
        let (traces, metrics) = (read.traces.is_some(), read.metrics.is_some());
        assert_eq!(
            (traces, metrics, read.problems.len()),
            expected,
            "{switch:?}"
        );
    }
}

#[test]
fn only_the_general_endpoint_gets_the_signal_path() {
    let settings = read(&[
        (ENDPOINT, "https://collector.test/otlp/?tenant=a"),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "http://traces.test\r"),
    ]);
    let traces = settings.traces.unwrap().destination.url;
    let metrics = settings.metrics.unwrap().destination.url;
    assert_eq!(traces.as_str(), "http://traces.test/");
    assert_eq!(
        metrics.as_str(),
        "https://collector.test/otlp/v1/metrics?tenant=a"
    );
}

#[test]
fn insecure_applies_to_a_grpc_endpoint_without_a_scheme() {
    for (endpoint, insecure, expected) in [
        ("collector.test:4317", "true", "http://collector.test:4317"),
        ("collector.test:4317", "", "https://collector.test:4317"),
        ("https://collector.test", "true", "https://collector.test"),
    ] {
        let insecure = ("OTEL_EXPORTER_OTLP_INSECURE", insecure);
        let destination = traces(&[(ENDPOINT, endpoint), (PROTOCOL, "gRPC"), insecure]);
        assert_eq!(destination.origin(), expected);
    }
}

#[test]
fn a_signal_option_replaces_the_general_one() {
    let destination = traces(&[
        COLLECTOR,
        (HEADERS, "general=1"),
        ("OTEL_EXPORTER_OTLP_TRACES_HEADERS", " Key = a%20b=%2541 ,"),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "1"),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "250"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc"),
    ]);
    assert_eq!(destination.headers.len(), 1);
    assert_eq!(destination.headers["key"], "a b=%41");
    assert_eq!(destination.timeout, Duration::from_millis(250));
    assert_eq!(destination.protocol, Protocol::Grpc);
    assert!(destination.gzip);
}

#[test]
fn credentials_in_the_endpoint_become_a_header() {
    let destination = traces(&[(ENDPOINT, "https://user:p%40ss@collector.test")]);
    assert_eq!(destination.url.as_str(), "https://collector.test/v1/traces");
    assert_eq!(destination.headers["authorization"], "Basic dXNlcjpwQHNz");
}

#[test]
fn the_service_name_wins_over_resource_attributes() {
    let attributes = ("OTEL_RESOURCE_ATTRIBUTES", "service.name=a,team=caf%C3%A9");
    let get = |service, name| {
        let settings = read(&[COLLECTOR, attributes, ("OTEL_SERVICE_NAME", service)]);
        let value = settings.traces.unwrap().resource.get(&Key::new(name));
        value.unwrap().to_string()
    };
    assert_eq!(get("", "service.name"), "a");
    assert_eq!(get("b", "service.name"), "b");
    assert_eq!(get("b", "team"), "café");
}

#[test]
fn only_cumulative_metrics_name_their_run() {
    let metrics = |preference| {
        let name = "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE";
        let metrics = read(&[COLLECTOR, (name, preference)]).metrics.unwrap();
        let instance = metrics.resource.get(&Key::new("service.instance.id"));
        (metrics.temporality, instance)
    };
    assert_eq!(metrics(""), (Temporality::Delta, None));
    assert_eq!(metrics("Cumulative").0, Temporality::Cumulative);
    assert_ne!(metrics("cumulative"), metrics("cumulative"));
}

#[tokio::test]
async fn core_gets_the_callers_trace_and_the_samplers_decision() {
    let (_listener, url) = silent_collector();
    let unsampled = PARENT.replace("-01", "-00");
    for (parent, sampler, ratio, flags) in [
        (PARENT, "", "", "01"),
        (&unsampled, "", "", "00"),
        (&unsampled, "always_on", "", "01"),
        (PARENT, "always_off", "", "00"),
        (PARENT, "traceidratio", "0", "00"),
        (PARENT, "parentbased_traceidratio", "0", "01"),
    ] {
        let telemetry = start(&[
            (ENDPOINT, &url),
            ("TRACEPARENT", parent),
            ("OTEL_TRACES_SAMPLER", sampler),
            ("OTEL_TRACES_SAMPLER_ARG", ratio),
        ]);
        let passed = telemetry.traceparent().unwrap();
        assert_eq!(passed[..36], PARENT[..36]);
        assert_ne!(passed[36..52], PARENT[36..52]);
        assert_eq!(&passed[53..], flags, "{parent} {sampler}");
    }
}

#[test]
fn a_bad_setting_is_named_and_never_quoted() {
    for name in [
        ENDPOINT,
        PROTOCOL,
        HEADERS,
        "OTEL_EXPORTER_OTLP_TIMEOUT",
        "OTEL_EXPORTER_OTLP_COMPRESSION",
        "OTEL_EXPORTER_OTLP_INSECURE",
        "OTEL_RESOURCE_ATTRIBUTES",
        "OTEL_METRIC_EXPORT_INTERVAL",
        "OTEL_TRACES_SAMPLER",
        "TRACEPARENT",
    ] {
        let settings = read(&[COLLECTOR, (name, "canary")]);
        let problems = settings.problems.join("\n");
        assert!(problems.starts_with(name), "{name}: {problems}");
        assert!(!problems.contains("canary"), "{problems}");
        assert_eq!(settings.traces.is_some(), name != ENDPOINT);
    }
}

#[tokio::test(start_paused = true)]
async fn a_hanging_collector_costs_one_warning_and_under_a_second() {
    let (_listener, url) = silent_collector();
    for protocol in ["grpc", "http/protobuf"] {
        let telemetry = start(&[(ENDPOINT, &url), (PROTOCOL, protocol)]);
        call(&telemetry);
        let before = tokio::time::Instant::now();
        let warning = telemetry.finish(&End::default(), 0, true).await.unwrap();
        assert_eq!(
            warning,
            "telemetry was lost: the collector did not answer in time"
        );
        assert!((FLUSH_TIMEOUT..Duration::from_secs(1)).contains(&before.elapsed()));
    }
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_bounded_and_says_when_it_overflows() {
    let (_listener, url) = silent_collector();
    for (calls, overflows) in [(20_000, false), (QUEUE_SPANS + 2000, true)] {
        let telemetry = start(&[
            ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &url),
            ("OTEL_EXPORTER_OTLP_TIMEOUT", "0"),
        ]);
        (0..calls).for_each(|_| call(&telemetry));
        let warning = telemetry.finish(&End::default(), 0, true).await.unwrap();
        assert_eq!(warning.contains("spans behind"), overflows, "{warning}");
    }
}

#[test]
fn unusable_certificates_are_errors_that_quote_nothing() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "-----BEGIN CERTIFICATE-----\ncanary!\n").unwrap();
    let path = file.path().to_str().unwrap();
    for protocol in ["grpc", "http/protobuf"] {
        for (option, value, expected) in [
            ("CERTIFICATE", path, "not valid PEM"),
            ("CERTIFICATE", "canary", "CA certificate file can't be read"),
            ("CLIENT_KEY", path, "must be given together"),
        ] {
            let destination = traces(&[
                (ENDPOINT, "https://collector.test"),
                (PROTOCOL, protocol),
                (&format!("OTEL_EXPORTER_OTLP_{option}"), value),
            ]);
            let error = destination.span_exporter().unwrap_err().to_string();
            assert!(
                error.contains(expected) && !error.contains("canary"),
                "{error}"
            );
        }
    }
}
