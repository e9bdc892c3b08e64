//! From a provider's log line to fewer changes at once.

use futures_util::future::join_all;
use tfrelay_known_providers::RequestLogForm::{self, Aws, Azure};
use tfrelay_provider::logs::requests::RequestLog;
use tokio::time::sleep;

use super::*;

/// A request and its answer, as the provider logs them.
fn exchange(form: RequestLogForm, number: u32, code: &str, body: &str) -> [String; 2] {
    let (body, at) = (body.replace("CODE", code), "2026-01-02T03:04:05.000006Z");
    let path =
        format!("/subscriptions/s/providers/Microsoft.Network/virtualNetworks/n{number}?v=1");
    let lines = match form {
        Aws => [
            json!({"@message": "HTTP Request Sent", "http.method": "POST"}),
            json!({"@message": "HTTP Response Received", "http.status_code": 409, "http.response.body": body}),
        ],
        _ => [
            format!("AzureRM Request: \nPUT {path} HTTP/1.1\r\nHost: h\r\n\r\n"),
            format!("AzureRM Response for https://h{path}: \nHTTP/1.1 409 Conflict\r\nContent-Type: application/json\r\n\r\n{body}"),
        ]
        .map(|message| json!({"@message": message})),
    };
    lines.map(|mut line| {
        (line["@level"], line["@timestamp"]) = ("debug".into(), at.into());
        if matches!(form, Aws) {
            (line["tf_req_id"], line["tf_rpc"]) = (number.to_string().into(), APPLY.into());
            (line["tf_resource_type"], line["rpc.method"]) = ("thing".into(), "S3/Put".into());
        }
        line.to_string()
    })
}

/// How many of forty long changes have started once their service has given ten such answers.
async fn started(address: &'static str, form: RequestLogForm, code: &str, body: &str) -> usize {
    let mut setup = Setup::new().with(|it| (it.fast_apply, it.read_ahead) = (all(), all()));
    (setup.address, setup.stages, setup.is_lifted) = (address, Stages::Other, true);
    let provider = setup.provider();
    let fake = Fake::new(|_, _| (SECOND * 100, Vec::new()));
    let (core, api) = (Core::configured(&provider, &fake).await, &provider.run.api);
    core.watch_log(&provider);
    let change = field(1, b"thing");
    let answering = async {
        let mut log = RequestLog::new(form, "p");
        for number in 0..10 {
            sleep(SECOND / 2).await;
            for line in exchange(form, number, code, body) {
                for event in log.read(line.as_bytes()) {
                    api.note_request(1, event);
                }
            }
        }
        fake.count(APPLY)
    };
    tokio::select! {
        _ = join_all((0..40).map(|_| core.ask(APPLY, &change))) => unreachable!(),
        count = answering => count,
    }
}

#[tokio::test(start_paused = true)]
async fn a_service_whose_log_shows_overlapping_changes_gets_ten() {
    let (aws, azure) = (
        "registry.terraform.io/hashicorp/aws",
        "registry.terraform.io/hashicorp/azurerm",
    );
    let xml = "<Error><Code>CODE</Code><Message>Try again.</Message></Error>";
    let json = r#"{"__type":"com.amazonaws.a#CODE","message":"Try again."}"#;
    let arm = r#"{"error":{"code":"CODE","message":"Try again."}}"#;
    for (address, form, code, body) in [
        (aws, Aws, "ConcurrentModification", xml),
        (aws, Aws, "ConcurrentModificationException", json),
        (aws, Aws, "OperationAborted", xml),
        (azure, Azure, "AnotherOperationInProgress", arm),
    ] {
        assert_eq!(started(address, form, code, body).await, 10, "{code}");
        assert!(
            started(address, form, "Conflict", body).await > 10,
            "{code}"
        );
    }
}
