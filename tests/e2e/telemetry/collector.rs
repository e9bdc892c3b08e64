//! What the tests ask of whatever receives their spans.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use tfrelay_tests::{Project, run, wait_until};

/// The span in `TRACEPARENT`.
pub const CALLER: &str = "b7ad6b7169203331";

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

pub trait Collector {
    fn port(&self, protocol: &str) -> u16;

    /// The spans of a trace that have arrived so far.
    fn arrived(&self, trace: &str) -> Vec<Span>;

    /// Sends the project's later runs here, and returns the ID of their new trace.
    fn receive(&self, project: &mut Project, scheme: &str, protocol: &str) -> String {
        let port = self.port(protocol);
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

    /// Waits until the spans of a trace satisfy `complete`.
    fn spans(&self, trace: &str, complete: impl Fn(&[Span]) -> bool) -> Vec<Span> {
        let mut spans = Vec::new();
        wait_until("the whole trace has arrived", || {
            spans = self.arrived(trace);
            complete(&spans)
        });
        spans
    }

    /// A run's root span is the last that it sends.
    fn run(&self, trace: &str) -> Vec<Span> {
        self.spans(trace, |spans| {
            spans.iter().any(|span| span.parent == CALLER)
        })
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
