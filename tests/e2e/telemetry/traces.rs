//! The spans that a collector gets.

use std::collections::{BTreeMap, BTreeSet};

use tfrelay_tests::{Core, Project, Running, set_configuration, tfrelay_binary};

use super::collector::{CALLER, Collector, Span, write_certificates};
use super::receiver::Receiver;
use super::servers::Jaeger;
use super::{THINGS, only_warning};

const PROTOCOLS: [&str; 2] = ["grpc", "http/protobuf"];

fn named<'a>(spans: &'a [Span], name: &str) -> Vec<&'a Span> {
    spans.iter().filter(|span| span.name == name).collect()
}

/// The spans must tell of the same calls, checks and starts as the profile.
#[track_caller]
fn assert_matches_profile(spans: &[Span], project: &Project) {
    let profile = project.profile();
    let mut recorded = Vec::new();
    for call in profile.records("call") {
        let fields = ["provider", "method", "type_name", "cache"];
        let [provider, method, type_name, cache] =
            fields.map(|key| call[key].as_str().unwrap_or(""));
        let (sent, received) = (&call["request_bytes"], &call["response_bytes"]);
        recorded.push(format!(
            "{method} {provider} {type_name} {cache} {sent} {received}"
        ));
    }
    let mut traced = Vec::new();
    for span in spans {
        let Some(method) = span.attributes.get("rpc.method") else {
            continue;
        };
        assert_eq!(&span.name, method);
        let keys = [
            "provider",
            "type_name",
            "cache.outcome",
            "request.size",
            "response.size",
        ];
        let get = |key| span.attributes.get(&format!("tfrelay.{key}")).cloned();
        let details = keys.map(|key| get(key).unwrap_or_default()).join(" ");
        traced.push(format!("{} {details}", method.split_once('/').unwrap().1));
    }
    recorded.sort();
    traced.sort();
    assert!(profile.was_relayed());
    assert_eq!(traced.len(), recorded.len());
    assert_eq!(traced, recorded);
    for (name, kind) in [
        ("check package", "package_check"),
        ("start provider", "process_start"),
    ] {
        assert_eq!(
            named(spans, name).len(),
            profile.records(kind).len(),
            "{name}"
        );
    }
}

#[test]
fn every_call_is_a_span_under_the_run() {
    assert_every_call_arrives(&Receiver::start());
}

#[test]
#[ignore = "slow: builds Jaeger"]
fn jaeger_gets_every_call() {
    assert_every_call_arrives(&Jaeger::start("{}", None));
}

fn assert_every_call_arrives(collector: &impl Collector) {
    let mut project = Project::with(Core::Terraform, THINGS);
    for (protocol, compression) in PROTOCOLS
        .into_iter()
        .flat_map(|p| [(p, "none"), (p, "gzip")])
    {
        let trace = collector.receive(&mut project, "http", protocol);
        project.env("OTEL_EXPORTER_OTLP_COMPRESSION", compression);
        assert_eq!(project.relayed("plan").success().stderr, "");
        let spans = collector.run(&trace);
        assert_matches_profile(&spans, &project);

        let root = named(&spans, "terraform plan")[0];
        assert_eq!((&*root.parent, &*root.service), (CALLER, "tfrelay"));
        assert_eq!(root.attributes["process.exit.code"], "0");
        assert!(
            spans
                .iter()
                .all(|span| span.id == root.id || span.parent == root.id)
        );
        for service in ["tfplugin5.Provider", "tfplugin6.Provider"] {
            let plan = named(&spans, &format!("{service}/PlanResourceChange"))[0];
            assert_eq!(plan.attributes["rpc.system.name"], "grpc");
            assert_eq!(plan.attributes["rpc.response.status_code"], "OK");
            assert!(!plan.failed);
        }
    }
}

#[test]
fn certificates_and_headers_come_from_the_standard_variables() {
    let project = Project::with(Core::Terraform, THINGS);
    write_certificates(project.root());
    let collector = Receiver::with_tls(project.root());
    assert_secured(project, &collector, |_| collector.last_header("x-tenant"));
}

#[test]
#[ignore = "slow: builds Jaeger"]
fn jaeger_accepts_the_certificates_and_headers() {
    let project = Project::with(Core::Terraform, THINGS);
    write_certificates(project.root());
    let [authority, certificate, key] = ["authority.pem", "peer.pem", "peer.key"]
        .map(|name| project.root().join(name).display().to_string());
    let receiver = format!(
        "{{include_metadata: true, \
          tls: {{cert_file: {certificate}, key_file: {key}, client_ca_file: {authority}}}}}"
    );
    // The collector copies the header that it got onto each span.
    let overlay = format!(
        "receivers::otlp::protocols: {{grpc: {receiver}, http: {receiver}}}\n\
         processors::attributes::actions: \
           [{{key: tenant, from_context: metadata.x-tenant, action: insert}}]\n\
         service::pipelines::traces::processors: [attributes, batch]"
    );
    assert_secured(project, &Jaeger::start(&overlay, None), |span| {
        span.attributes["tenant"].clone()
    });
}

