//! The lines of aws-sdk-go-base. It logs nothing when an attempt gets no answer.

use percent_encoding::percent_decode_str;
use serde::Deserialize;

use super::{Answered, CallFields, RequestEvent, Sent, class_of, code, hash, holds, name, seconds};

/// Most services refuse with status 400 and one of these (`aws/retry/standard.go` of the AWS SDK).
const THROTTLING_CODES: &str = "BandwidthLimitExceeded EC2ThrottledException LimitExceededException \
    PriorRequestNotComplete ProvisionedThroughputExceededException RequestLimitExceeded \
    RequestThrottled RequestThrottledException SlowDown ThrottledException Throttling \
    ThrottlingException TooManyRequestsException TransactionInProgressException";

/// The first words of operations that change something.
const WRITING_VERBS: &str = "Add Allocate Associate Attach Authorize Change Create Delete Deregister \
    Detach Disable Disassociate Enable Modify Put Register Release Remove Replace Revoke Run Set Tag \
    Terminate Untag Update";
/// These only get credentials or a link, as a read may have to.
const LOOK_UP_ENDINGS: [&str; 4] = ["Session", "Token", "TokenWithIAM", "Url"];

#[derive(Deserialize)]
struct AwsLine {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "rpc.service", alias = "aws.service")]
    service: Option<String>,
    /// With the service before it, in newer versions.
    #[serde(rename = "rpc.method", alias = "aws.operation")]
    operation: String,
    #[serde(rename = "aws.region", default)]
    region: String,
    #[serde(rename = "http.method", default)]
    http_method: String,
    #[serde(rename = "http.url", default)]
    url: String,
    #[serde(rename = "http.request.body", alias = "http.response.body", default)]
    body: String,
    #[serde(rename = "http.request.header.amz_sdk_request", default)]
    attempt: String,
    #[serde(rename = "http.request.header.amz_sdk_invocation_id")]
    invocation: Option<String>,
    #[serde(rename = "http.status_code")]
    status: Option<u16>,
    #[serde(rename = "http.response.header.x_amzn_errortype")]
    error_type: Option<String>,
    /// `CODE;Sender`, from a service that once spoke the query protocol.
    #[serde(rename = "http.response.header.x_amzn_query_error")]
    query_error: Option<String>,
    #[serde(rename = "http.response.header.retry_after", default)]
    retry_after: String,
    #[serde(flatten)]
    call: CallFields,
}

pub fn read(line: &[u8]) -> Option<RequestEvent> {
    if !holds(line, "\"HTTP Re") {
        let error = "Disabling retries after next request due to networking error";
        return holds(line, error).then(|| RequestEvent::NetworkError(class_of(line), None));
    }
    let line: AwsLine = serde_json::from_slice(line).ok()?;
    let (service, operation) =
        (line.operation.split_once('/')).or(line.service.as_deref().zip(Some(&line.operation)))?;
    let exchange = hash((&line.call.tf_req_id, service, operation));
    match line.message.as_str() {
        "HTTP Request Sent" => {
            let target = format!("{} {}", line.url, line.body);
            let sent = Sent {
                operation: name(operation)?,
                writes: writes(operation),
                region: name(&line.region).unwrap_or_default(),
                invocation: line.invocation.as_ref().map(hash),
                attempt: attempt(&line.attempt),
                target: percent_decode_str(&target).decode_utf8_lossy().into(),
                ..line.call.sent(exchange, service, &line.http_method)?
            };
            Some(RequestEvent::Sent(sent.into()))
        }
        "HTTP Response Received" => {
            let mut answer = Answered::new(line.call.time()?, exchange, line.status?);
            if answer.status >= 400 {
                answer.code = error_code(&line).unwrap_or_default();
                answer.retry_after = seconds(&line.retry_after);
                // The answer to a HEAD has no body to say SlowDown in, and a gateway's has no code.
                answer.throttled |= THROTTLING_CODES.split(' ').any(|code| code == answer.code)
                    || (answer.status == 503 && answer.code.is_empty());
            } else if operation == "GetCallerIdentity" {
                answer.account = element(&line.body, "Account").and_then(name);
            }
            Some(RequestEvent::Answered(answer))
        }
        _ => None,
    }
}

fn writes(operation: &str) -> bool {
    let operation = operation
        .trim_start_matches("Admin")
        .trim_start_matches("Batch");
    let mut objects = WRITING_VERBS
        .split(' ')
        .filter_map(|verb| operation.strip_prefix(verb));
    let is_look_up = operation.starts_with("Create")
        && LOOK_UP_ENDINGS
            .iter()
            .any(|ending| operation.ends_with(ending));
    objects.any(|object| object.starts_with(char::is_uppercase)) && !is_look_up
}

/// From `attempt=2; max=25`.
fn attempt(header: &str) -> Option<(u32, u32)> {
    let field = |key| header.split("; ").find_map(|it| it.strip_prefix(key));
    let number = |key| field(key)?.parse().ok();
    number("attempt=").zip(number("max="))
}

fn error_code(line: &AwsLine) -> Option<String> {
    let in_json = || {
        let body: serde_json::Value = serde_json::from_str(&line.body).ok()?;
        Some(body["__type"].as_str()?.to_owned())
    };
    let in_xml = || element(&line.body, "Code").filter(|_| line.body.trim_start().starts_with('<'));
    let text = (line.error_type.clone())
        .or_else(in_json)
        .or_else(|| in_xml().map(Into::into))
        .or_else(|| line.query_error.clone())
        .or_else(|| type_in_cbor(&line.body).map(Into::into))?;
    // A namespace may come before it, and a URL or whose fault it is after it.
    code(text.split([':', ';']).next()?.rsplit('#').next()?)
}

/// The log has replaced each byte that isn't UTF-8, such as a map's first. Texts of under 128 bytes are whole.
fn type_in_cbor(body: &str) -> Option<&str> {
    let map = body.strip_prefix(char::REPLACEMENT_CHARACTER)?;
    let (_, value) = map.split_once("\x66__type")?;
    match *value.as_bytes() {
        [short @ 0x60..0x78, ..] => value.get(1..=usize::from(short - 0x60)),
        [0x78, length @ ..0x80, ..] => value.get(2..2 + usize::from(length)),
        _ => None,
    }
}

fn element<'a>(xml: &'a str, tag: &str) -> Option<&'a str> {
    Some(xml.split_once(&format!("<{tag}>"))?.1.split_once('<')?.0)
}
