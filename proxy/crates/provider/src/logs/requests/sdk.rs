//! The lines of the SDK's logging transport, which has each header as a field.

use serde::Deserialize;

use super::{Answered, CallFields, RequestEvent, hash, holds, seconds};

#[derive(Deserialize)]
struct SdkLine {
    tf_http_op_type: String,
    tf_http_trans_id: String,
    #[serde(default)]
    tf_http_req_method: String,
    #[serde(default)]
    tf_http_req_uri: String,
    tf_http_res_status_code: Option<u16>,
    #[serde(rename = "Retry-After", default)]
    retry_after: serde_json::Value,
    #[serde(rename = "X-Ratelimit-Remaining", default)]
    remaining: serde_json::Value,
    #[serde(flatten)]
    call: CallFields,
}

pub fn read(line: &[u8], service: &str) -> Option<RequestEvent> {
    if !holds(line, "\"tf_http_op_type\"") {
        return None;
    }
    let line: SdkLine = serde_json::from_slice(line).ok()?;
    let exchange = hash(&line.tf_http_trans_id);
    match line.tf_http_op_type.as_str() {
        "request" => {
            let method = &line.tf_http_req_method;
            let mut sent = line.call.sent(exchange, service, method)?;
            sent.target = line.tf_http_req_uri;
            Some(RequestEvent::Sent(sent.into()))
        }
        "response" => {
            let mut answer =
                Answered::new(line.call.time()?, exchange, line.tf_http_res_status_code?);
            answer.retry_after = line.retry_after.as_str().and_then(seconds);
            // GitHub refuses with 403.
            answer.throttled |=
                answer.status == 403 && (answer.retry_after.is_some() || line.remaining == "0");
            Some(RequestEvent::Answered(answer))
        }
        _ => None,
    }
}
