//! Finds API requests in a provider's log. Its lines hold secrets, so only named fields of a
//! checked shape are taken. A line of an unknown form gives nothing.

mod aws;
mod azure;
mod cloudflare;
mod google;
mod http;
mod sdk;
#[cfg(test)]
mod tests;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use tfrelay_known_providers::RequestLogForm;

/// AWS's, without `Exception` at the end, then Azure's and Google's.
const OVERLAP_CODES: [&str; 6] = [
    "ConcurrentModification",
    "OperationAborted",
    "TooManyUpdates",
    "AnotherOperationInProgress",
    "operationInProgress",
    "resourceNotReady",
];

#[derive(Clone, Debug, PartialEq)]
pub enum RequestEvent {
    Sent(Box<Sent>),
    Answered(Answered),
    /// Its class, and the exchange if the line names one.
    NetworkError(&'static str, Option<u64>),
    /// A line was too long to read, so an answer may have gone unseen.
    LongLine,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sent {
    pub at: SystemTime,
    /// Equal for a request and its answer.
    pub exchange: u64,
    /// Equal for the attempts at one request.
    pub invocation: Option<u64>,
    /// Equal for the requests of one call, by an ID that only the provider knows.
    pub call: Option<u64>,
    pub method: String,
    pub type_name: String,
    pub service: String,
    pub operation: String,
    pub http_method: &'static str,
    /// It certainly changes something.
    pub writes: bool,
    pub region: String,
    /// Its number, and the most that there can be.
    pub attempt: Option<(u32, u32)>,
    /// The URL and the body. They are searched for an object's ID, and never kept.
    pub target: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Answered {
    pub at: SystemTime,
    pub exchange: u64,
    pub status: u16,
    pub code: String,
    pub throttled: bool,
    /// The limit of an Azure subscription refused it, and not that of its service.
    pub is_subscription_wide: bool,
    /// Only what the API itself asked for, never the client's own back-off.
    pub retry_after: Option<Duration>,
    /// Whose credentials these are, if the answer says so.
    pub account: Option<String>,
}

pub struct RequestLog {
    reader: Reader,
    /// The service, where the log names none.
    provider: String,
}

enum Reader {
    Aws,
    Azure(azure::AzureLog),
    Cloudflare,
    Google(google::GoogleLog),
    Sdk,
}

impl RequestLog {
    pub fn new(form: RequestLogForm, provider: &str) -> Self {
        let reader = match form {
            RequestLogForm::Aws => Reader::Aws,
            RequestLogForm::Azure => Reader::Azure(azure::AzureLog::default()),
            RequestLogForm::AzureAd => Reader::Azure(azure::AzureLog::of_graph()),
            RequestLogForm::Cloudflare => Reader::Cloudflare,
            RequestLogForm::Google => Reader::Google(google::GoogleLog::default()),
            RequestLogForm::Kubernetes | RequestLogForm::Sdk => Reader::Sdk,
        };
        let provider = provider.into();
        Self { reader, provider }
    }

    pub fn read(&mut self, line: &[u8]) -> Vec<RequestEvent> {
        match &mut self.reader {
            Reader::Aws => Vec::from_iter(aws::read(line)),
            Reader::Azure(log) => log.read(line),
            Reader::Cloudflare => Vec::from_iter(cloudflare::read(line, &self.provider)),
            Reader::Google(log) => log.read(line),
            Reader::Sdk => Vec::from_iter(sdk::read(line, &self.provider)),
        }
    }
}

/// What terraform-plugin-go adds to each of a call's lines.
#[derive(Deserialize)]
struct CallFields {
    #[serde(rename = "@timestamp")]
    timestamp: String,
    tf_req_id: Option<String>,
    tf_rpc: Option<String>,
    #[serde(alias = "tf_data_source_type")]
    tf_resource_type: Option<String>,
}

impl CallFields {
    fn time(&self) -> Option<SystemTime> {
        Some(self.timestamp.parse::<jiff::Timestamp>().ok()?.into())
    }

    fn sent(&self, exchange: u64, service: &str, http_method: &str) -> Option<Sent> {
        let optional = |text: &Option<String>| text.as_deref().and_then(name).unwrap_or_default();
        Some(Sent {
            call: self.tf_req_id.as_ref().map(hash),
            method: optional(&self.tf_rpc),
            type_name: optional(&self.tf_resource_type),
            ..Sent::new(self.time()?, exchange, service, http_method)?
        })
    }
}

impl Sent {
    fn new(at: SystemTime, exchange: u64, service: &str, http_method: &str) -> Option<Self> {
        let methods = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"];
        let http_method = methods.into_iter().find(|it| *it == http_method)?;
        Some(Self {
            at,
            exchange,
            invocation: None,
            call: None,
            method: String::new(),
            type_name: String::new(),
            service: name(service)?,
            operation: http_method.into(),
            http_method,
            writes: ["PUT", "PATCH", "DELETE"].contains(&http_method),
            region: String::new(),
            attempt: None,
            target: String::new(),
        })
    }
}

impl Answered {
    pub fn new(at: SystemTime, exchange: u64, status: u16) -> Self {
        Self {
            at,
            exchange,
            status,
            code: String::new(),
            throttled: status == 429,
            is_subscription_wide: false,
            retry_after: None,
            account: None,
        }
    }

    /// Whether a change was refused because another one is under way.
    pub fn overlaps(&self) -> bool {
        OVERLAP_CODES.contains(&self.code.trim_end_matches("Exception"))
    }
}

/// Only what looks like a name may be kept.
fn name(text: &str) -> Option<String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b" ._-".contains(&byte);
    ((1..=128).contains(&text.len()) && text.bytes().all(is_plain)).then(|| text.into())
}

/// An error's code, which unlike its message is one word.
fn code(text: &str) -> Option<String> {
    name(text).filter(|code| !code.contains(' '))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn holds(line: &[u8], text: &str) -> bool {
    memchr::memmem::find(line, text.as_bytes()).is_some()
}

/// A `Retry-After` in seconds. One that is a date is left out.
fn seconds(text: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse().ok()?).ok()
}

/// By the texts of Go's standard library.
fn class_of(error: &[u8]) -> &'static str {
    let classes = [
        ("connection refused", "connection refused"),
        ("no such host", "DNS error"),
        ("server misbehaving", "DNS error"),
        ("timeout", "timed out"),
        ("deadline exceeded", "timed out"),
        ("x509:", "TLS error"),
        ("tls:", "TLS error"),
    ];
    let class = classes.into_iter().find(|(text, _)| holds(error, text));
    class.map_or("network error", |(_, class)| class)
}
