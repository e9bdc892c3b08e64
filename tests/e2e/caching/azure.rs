//! Whose credentials `azblob://` sends, with stand-ins for the store and for all that gives tokens.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tfrelay_tests::{Core, Project};

#[derive(Default)]
struct Azure {
    blobs: HashMap<String, Vec<u8>>,
    /// The `Authorization` header of each request to the store, or else its query.
    credentials: Vec<String>,
}

/// Each token quotes the request that got it.
fn answer(mut stream: &TcpStream, azure: &Mutex<Azure>) -> io::Result<()> {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let header = |name| head.iter().find_map(|line| line.strip_prefix(name));
    let mut body = vec![0; header("content-length: ").map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body)?;
    let mut words = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.split(' ');
    let (method, target) = (words.next().unwrap(), words.next().unwrap());
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let authorization = header("authorization: ");
    let asked = format!(
        "{method} {target} {} {}",
        authorization.unwrap_or_default(),
        String::from_utf8_lossy(&body)
    );
    let asked = asked.trim();
    let token = |value: serde_json::Value| (200, value.to_string().into_bytes());
    let (status, answer) = match (method, path) {
        _ if asked.contains("client_secret=wrong") => (401, Vec::new()),
        ("GET", "/github") => token(json!({ "value": asked })),
        ("POST", "/pipelines") => token(json!({ "oidcToken": asked })),
        ("GET", "/metadata" | "/other-metadata") => {
            token(json!({ "access_token": asked, "expires_on": "4102444800" }))
        }
        ("POST", "/tenant/oauth2/v2.0/token") => {
            token(json!({ "access_token": asked, "expires_in": 3600 }))
        }
        _ => {
            let mut azure = azure.lock().unwrap();
            azure
                .credentials
                .push(authorization.unwrap_or(query).into());
            match (method, azure.blobs.get(path).cloned()) {
                ("PUT", _) => {
                    azure.blobs.insert(path.into(), body);
                    (201, Vec::new())
                }
                ("DELETE", _) => (202, Vec::new()),
                (_, Some(blob)) => (200, blob),
                (_, None) => (404, Vec::new()),
            }
        }
    };
    let length = answer.len();
    write!(
        stream,
        "HTTP/1.1 {status} -\r\ncontent-length: {length}\r\nconnection: close\r\n\r\n"
    )?;
    stream.write_all(&answer)
}

/// Runs `validate` with these variables, in which URL is the stand-ins' address. `az` is logged in
/// unless LOGGED_OUT is set. Returns what the store was sent, and stderr.
fn validate(project: &mut Project, variables: &str) -> (Vec<String>, String) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let azure = Arc::new(Mutex::default());
    let served = Arc::clone(&azure);
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let _ = answer(&stream, &served);
        }
    });
    project.script(
        "../bin/az",
        r#"[ -z "$LOGGED_OUT" ] || exit 1
echo "{\"accessToken\": \"az $*\", \"expires_on\": 4102444800, \"tokenType\": \"Bearer\"}""#,
    );
    project
        .env("TFRELAY_CACHE_SECRET", "0123456789abcdef0123456789abcdef")
        .env("AZURE_AUTHORITY_HOST", &url)
        .env("AZURE_IMDS_ENDPOINT", format!("{url}/metadata"));
    let port = url.rsplit(':').next().unwrap();
    let options = format!(
        "--trust-cache * --cache-dir ../{port} --remote-cache azblob://cache?account=team&endpoint={url}&timeout=1m"
    );
    let mut command = project.relayed_command(&options, "validate");
    for (name, value) in variables.split(' ').filter_map(|it| it.split_once('=')) {
        command.env(name, value.replace("URL", &url));
    }
    let stderr = tfrelay_tests::run(&mut command).success().stderr.clone();
    let credentials = std::mem::take(&mut azure.lock().unwrap().credentials);
    (credentials, stderr)
}

fn project() -> Project {
    Project::with(
        Core::Terraform,
        r#"resource "sdk_thing" "a" { name = "a" }"#,
    )
}