/// `tenant` gives the `x-tenant` header with which a span came.
fn assert_secured(
    mut project: Project,
    collector: &impl Collector,
    tenant: impl Fn(&Span) -> String,
) {
    let [authority, certificate, key] =
        ["authority.pem", "peer.pem", "peer.key"].map(|name| project.root().join(name));
    for protocol in PROTOCOLS {
        let trace = collector.receive(&mut project, "https", protocol);
        project
            .env(
                "OTEL_EXPORTER_OTLP_HEADERS",
                "x-other=1,x-tenant=a%20b%2541",
            )
            .env("OTEL_EXPORTER_OTLP_CERTIFICATE", &authority)
            .env("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE", &certificate)
            .env("OTEL_EXPORTER_OTLP_CLIENT_KEY", &key);
        assert_eq!(project.relayed("validate").success().stderr, "");
        let spans = collector.run(&trace);
        assert_matches_profile(&spans, &project);
        assert_eq!(tenant(&spans[0]), "a b%41");

        project.unset("OTEL_EXPORTER_OTLP_CERTIFICATE");
        let untrusted = project.relayed("validate");
        assert!(only_warning(untrusted.success()).contains("sending to https://127.0.0.1"));
    }
}

#[test]
#[ignore = "ci: 20,000 calls"]
fn no_span_is_dropped_in_a_burst() {
    let collector = Receiver::start();
    let configuration = r#"
terraform {
  required_providers {
    framework = { source = "hashicorp/framework" }
  }
}
locals {
  burst = [for i in range(20) : [for j in range(1000) : provider::framework::upper("${i} ${j}")]]
}
"#;
    let mut project = Project::with(Core::Terraform, configuration);
    let trace = collector.receive(&mut project, "http", "grpc");
    assert_eq!(project.relayed("validate").success().stderr, "");
    assert!(project.profile().calls("CallFunction").len() >= 20_000);
    assert_matches_profile(&collector.run(&trace), &project);
}

#[test]
fn the_spans_of_opentofu_join_the_trace() {
    let collector = Receiver::start();
    let mut project = Project::with(Core::Tofu, THINGS);
    let trace = collector.receive(&mut project, "http", "grpc");
    project.env("OTEL_TRACES_EXPORTER", "otlp");
    project.relayed("plan").success();
    let spans = collector.run(&trace);
    let root = spans.iter().find(|span| span.parent == CALLER).unwrap();
    assert_eq!((&*root.service, &*root.name), ("tfrelay", "tofu plan"));
    let of_core = |span: &&Span| span.service == "OpenTofu CLI";
    assert!(
        spans
            .iter()
            .filter(of_core)
            .any(|span| span.parent == root.id),
        "{spans:#?}"
    );
    assert_matches_profile(&spans, &project);
}

#[test]
fn a_failure_is_marked_and_no_secret_reaches_a_span() {
    let collector = Receiver::start();
    let configuration = r#"
variable "secret" {}
variable "reject" { default = null }
provider "framework" { token = "canary-configuration" }
ephemeral "framework_secret" "opened" { input = "canary-ephemeral" }
data "framework_echo" "read" { env = "SECRET" }
resource "framework_thing" "kept" {
  name      = "kept"
  value     = var.secret
  secret_wo = ephemeral.framework_secret.opened.value
}
resource "framework_checked" "noisy" {
  warn   = "canary-warning"
  reject = var.reject
}
"#;
    let mut project = Project::with(Core::Terraform, configuration);
    let trace = collector.receive(&mut project, "http", "http/protobuf");
    project
        .env("SECRET", "canary-environment")
        .env("OTEL_EXPORTER_OTLP_HEADERS", "authorization=canary-header");
    project
        .relayed("apply -auto-approve -var secret=canary-state")
        .success();
    let rejected = project.relayed("plan -var secret=canary-new -var reject=canary-error");
    rejected.failure().says("canary-error");

    let spans = collector.spans(&trace, |spans| !named(spans, "terraform plan").is_empty());
    assert!(!collector.text().contains("canary"));
    assert!(!named(&spans, "tfplugin6.Provider/ApplyResourceChange").is_empty());
    let errors: BTreeMap<_, _> = (spans.iter().filter(|span| span.failed))
        .map(|span| (&*span.name, &*span.attributes["error.type"]))
        .collect();
    let expected = [
        ("terraform plan", "exit_code"),
        ("tfplugin6.Provider/ValidateResourceConfig", "diagnostic"),
    ];
    assert_eq!(errors, expected.into());
}

