//! gRPC over hyper's HTTP/2: requests, statuses and both ends of a connection.

use std::convert::Infallible;

use http::header::{CONTENT_TYPE, TE};
use http::{HeaderMap, HeaderValue};
use hyper::client::conn::http2 as client;
use hyper::server::conn::http2 as server;
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
pub use tonic::Code;

use super::body::GrpcBody;
pub use super::body::{PREFIX as FRAME_PREFIX, split_message};

pub type Request = http::Request<GrpcBody>;
pub type Response = http::Response<GrpcBody>;

/// Larger requests and answers are streamed through without a look inside.
pub const INSPECTION_LIMIT: usize = 16 << 20;
/// Core refuses a larger schema.
pub const SCHEMA_LIMIT: usize = 64 << 20;

// Fixed windows: adaptive ones send pings, and a Go peer hangs up on too many.
const STREAM_WINDOW: u32 = 2 << 20;
const CONNECTION_WINDOW: u32 = 32 << 20;
/// As in Go's gRPC. A status message travels in the headers.
const HEADER_LIMIT: u32 = 16 << 20;
const GRPC: HeaderValue = HeaderValue::from_static("application/grpc");

pub fn request(path: &str, message: &[u8]) -> Request {
    let mut request = Request::new(GrpcBody::of_message(message, None));
    *request.method_mut() = http::Method::POST;
    let uri = http::Uri::builder()
        .scheme("http")
        .authority("localhost")
        .path_and_query(path);
    *request.uri_mut() = uri.build().unwrap_or_default();
    let headers = request.headers_mut();
    headers.insert(CONTENT_TYPE, GRPC);
    headers.insert(TE, HeaderValue::from_static("trailers"));
    request
}

pub fn answer(message: &[u8]) -> Response {
    response(GrpcBody::of_message(message, Some(trailers(Code::Ok, ""))))
}

pub fn failure(code: Code, text: &str) -> Response {
    let mut response = response(GrpcBody::default());
    response.headers_mut().extend(trailers(code, text));
    response
}

/// A stream that stays open and says nothing.
pub fn silence() -> Response {
    let frames = futures_util::stream::pending::<Result<_, Infallible>>();
    response(GrpcBody::streaming(http_body_util::StreamBody::new(frames)))
}

fn response(body: GrpcBody) -> Response {
    let mut response = Response::new(body);
    response.headers_mut().insert(CONTENT_TYPE, GRPC);
    response
}

pub fn trailers(code: Code, text: &str) -> HeaderMap {
    let mut trailers = HeaderMap::new();
    // The text is percent-encoded, so it always fits a header.
    let _ = tonic::Status::new(code, text).add_header(&mut trailers);
    trailers
}

pub fn code_in(headers: &HeaderMap) -> Option<Code> {
    Some(Code::from_bytes(headers.get("grpc-status")?.as_bytes()))
}

/// None while the status is still to come.
pub fn code(response: &Response) -> Option<Code> {
    code_in(response.body().trailers().unwrap_or(response.headers()))
}

/// A status with its text, as core would print it.
pub fn status_text(response: &Response) -> Option<String> {
    let headers = response.body().trailers().unwrap_or(response.headers());
    let status = tonic::Status::from_header_map(headers)?;
    let (code, text) = (status.code(), status.message());
    Some(format!("rpc error: code = {code:?} desc = {text}"))
}

/// The one message of a call that succeeded.
pub fn message(response: &Response) -> Option<bytes::Bytes> {
    let message = response.body().message()?;
    (code(response) == Some(Code::Ok)).then_some(message)
}

/// A connection to a provider. It has no timeout and is never made again.
#[derive(Clone)]
pub struct Channel(client::SendRequest<GrpcBody>);

impl Channel {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> hyper::Result<Self> {
        let (sender, connection) = client::Builder::new(TokioExecutor::new())
            .initial_stream_window_size(STREAM_WINDOW)
            .initial_connection_window_size(CONNECTION_WINDOW)
            .max_header_list_size(HEADER_LIMIT)
            .max_local_error_reset_streams(None)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    /// Makes the call, and gathers an answer of up to `gather` bytes. None if the provider is gone.
    pub async fn call(&self, request: Request, gather: Option<usize>) -> Option<Response> {
        let response = self.0.clone().send_request(request).await.ok()?;
        let mut response = response.map(GrpcBody::streaming);
        let body = response.body_mut();
        if let Some(limit) = gather {
            body.gather(limit).await.ok()?;
        }
        if !body.is_whole() {
            body.when_broken(trailers(Code::Unavailable, GONE));
        }
        Some(response)
    }

    pub fn is_closed(&self) -> bool {
        self.0.is_closed()
    }
}

pub const GONE: &str = "the provider closed its connection";

/// Answers a connection's calls until its client leaves. A cancelled call's future is dropped.
pub async fn serve<F>(stream: tokio::net::UnixStream, answer: impl Fn(Request) -> F)
where
    F: Future<Output = Response> + Send + 'static,
{
    let service = hyper::service::service_fn(|request: http::Request<hyper::body::Incoming>| {
        let response = answer(request.map(GrpcBody::streaming));
        async { Ok::<_, Infallible>(response.await) }
    });
    // No limit may end in a GOAWAY: core would reconnect, and look like a new instance. An error
    // is a client that left or sent broken frames, and concerns no other connection.
    let _ = server::Builder::new(TokioExecutor::new())
        .auto_date_header(false)
        .max_concurrent_streams(None)
        .max_pending_accept_reset_streams(usize::MAX)
        .max_local_error_reset_streams(None)
        .max_header_list_size(HEADER_LIMIT)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .serve_connection(TokioIo::new(stream), service)
        .await;
}
