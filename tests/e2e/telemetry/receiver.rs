//! An OTLP receiver in the test's own process, for gRPC and HTTP on one port.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::io::Read;
use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{HeaderMap, Request, Response};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::{TokioExecutor, TokioIo};
use opentelemetry_proto::tonic::collector::metrics::v1::ExportMetricsServiceRequest;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::{ResourceMetrics, metric, number_data_point};
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, status::StatusCode};
use prost::Message;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::server::WebPkiClientVerifier;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::TlsAcceptor;

use super::collector::{Collector, Span};

pub struct Receiver {
    port: u16,
    received: Arc<Mutex<Received>>,
    _runtime: tokio::runtime::Runtime,
}

#[derive(Default)]
struct Received {
    spans: Vec<ResourceSpans>,
    metrics: Vec<ResourceMetrics>,
    /// Of the last export of spans.
    headers: HeaderMap,
}

/// What one export adds to one series.
struct Point {
    metric: String,
    /// With those of the resource.
    labels: BTreeMap<String, String>,
    count: u64,
    sum: f64,
}

impl Receiver {
    pub fn start() -> Self {
        Self::listen(None)
    }

    /// With the files of `write_certificates`. A client must show a certificate too.
    pub fn with_tls(directory: &Path) -> Self {
        let certificate = |name| CertificateDer::from_pem_file(directory.join(name)).unwrap();
        let key = PrivateKeyDer::from_pem_file(directory.join("peer.key")).unwrap();
        let mut roots = rustls::RootCertStore::empty();
        roots.add(certificate("authority.pem")).unwrap();
        #[allow(deprecated, reason = "ring is the only provider that is compiled")]
        let ring = Arc::new(rustls::crypto::ring::default_provider());
        let clients = WebPkiClientVerifier::builder_with_provider(roots.into(), ring.clone())
            .build()
            .unwrap();
        let mut settings = rustls::ServerConfig::builder_with_provider(ring)
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![certificate("peer.pem")], key)
            .unwrap();
        settings.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        Self::listen(Some(Arc::new(settings).into()))
    }

    fn listen(tls: Option<TlsAcceptor>) -> Self {
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let port = listener.local_addr().unwrap().port();
        let received = Arc::<Mutex<Received>>::default();
        let shared = received.clone();
        runtime.spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (tls, received) = (tls.clone(), shared.clone());
                tokio::spawn(async move {
                    let Some(tls) = tls else {
                        return serve(stream, received).await;
                    };
                    if let Ok(stream) = tls.accept(stream).await {
                        serve(stream, received).await;
                    }
                });
            }
        });
        Self {
            port,
            received,
            _runtime: runtime,
        }
    }

    /// Every field of every span and metric.
    pub fn text(&self) -> String {
        let received = self.received.lock().unwrap();
        format!("{:?} {:?}", received.spans, received.metrics)
    }

    pub fn last_header(&self, name: &str) -> String {
        let received = self.received.lock().unwrap();
        received.headers[name].to_str().unwrap().into()
    }

    /// How many values a histogram has had with these labels.
    pub fn count(&self, metric: &str, labels: &[(&str, &str)]) -> u64 {
        self.select(metric, labels).iter().map(|it| it.count).sum()
    }

    /// The total of a counter or a histogram.
    pub fn sum(&self, metric: &str, labels: &[(&str, &str)]) -> f64 {
        self.select(metric, labels).iter().map(|it| it.sum).sum()
    }

    pub fn series(&self) -> BTreeSet<(String, BTreeMap<String, String>)> {
        let points = self.points().into_iter();
        points.map(|point| (point.metric, point.labels)).collect()
    }

    fn select(&self, metric: &str, labels: &[(&str, &str)]) -> Vec<Point> {
        let mut points = self.points();
        points.retain(|point| {
            let has =
                |(key, value): &(&str, &str)| point.labels.get(*key).is_some_and(|it| it == value);
            point.metric == metric && labels.iter().all(has)
        });
        points
    }

    fn points(&self) -> Vec<Point> {
        const DELTA: i32 = 1;
        let mut points = Vec::new();
        for group in &self.received.lock().unwrap().metrics {
            let resource = &group.resource.as_ref().unwrap().attributes;
            for metric in group.scope_metrics.iter().flat_map(|scope| &scope.metrics) {
                let point = |labels: &[KeyValue], count, sum| Point {
                    metric: metric.name.clone(),
                    labels: texts(&[resource, labels].concat()),
                    count,
                    sum,
                };
                match metric.data.as_ref().unwrap() {
                    metric::Data::Histogram(data) if data.aggregation_temporality == DELTA => {
                        let all = data.data_points.iter();
                        points.extend(all.map(|it| point(&it.attributes, it.count, it.sum())));
                    }
                    metric::Data::Sum(data) if data.aggregation_temporality == DELTA => {
                        points.extend(data.data_points.iter().map(|it| {
                            let value = match it.value.unwrap() {
                                number_data_point::Value::AsInt(value) => value as f64,
                                number_data_point::Value::AsDouble(value) => value,
                            };
                            point(&it.attributes, 0, value)
                        }));
                    }
                    other => panic!("only deltas add up across runs: {other:?}"),
                }
            }
        }
        points
    }
}

