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
            // kubernetes plans a manifest with such a PATCH.
            sent.writes &= !line.tf_http_req_uri.contains("dryRun=");
            sent.target = line.tf_http_req_uri;
            Some(RequestEvent::Sent(sent.into()))
        }
        "response" => {
            let mut answer =
                Answered::new(line.call.time()?, exchange, line.tf_http_res_status_code?);
            let wait = line.retry_after.as_str().filter(|_| answer.status >= 400);
            answer.retry_after = wait.and_then(seconds);
            Some(RequestEvent::Answered(answer))
        }
        _ => None,
    }
}
