//! Turns a core away with a diagnostic that it prints as its own error.

use tfrelay_wire::grpc::{self, Code, Request};
use tfrelay_wire::{Method, Protocol};
use tokio::net::UnixStream;

use super::connection::answer_go_plugin;

const SUMMARY: &str = "tfrelay can't serve this run";

pub async fn refuse(stream: UnixStream, protocol: Protocol, reason: &str) {
    let text = format!("{SUMMARY}: {reason}");
    let answer = |mut request: Request| {
        let path = request.uri().path();
        let diagnostic =
            Method::find(protocol, path).and_then(|method| method.error_answer(SUMMARY, reason));
        let (response, is_unary) = match (answer_go_plugin(path), diagnostic) {
            (Some(response), _) => (response, false),
            (None, Some(message)) => (grpc::answer(&message), true),
            (None, None) => (grpc::failure(Code::FailedPrecondition, &text), false),
        };
        async move {
            // An answer that overtakes its request resets the stream.
            if is_unary {
                let _ = request.body_mut().gather(grpc::INSPECTION_LIMIT).await;
            }
            response
        }
    };
    grpc::serve(stream, answer).await;
}
