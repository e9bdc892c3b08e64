//! What spans and metrics say about the profile's records, named by OpenTelemetry's RPC and
//! process conventions where those have a name. Labels go on metrics too, so they take few values.

use std::sync::Arc;

use opentelemetry::KeyValue;
use tfrelay_profile::{ApiRequest, Call, End, Header, PackageCheck, ProcessStart};

use super::RequestSpan;

/// gRPC's names for its status codes, in order of number.
const STATUS_NAMES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];

pub fn run_labels(header: &Header) -> [KeyValue; 2] {
    // Version managers give the program names such as `terraform_1.5.7`.
    let core = ["terraform", "tofu"]
        .into_iter()
        .find(|name| header.core.starts_with(name));
    [
        KeyValue::new("tfrelay.core", core.unwrap_or("_OTHER")),
        KeyValue::new("tfrelay.command", header.command.clone()),
    ]
}

pub fn run_details(header: &Header) -> [KeyValue; 3] {
    [
        KeyValue::new("process.executable.name", header.core.clone()),
        KeyValue::new("process.working_directory", header.directory.clone()),
        count("tfrelay.parallelism", header.parallelism.into()),
    ]
}

pub fn run_end(end: &End, core_us: u64) -> impl Iterator<Item = KeyValue> {
    let exit = (end.exit_code).map(|code| KeyValue::new("process.exit.code", i64::from(code)));
    let core = KeyValue::new("tfrelay.core.duration", seconds(core_us));
    exit.into_iter().chain([core])
}

pub fn run_error(end: &End) -> Option<&'static str> {
    match end.exit_code? {
        // `plan -detailed-exitcode` reports changes with 2.
        0 | 2 => None,
        129.. => Some("signal"),
        _ => Some("exit_code"),
    }
}

pub fn package_check(check: &PackageCheck) -> [KeyValue; 3] {
    [
        provider(&check.provider),
        count("tfrelay.package.size", check.bytes),
        KeyValue::new("tfrelay.package.remembered", check.remembered),
    ]
}

pub fn process_labels(start: &ProcessStart) -> [KeyValue; 2] {
    [
        provider(&start.provider),
        KeyValue::new("tfrelay.process.spare", start.spare),
    ]
}

pub fn process_start(start: &ProcessStart) -> impl Iterator<Item = KeyValue> {
    let number = count("tfrelay.process", start.process.into());
    process_labels(start).into_iter().chain([number])
}

pub fn call_labels(method: Arc<str>, call: &Call) -> [KeyValue; 6] {
    let address = provider(&call.provider);
    [
        KeyValue::new("rpc.system.name", "grpc"),
        KeyValue::new("rpc.method", method),
        KeyValue::new("rpc.response.status_code", status_name(call.status)),
        // The conventions ask for a name of the group of servers. Socket paths change every run.
        KeyValue::new("server.address", address.value.clone()),
        address,
        cache_outcome(call),
    ]
}

pub fn call_details(call: &Call) -> impl Iterator<Item = KeyValue> {
    let limited_us = call.limited_us.saturating_sub(call.paced_us);
    let fallback = call.split.as_ref().and_then(|split| split.fallback);
    let details = [
        text("tfrelay.type_name", &call.type_name),
        (call.address.clone()).map(|address| KeyValue::new("tfrelay.address", address)),
        Some(count("tfrelay.request.size", call.request_bytes)),
        Some(count("tfrelay.response.size", call.response_bytes)),
        Some(count("tfrelay.connection", call.connection.into())),
        (call.process).map(|process| count("tfrelay.process", process.into())),
        (call.miss.as_ref()).map(|why| KeyValue::new("tfrelay.cache.miss_reason", why.to_string())),
        time("tfrelay.cache.saved", call.saved_us),
        time("tfrelay.process.wait", call.waited_us),
        time("tfrelay.limit.wait", limited_us),
        time("tfrelay.quota.wait", call.paced_us),
        time("tfrelay.reuse.age", call.age_us),
        (call.purpose).map(|purpose| KeyValue::new("tfrelay.own_call", purpose.into_str())),
        (call.fate).map(|fate| KeyValue::new("tfrelay.read_ahead.fate", fate.into_str())),
        (call.shortcut).map(|shortcut| KeyValue::new("tfrelay.shortcut", shortcut.into_str())),
        (call.split.as_ref()).map(|split| count("tfrelay.split.pieces", split.pieces.into())),
        fallback.map(|why| KeyValue::new("tfrelay.split.fallback", why.into_str())),
    ];
    details.into_iter().flatten()
}

pub fn request_labels(request: &ApiRequest) -> [KeyValue; 3] {
    let outcome = match (request.throttled, request.failed()) {
        (true, _) => "throttled",
        (_, true) => "failed",
        _ => "accepted",
    };
    [
        provider(&request.provider),
        KeyValue::new("tfrelay.api.service", request.service.clone()),
        KeyValue::new("tfrelay.api.outcome", outcome),
    ]
}

/// The name and the attributes, by the conventions for the AWS SDK or else for HTTP. Those ask for the
/// URL and the server too, which can hold secrets.
pub fn request(span: &RequestSpan) -> (String, Vec<KeyValue>) {
    let request = &span.request;
    let (service, operation) = (&request.service, &request.operation);
    let is_aws = operation != span.http_method;
    let number = |name, number: u32| (number > 0).then(|| count(name, number.into()));
    let (resends, problem) = (request.attempt.saturating_sub(1), request.problem());
    let details = [
        text("http.request.method", span.http_method),
        number("http.response.status_code", request.status.into()),
        number("http.request.resend_count", resends),
        is_aws.then(|| KeyValue::new("rpc.system.name", "aws-api")),
        is_aws.then(|| KeyValue::new("rpc.method", format!("{service}/{operation}"))),
        text("cloud.region", &span.region),
        text("tfrelay.type_name", &request.type_name),
        time("tfrelay.api.backoff", request.backoff_us),
        problem.map(|it| KeyValue::new("error.type", it.trim_start_matches("status ").to_owned())),
    ];
    let name = match is_aws {
        true => format!("{service}.{operation}"),
        false => operation.clone(),
    };
    let labels = request_labels(request).into_iter();
    (name, labels.chain(details.into_iter().flatten()).collect())
}

/// The kind of failure alone: a status's message and a diagnostic's text can quote values.
pub fn call_error(call: &Call) -> Option<&'static str> {
    match call.status {
        0 => call.failed.then_some("diagnostic"),
        status => Some(status_name(status)),
    }
}

pub fn provider(address: &str) -> KeyValue {
    KeyValue::new("tfrelay.provider", Arc::<str>::from(address))
}

pub fn cache_outcome(call: &Call) -> KeyValue {
    KeyValue::new("tfrelay.cache.outcome", call.cache.into_str())
}

pub fn seconds(microseconds: u64) -> f64 {
    microseconds as f64 / 1e6
}

fn status_name(status: u32) -> &'static str {
    STATUS_NAMES.get(status as usize).unwrap_or(&"UNKNOWN")
}

fn text(name: &'static str, text: &str) -> Option<KeyValue> {
    (!text.is_empty()).then(|| KeyValue::new(name, text.to_owned()))
}

fn time(name: &'static str, us: u64) -> Option<KeyValue> {
    (us > 0).then(|| KeyValue::new(name, seconds(us)))
}

fn count(name: &'static str, number: u64) -> KeyValue {
    KeyValue::new(name, i64::try_from(number).unwrap_or(i64::MAX))
}
