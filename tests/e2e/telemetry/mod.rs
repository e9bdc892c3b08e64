//! Spans and metrics. Most tests receive them in this process; the slow ones use Jaeger and Prometheus.

mod collector;
mod dashboard;
mod metrics;
mod receiver;
mod servers;
mod traces;

use std::net::TcpListener;

use tfrelay_tests::{Core, Outcome, Project};

const THINGS: &str = r#"
resource "framework_thing" "one" { name = "one" }
resource "sdk_thing" "two" { name = "two" }
"#;

#[track_caller]
fn only_warning(outcome: &Outcome) -> &str {
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
    &outcome.stderr
}

/// How long the run waits is tested on a paused clock, beside the code.
#[test]
fn a_dead_or_hanging_collector_costs_one_warning() {
    let mut project = Project::with(Core::Terraform, THINGS);
    let direct = project.direct("plan");
    let hanging = TcpListener::bind("127.0.0.1:0").unwrap();
    // The near end of a connection refuses others, and keeps any other test from taking its port.
    let dead = std::net::TcpStream::connect(hanging.local_addr().unwrap()).unwrap();
    for address in [dead.local_addr().unwrap(), hanging.local_addr().unwrap()] {
        for protocol in ["grpc", "http/protobuf"] {
            let endpoint = format!("http://canary:canary@{address}/canary?canary");
            project
                .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
                .env("OTEL_EXPORTER_OTLP_HEADERS", "token=canary")
                .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
            let relayed = project.relayed("plan");
            assert_eq!(relayed.success().stdout, direct.stdout);
            let warning = only_warning(&relayed);
            assert!(warning.contains("telemetry was lost"), "{warning}");
            assert!(!warning.contains("canary"), "{warning}");
        }
    }
}

#[test]
fn a_run_that_goes_direct_at_its_package_check_sends_nothing() {
    let mut project = Project::with(Core::Terraform, THINGS);
    let collector = TcpListener::bind("127.0.0.1:0").unwrap();
    collector.set_nonblocking(true).unwrap();
    let endpoint = format!("http://{}", collector.local_addr().unwrap());
    let lock = project.read(".terraform.lock.hcl").replace("h1:", "h1:A");
    project.write(".terraform.lock.hcl", lock);
    project
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .relayed("plan")
        .failure();
    assert!(project.profile().direct_reason().is_some());
    assert!(collector.accept().is_err(), "something connected");
}

#[test]
fn bad_settings_cost_one_warning() {
    let mut project = Project::with(Core::Terraform, THINGS);
    project
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", "canary")
        .env("OTEL_EXPORTER_OTLP_PROTOCOL", "canary");
    let relayed = project.relayed("plan");
    assert_eq!(relayed.success().stdout, project.direct("plan").stdout);
    relayed.says("OTEL_EXPORTER_OTLP_ENDPOINT is not an http:// or https:// URL");
    relayed.says("OTEL_EXPORTER_OTLP_PROTOCOL is not grpc or http/protobuf");
    assert!(!only_warning(&relayed).contains("canary"));
}