#[test]
#[ignore = "long: many runs of core"]
fn spans_tell_of_shortcuts_and_limits_and_hold_no_value_that_was_read() {
    let collector = Receiver::start();
    let configuration = r#"
resource "sdk_thing" "first" { name = "first" }
resource "sdk_thing" "second" {
  name       = "second"
  depends_on = [sdk_thing.first]
}
data "sdk_echo" "same" { count = 2 }
"#;
    // No piece has the least number of rules.
    let large = set_configuration("framework", 200)
        + r#"
resource "framework_rules" "whole" {
  least = 100
  dynamic "rule" {
    for_each = range(150)
    content { key = "Key${rule.value}" }
  }
}
"#;
    let mut project = Project::with(Core::Terraform, configuration);
    project.direct("apply -auto-approve").success();
    project
        .write("large.tf", large)
        .write(project.thing("second"), "canary");
    project.init();
    let trace = collector.receive(&mut project, "http", "http/protobuf");
    let options = "--fast --merge-reads sdk_echo --limit framework=1";
    project
        .overlap("ReadResource", 2)
        .relayed_with(options, "plan")
        .success()
        .says("canary");

    let spans = collector.spans(&trace, |spans| !named(spans, "terraform plan").is_empty());
    assert!(!collector.text().contains("canary"));
    let values = |name: &str| {
        BTreeSet::from_iter(
            spans
                .iter()
                .filter_map(|span| span.attributes.get(name))
                .map(String::as_str),
        )
    };
    assert_eq!(values("tfrelay.own_call"), ["piece", "read_ahead"].into());
    assert_eq!(
        values("tfrelay.shortcut"),
        ["merged", "pieces", "read_ahead"].into()
    );
    assert!(values("tfrelay.read_ahead.fate").contains("used"));
    assert!(!values("tfrelay.split.pieces").is_empty());
    assert!(values("tfrelay.split.fallback").contains("diagnostic"));
    assert!(!values("tfrelay.limit.wait").is_empty());
}

#[test]
fn a_server_traces_each_run_by_its_own_variables() {
    let collector = Receiver::start();
    let mut host = Project::new(Core::Terraform);
    host.env("OTEL_SERVICE_NAME", "server")
        .env("OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT", "1");
    let socket = host.root().join("relay.sock").display().to_string();
    let mut serve = host.command(tfrelay_binary(), &["serve", "--socket", &socket]);
    let mut server = Running::spawn(&mut serve);
    server.until("it serves", |_| {
        host.tfrelay(&["probe", "--server", &socket]).code == 0
    });

    std::thread::scope(|scope| {
        for (protocol, service) in PROTOCOLS.into_iter().zip(["first", "second"]) {
            let (collector, socket) = (&collector, &socket);
            scope.spawn(move || {
                let mut project = Project::with(Core::Terraform, THINGS);
                let trace = collector.receive(&mut project, "http", protocol);
                project.env("OTEL_SERVICE_NAME", service);
                let plan = project.relayed_with(&["--server", socket], "plan");
                assert_eq!(plan.success().stderr, "");
                let spans = collector.run(&trace);
                assert_matches_profile(&spans, &project);
                assert!(spans.iter().all(|span| span.service == service));
            });
        }
    });
    server.signal(tfrelay_tests::Signal::TERM);
    server.wait().success();
}

#[test]
#[ignore = "ci: the AWS provider and moto"]
fn every_api_request_is_counted_and_is_a_span_under_its_call() {
    let ((mut project, [api, _moto]), collector) = (
        crate::api::services(2, crate::api::TIGHT),
        Receiver::start(),
    );
    let trace = collector.receive(
        project.env("TF_APPEND_USER_AGENT", "canary"),
        "http",
        "grpc",
    );
    project.relayed("plan").success();
    let (spans, counted) = (collector.run(&trace), api.stats());
    let requests = spans
        .iter()
        .filter(|span| span.attributes.contains_key("http.request.method"));
    assert_eq!(requests.clone().count(), counted["requests"]);
    assert_eq!(
        requests.filter(|span| span.failed).count(),
        counted["throttled"]
    );
    let total = |labels| collector.count("tfrelay.api.request.duration", labels);
    assert_eq!(total(&[]), counted["requests"]);
    assert_eq!(
        total(&[("tfrelay.api.outcome", "throttled")]),
        counted["throttled"]
    );
    assert!(collector.sum("tfrelay.api.backoff", &[]) > 0.0);
    assert!(!named(&spans, "IAM.GetRole").is_empty());
    for request in named(&spans, "IAM.GetRole") {
        let call = spans.iter().find(|span| span.id == request.parent).unwrap();
        assert!(
            call.name.ends_with("/ReadResource")
                && call.attributes["tfrelay.type_name"] == "aws_iam_role"
        );
        assert_eq!(request.attributes["rpc.method"], "IAM/GetRole");
    }
    let text = collector.text();
    assert!(
        !text.contains("canary") && !text.contains("amazonaws.com") && !text.contains("RoleName")
    );
}
