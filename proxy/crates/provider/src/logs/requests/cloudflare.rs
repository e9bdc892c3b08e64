//! cloudflare's entries: one for each attempt and one for its answer, with all in the message.

use serde::Deserialize;

use super::{Answered, CallFields, RequestEvent, hash, holds, http, seconds};

#[derive(Deserialize)]
struct CloudflareLine {
    #[serde(rename = "@message")]
    message: String,
    #[serde(flatten)]
    call: CallFields,
}

pub fn read(line: &[u8], service: &str) -> Option<RequestEvent> {
    if !holds(line, r#""@message":"\n"#) {
        return None;
    }
    let line: CloudflareLine = serde_json::from_slice(line).ok()?;
    // A call makes one request at a time, so a new one also ends one that got no answer.
    let exchange = hash(line.call.tf_req_id.as_ref()?);
    let mut lines = line.message.lines().skip(1);
    let first = lines.next()?;
    let Some(status) = first.strip_prefix("< ") else {
        let (method, path) = http::request_line(first)?;
        let mut sent = line.call.sent(exchange, service, method)?;
        (sent.invocation, sent.target) = (Some(exchange), path.into());
        return Some(RequestEvent::Sent(sent.into()));
    };
    let mut answer = Answered::new(line.call.time()?, exchange, http::status_line(status)?);
    let mut headers = lines.map_while(|line| line.strip_prefix("< "));
    let wait = headers.find_map(|line| http::header(line, "retry-after"));
    answer.retry_after = wait.filter(|_| answer.status >= 400).and_then(seconds);
    Some(RequestEvent::Answered(answer))
}