fn assert_sends(project: &mut Project, variables: &str, parts: &[&str]) {
    let (credentials, stderr) = validate(project, variables);
    assert!(
        stderr.is_empty() && !credentials.is_empty(),
        "{variables}: {stderr}"
    );
    for sent in credentials {
        assert!(
            parts.iter().all(|it| sent.contains(it)),
            "{variables}: {sent}"
        );
    }
}

const CLIENT: &str = "ARM_TENANT_ID=tenant ARM_CLIENT_ID=client";

#[test]
fn it_uses_the_login_of_the_cli_and_then_the_machines_identity() {
    let mut project = project();
    let from_cli = "Bearer az account get-access-token --resource https://storage.azure.com/";
    // As after `azure/login`, in a job that names its client, and whose secrets aren't defined.
    let job = format!("{CLIENT} ARM_CLIENT_SECRET= ARM_ACCESS_KEY= AZURE_STORAGE_SAS_TOKEN=");
    assert_sends(&mut project, &job, &[from_cli]);
    assert_sends(&mut project, "LOGGED_OUT=1", &["GET /metadata"]);
    assert_sends(&mut project, "ARM_USE_CLI=false", &["GET /metadata"]);
    let managed = format!("{CLIENT} ARM_USE_MSI=true ARM_MSI_ENDPOINT=URL/other-metadata");
    assert_sends(
        &mut project,
        &managed,
        &["GET /other-metadata", "client_id=client"],
    );
}

#[test]
fn it_uses_the_backends_service_principal() {
    let mut project = project();
    project.write("../secret", "\u{feff}saved\r\n");
    for (variables, part) in [
        ("ARM_CLIENT_SECRET=given", "client_secret=given&"),
        (
            "ARM_CLIENT_SECRET_FILE_PATH=../secret",
            "client_secret=saved&",
        ),
        (
            "ARM_USE_OIDC=true ARM_OIDC_TOKEN_FILE_PATH=../secret",
            "client_assertion=saved&",
        ),
        (
            "ARM_USE_OIDC=true ACTIONS_ID_TOKEN_REQUEST_URL=URL/github?v=2 ACTIONS_ID_TOKEN_REQUEST_TOKEN=job",
            "github%3Fv%3D2%26audience%3Dapi%253A%252F%252FAzureADTokenExchange+Bearer+job&",
        ),
        (
            "ARM_USE_OIDC=1 ARM_OIDC_REQUEST_URL=URL/pipelines ARM_OIDC_REQUEST_TOKEN=job ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID=link",
            "serviceConnectionId%3Dlink+Bearer+job&",
        ),
    ] {
        let variables = format!("{CLIENT} {variables}");
        assert_sends(
            &mut project,
            &variables,
            &["Bearer POST /tenant", "client_id=client", part],
        );
    }
}

#[test]
fn the_caches_own_credentials_come_before_the_backends_key() {
    let mut project = project();
    let key = "ARM_ACCESS_KEY=ZHVtbXk=";
    assert_sends(&mut project, key, &["SharedKey team:"]);
    assert_sends(
        &mut project,
        "AZURE_STORAGE_ACCOUNT_KEY=ZHVtbXk= ARM_SAS_TOKEN=sig=state",
        &["SharedKey team:"],
    );
    assert_sends(&mut project, "ARM_SAS_TOKEN=?sig=state", &["sig=state"]);
    let own = "AZURE_TENANT_ID=tenant AZURE_CLIENT_ID=own AZURE_CLIENT_SECRET=given";
    assert_sends(&mut project, &format!("{key} {own}"), &["client_id=own"]);
}

#[test]
fn a_refused_login_warns_and_no_other_identity_is_tried() {
    let mut project = project();
    let wrong = format!("{CLIENT} ARM_CLIENT_SECRET=wrong");
    for variables in [&*wrong, "LOGGED_OUT=1 ARM_USE_MSI=false"] {
        let (credentials, stderr) = validate(&mut project, variables);
        assert!(credentials.is_empty(), "{credentials:?}");
        assert!(stderr.contains("check its URL and credentials"), "{stderr}");
    }
}
