//! Jaeger v2 and Prometheus on loopback, with the configuration in `deploy/collector`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tfrelay_tests::{Project, Server, free_port, repository, run, tool, wait_until};

pub struct Jaeger {
    query: Server,
    grpc: u16,
    http: u16,
}

#[derive(Debug)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub id: String,
    pub parent: String,
    pub failed: bool,
    /// Every value as text.
    pub attributes: BTreeMap<String, String>,
}

impl Jaeger {
    /// `overlay` is YAML that is merged into the configuration.
    pub fn start(overlay: &str, prometheus: Option<&Prometheus>) -> Self {
        let program = tool("jaeger", "jaeger");
        let (grpc, http) = (free_port(), free_port());
        let mut query = Server::start(|port| {
            let mut command = Command::new(program);
            command.arg("--config");
            command.arg(repository().join("deploy/collector/config.yaml"));
            if prometheus.is_none() {
                command.arg("--config=yaml:service::pipelines::metrics::exporters: [nop]");
                command.arg("--config=yaml:exporters::nop: {}");
            }
            command.arg(format!("--config=yaml:{overlay}")).env_clear();
            command.envs(prometheus.map(|to| ("PROMETHEUS_URL", to.server.url())));
            for (name, port) in [
                ("OTLP_GRPC_PORT", grpc),
                ("OTLP_HTTP_PORT", http),
                ("QUERY_HTTP_PORT", port),
                ("QUERY_GRPC_PORT", free_port()),
            ] {
                command.env(name, port.to_string());
            }
            command
        });
        (query.process).until("Jaeger is ready", |jaeger| {
            jaeger.stderr().contains("Everything is ready")
        });
        Self { query, grpc, http }
    }

    /// Sends the project's later runs here, and returns the ID of their new trace.
    pub fn receive(&self, project: &mut Project, scheme: &str, protocol: &str) -> String {
        let port = if protocol == "grpc" {
            self.grpc
        } else {
            self.http
        };
        let now = std::time::UNIX_EPOCH.elapsed().unwrap();
        let trace = format!("f{:031x}", now.as_nanos());
        project
            .env(
                "OTEL_EXPORTER_OTLP_ENDPOINT",
                format!("{scheme}://127.0.0.1:{port}"),
            )
            .env("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
            // On a loaded machine a collector can take longer than the default allows.
            .env("OTEL_BSP_EXPORT_TIMEOUT", "120000")
            .env("OTEL_EXPORTER_OTLP_TIMEOUT", "120000")
            .env("TRACEPARENT", format!("00-{trace}-{CALLER}-01"));
        trace
    }

    /// All that Jaeger holds of a trace, as JSON.
    pub fn text(&self, trace: &str) -> String {
        get(&self.query, &format!("/api/v3/traces/{trace}"))
    }

    /// Waits until the spans of a trace satisfy `complete`.
    pub fn spans(&self, trace: &str, complete: impl Fn(&[Span]) -> bool) -> Vec<Span> {
        let mut spans = Vec::new();
        wait_until("Jaeger has the whole trace", || {
            spans = parse_spans(&serde_json::from_str(&self.text(trace)).unwrap());
            complete(&spans)
        });
        spans
    }

    /// A run's root span is the last that it sends.
    pub fn run(&self, trace: &str) -> Vec<Span> {
        self.spans(trace, |spans| {
            spans.iter().any(|span| span.parent == CALLER)
        })
    }
}

/// The span in `TRACEPARENT`.
pub const CALLER: &str = "b7ad6b7169203331";

fn parse_spans(answer: &Value) -> Vec<Span> {
    let mut spans = Vec::new();
    for group in list(&answer["result"]["resourceSpans"]) {
        for span in list(&group["scopeSpans"]).flat_map(|scope| list(&scope["spans"])) {
            let text = |key: &str| span[key].as_str().unwrap_or_default().to_owned();
            spans.push(Span {
                service: attributes(&group["resource"])["service.name"].clone(),
                name: text("name"),
                id: text("spanId"),
                parent: text("parentSpanId"),
                failed: span["status"]["code"] == 2,
                attributes: attributes(span),
            });
        }
    }
    spans
}

fn attributes(owner: &Value) -> BTreeMap<String, String> {
    let pair = |attribute: &Value| {
        let value = attribute["value"].as_object()?.values().next()?;
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), String::from);
        Some((attribute["key"].as_str()?.to_owned(), text))
    };
    list(&owner["attributes"]).filter_map(pair).collect()
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn get(server: &Server, path: &str) -> String {
    let response = server.request("GET", path, "");
    response.split_once("\r\n\r\n").unwrap().1.to_owned()
}

pub struct Prometheus {
    server: Server,
    _data: TempDir,
}

impl Prometheus {
    pub fn start() -> Self {
        let program = tool("prometheus", "prometheus");
        let data = tempfile::tempdir().unwrap();
        let server = Server::start(|port| {
            let mut command = Command::new(program);
            command.current_dir(&data).arg("--config.file");
            command.arg(repository().join("deploy/collector/prometheus.yaml"));
            command.args([
                &format!("--web.listen-address=127.0.0.1:{port}"),
                "--web.enable-otlp-receiver",
                "--enable-feature=otlp-native-delta-ingestion",
            ]);
            command
        });
        wait_until("Prometheus is ready", || {
            get(&server, "/-/ready").contains("is Ready")
        });
        Self {
            server,
            _data: data,
        }
    }

    /// The value of each series in the answer.
    pub fn query(&self, query: &str) -> Vec<f64> {
        let query: String = query.bytes().map(|byte| format!("%{byte:02x}")).collect();
        let answer = get(&self.server, &format!("/api/v1/query?query={query}"));
        let answer: Value = serde_json::from_str(&answer).unwrap();
        assert_eq!(answer["status"], "success", "{answer}");
        let value = |series: &Value| series["value"][1].as_str().unwrap().parse().unwrap();
        list(&answer["data"]["result"]).map(value).collect()
    }
}

/// Writes `authority.pem`, and `peer.pem` with `peer.key`, good for a client or for 127.0.0.1.
pub fn write_certificates(directory: &Path) {
    for arguments in [
        "-subj /CN=authority -keyout authority.key -out authority.pem",
        "-subj /CN=peer -keyout peer.key -out peer.pem -CA authority.pem -CAkey authority.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256";
        let words = request.split(' ').chain(arguments.split(' '));
        run(Command::new("openssl").current_dir(directory).args(words)).success();
    }
}
