//! Jaeger v2 and Prometheus on loopback, with the configuration in `deploy/collector`.

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use tfrelay_tests::{Server, free_port, repository, tool, wait_until};

use super::collector::{Collector, Span};

pub struct Jaeger {
    query: Server,
    grpc: u16,
    http: u16,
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
}

impl Collector for Jaeger {
    fn port(&self, protocol: &str) -> u16 {
        match protocol {
            "grpc" => self.grpc,
            _ => self.http,
        }
    }

    fn arrived(&self, trace: &str) -> Vec<Span> {
        let answer = get(&self.query, &format!("/api/v3/traces/{trace}"));
        parse_spans(&serde_json::from_str(&answer).unwrap())
    }
}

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