impl Collector for Receiver {
    fn port(&self, _: &str) -> u16 {
        self.port
    }

    fn arrived(&self, trace: &str) -> Vec<Span> {
        let mut spans = Vec::new();
        for group in &self.received.lock().unwrap().spans {
            let resource = texts(&group.resource.as_ref().unwrap().attributes);
            let all = group.scope_spans.iter().flat_map(|scope| &scope.spans);
            let wanted = all.filter(|span| hex::encode(&span.trace_id) == trace);
            spans.extend(wanted.map(|span| {
                Span {
                    service: resource["service.name"].clone(),
                    name: span.name.clone(),
                    id: hex::encode(&span.span_id),
                    parent: hex::encode(&span.parent_span_id),
                    failed: span
                        .status
                        .as_ref()
                        .is_some_and(|it| it.code() == StatusCode::Error),
                    attributes: texts(&span.attributes),
                }
            }));
        }
        spans
    }
}

fn texts(attributes: &[KeyValue]) -> BTreeMap<String, String> {
    let pair = |attribute: &KeyValue| {
        let text = match attribute.value.as_ref()?.value.as_ref()? {
            any_value::Value::StringValue(text) => text.clone(),
            any_value::Value::IntValue(number) => number.to_string(),
            other => format!("{other:?}"),
        };
        Some((attribute.key.clone(), text))
    };
    attributes.iter().filter_map(pair).collect()
}

async fn serve(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    received: Arc<Mutex<Received>>,
) {
    let service = hyper::service::service_fn(move |request| export(request, received.clone()));
    let server = hyper_util::server::conn::auto::Builder::new(TokioExecutor::new());
    // A run that ends just drops its connection.
    let _ = server.serve_connection(TokioIo::new(stream), service).await;
}

/// Answers only once it has kept the export, so a run that has ended has nothing on its way.
async fn export(
    request: Request<Incoming>,
    received: Arc<Mutex<Received>>,
) -> hyper::Result<Response<BoxBody<Bytes, Infallible>>> {
    let (head, body) = request.into_parts();
    let mut message = body.collect().await?.to_bytes();
    let content_type = head.headers["content-type"].clone();
    let is_grpc = content_type == "application/grpc";
    let (encoding, is_packed) = match is_grpc {
        true => ("grpc-encoding", message.split_to(5)[0] == 1),
        false => (
            "content-encoding",
            head.headers.contains_key("content-encoding"),
        ),
    };
    if is_packed {
        assert_eq!(head.headers[encoding], "gzip");
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&message[..])
            .read_to_end(&mut unpacked)
            .unwrap();
        message = unpacked.into();
    }

    let mut received = received.lock().unwrap();
    match (is_grpc, head.uri.path()) {
        (true, "/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        | (false, "/v1/traces") => {
            let export = ExportTraceServiceRequest::decode(message).unwrap();
            received.spans.extend(export.resource_spans);
            received.headers = head.headers;
        }
        (true, "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export")
        | (false, "/v1/metrics") => {
            let export = ExportMetricsServiceRequest::decode(message).unwrap();
            received.metrics.extend(export.resource_metrics);
        }
        (_, path) => panic!("OTLP has no {path}"),
    }

    let body = if is_grpc {
        let mut trailers = HeaderMap::new();
        trailers.insert("grpc-status", 0.into());
        let empty_message = Full::new(Bytes::from_static(&[0; 5]));
        empty_message
            .with_trailers(std::future::ready(Some(Ok(trailers))))
            .boxed()
    } else {
        Full::default().boxed()
    };
    let response = Response::builder().header("content-type", content_type);
    Ok(response.body(body).unwrap())
}
