//! What the relay adds to one forwarded call. This program stands in for core behind
//! `tfrelay run`, and makes the same call in turn through the relay and straight to a provider.

use std::process::ExitCode;
use std::time::Instant;

use bytes::Bytes;
use http_body_util::{BodyExt, Full};
use hyper::client::conn::http2::{SendRequest, handshake};
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde_json::Value;
use tfrelay_tests::{Core, Project, Running, run, tfrelay_binary, tool};

use crate::timing::median;
use crate::{Options, Row};

const COLUMNS: &[&str] = &["calls", "direct", "relayed", "added at the median"];
const DIRECT_SOCKET: &str = "BENCH_DIRECT_SOCKET";
const CALLS: &str = "BENCH_CALLS";
const COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

pub fn rows() -> Vec<Row> {
    vec![Row::new("latency", COLUMNS, measure)]
}

fn measure(options: &Options) -> Vec<String> {
    let calls = options.scaled(5000) * u64::from(options.repeats);
    let configuration = r#"resource "framework_thing" "one" { name = "one" }"#;
    let mut project = Project::with(Core::Terraform, configuration);
    project.unset("FIXTURE_JOURNAL");
    // The relay would silence its own provider's logs, which is not what this measures.
    for name in ["SDK", "SDK_PROTO", "SDK_FRAMEWORK", "PROVIDER_FRAMEWORK"] {
        project.env(&format!("TF_LOG_{name}"), "off");
    }
    let mut command = project.command(tool("fixtures", "terraform-provider-framework"), "");
    command.env("TF_PLUGIN_MAGIC_COOKIE", COOKIE);
    let mut provider = Running::spawn(command.env("PLUGIN_PROTOCOL_VERSIONS", "6"));
    provider.until("it listens", |provider| provider.stdout().contains('\n'));

    let mut command = project.command(tfrelay_binary(), "run --");
    let own = std::env::current_exe().unwrap();
    let body = format!(r#"exec '{}' "$@""#, own.display());
    command.arg(project.launcher("core", &body)).arg("plan");
    command.env(DIRECT_SOCKET, provider.stdout().split('|').nth(3).unwrap());
    let medians = run(command.env(CALLS, calls.to_string())).success().json();
    let [direct, relayed] = [0, 1].map(|variant| medians[variant].as_f64().unwrap());
    let times = [direct, relayed, relayed - direct].map(|time| format!("{time:.0} µs"));
    [calls.to_string()].into_iter().chain(times).collect()
}

pub fn is_standing_in_for_core() -> bool {
    std::env::var_os(DIRECT_SOCKET).is_some()
}

/// Prints the median microseconds of a call, direct and relayed.
#[tokio::main(flavor = "current_thread")]
pub async fn stand_in_for_core() -> ExitCode {
    let variable = |name| std::env::var(name).unwrap();
    let providers: Value = serde_json::from_str(&variable("TF_REATTACH_PROVIDERS")).unwrap();
    let relay = &providers["registry.terraform.io/hashicorp/framework"]["Addr"]["String"];
    let mut connections = [
        connect(&variable(DIRECT_SOCKET)).await,
        connect(relay.as_str().unwrap()).await,
    ];
    // A type's name and no state: never cached by default, and next to no work for the provider.
    let message = b"\x0a\x0fframework_thing";
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..variable(CALLS).parse().unwrap() {
        let mut answers = Vec::new();
        for (connection, times) in connections.iter_mut().zip(&mut times) {
            let start = Instant::now();
            answers.push(call(connection, "UpgradeResourceState", message).await);
            times.push(start.elapsed().as_secs_f64() * 1e6);
        }
        assert_eq!(answers[0], answers[1]);
    }
    println!("{:?}", times.map(median));
    ExitCode::SUCCESS
}

async fn connect(socket: &str) -> SendRequest<Full<Bytes>> {
    let stream = tokio::net::UnixStream::connect(socket).await.unwrap();
    let connecting = handshake(TokioExecutor::new(), TokioIo::new(stream));
    let (mut sender, connection) = connecting.await.unwrap();
    tokio::spawn(connection);
    call(&mut sender, "GetProviderSchema", b"").await;
    sender
}

async fn call(connection: &mut SendRequest<Full<Bytes>>, method: &str, message: &[u8]) -> Bytes {
    let length = u32::try_from(message.len()).unwrap().to_be_bytes();
    let request = hyper::Request::post(format!("http://localhost/tfplugin6.Provider/{method}"))
        .header("content-type", "application/grpc")
        .header("te", "trailers")
        .body(Full::from([&[0][..], &length, message].concat()));
    let response = connection.send_request(request.unwrap()).await.unwrap();
    let body = response.into_body().collect().await.unwrap();
    assert_eq!(body.trailers().unwrap()["grpc-status"], "0");
    body.to_bytes()
}
