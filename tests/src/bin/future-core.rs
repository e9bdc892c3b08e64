//! Stands in for a core of a later protocol, and for a broken one. Run as `future-core validate`
//! behind tfrelay, it fails unless the fixture's `FutureEcho` gets through whole, and a
//! cancellation does too.

use bytes::Bytes;
use h2::client::SendRequest;
use rustix::process::{Resource, Rlimit, getppid, prlimit};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;

const LARGEST: usize = 256 << 20;
/// Less than one such message.
const MEMORY_CAP: u64 = 192 << 20;

/// A frame whose message is `length` bytes of fields that no schema knows.
fn frame(length: usize) -> Bytes {
    let mut frame = [&[0][..], &(length as u32).to_be_bytes(), &[0x0a]].concat();
    // The field's length, as a varint padded to five bytes.
    frame.extend((0..5).map(|index| {
        ((length - 6) >> (7 * index)) as u8 & 0x7f | if index < 4 { 0x80 } else { 0 }
    }));
    frame.resize(5 + length, b'x');
    frame.into()
}

/// Sends each message only once the one before it has come back. Returns the trailers.
async fn call(client: &mut SendRequest<Bytes>, path: &str, messages: &[Bytes]) -> http::HeaderMap {
    let request = http::Request::post(format!("http://localhost{path}"))
        .header("content-type", "application/grpc");
    let (response, mut sender) = client
        .send_request(
            request.header("fixture-note", "kept").body(()).unwrap(),
            false,
        )
        .unwrap();
    let (mut response, mut started) = (Some(response), None);
    for message in messages {
        sender.send_data(message.clone(), false).unwrap();
        if let Some(response) = response.take() {
            started = Some(response.await.unwrap());
        }
        let (body, mut expected) = (started.as_mut().unwrap().body_mut(), &message[..]);
        while !expected.is_empty() {
            let data = body.data().await.unwrap().unwrap();
            body.flow_control().release_capacity(data.len()).unwrap();
            expected = expected.strip_prefix(&data[..]).expect("the echo differs");
        }
    }
    sender.send_data(Bytes::new(), true).unwrap();
    let mut response = match response {
        Some(response) => response.await.unwrap(),
        None => started.unwrap(),
    };
    while response.body_mut().data().await.is_some() {}
    response
        .body_mut()
        .trailers()
        .await
        .unwrap()
        .unwrap_or_else(|| response.headers().clone())
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let entries: serde_json::Value =
        serde_json::from_str(&std::env::var("TF_REATTACH_PROVIDERS").unwrap()).unwrap();
    let entry = entries.as_object().unwrap().values().next().unwrap();
    let connect = async || {
        UnixStream::connect(entry["Addr"]["String"].as_str().unwrap())
            .await
            .unwrap()
    };
    let path = |method| format!("/tfplugin{}.Provider/{method}", entry["ProtocolVersion"]);

    let (mut client, connection) = h2::client::handshake(connect().await).await.unwrap();
    tokio::spawn(connection);
    for garbage in [
        &b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"[..],
        b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\xff\xff\xff\x01\x00\x00\x00\x00\x00",
    ] {
        let mut broken = connect().await;
        broken.write_all(garbage).await.unwrap();
        let _ = broken.read_to_end(&mut Vec::new()).await;
    }
    // A gRPC frame that promises more than it brings is the provider's to refuse.
    let request = http::Request::post(format!("http://localhost{}", path("ReadResource")))
        .header("content-type", "application/grpc");
    let (response, mut sender) = client
        .send_request(request.body(()).unwrap(), false)
        .unwrap();
    sender.send_data(frame(100).slice(..50), true).unwrap();
    assert_ne!(response.await.unwrap().headers()["grpc-status"], "0");
    assert_eq!(
        call(&mut client, &path("NoSuchMethod"), &[]).await["grpc-status"],
        "12"
    );

    // The provider is running by now, so the cap binds tfrelay alone.
    prlimit(
        getppid(),
        Resource::Data,
        Rlimit {
            current: Some(MEMORY_CAP),
            maximum: Some(MEMORY_CAP),
        },
    )
    .unwrap();
    let trailers = call(
        &mut client,
        &path("FutureEcho"),
        &[frame(10), frame(LARGEST), frame(20)],
    )
    .await;
    assert_eq!(
        [&trailers["grpc-status"], &trailers["fixture-note"]],
        ["0", "kept"]
    );

    let request = http::Request::post(format!("http://localhost{}", path("ImportResourceState")))
        .header("content-type", "application/grpc");
    let (_response, mut sender) = client
        .send_request(request.body(()).unwrap(), false)
        .unwrap();
    sender.send_data(Bytes::from_static(&[0; 5]), true).unwrap();
    until_journal_has("waiting").await;
    sender.send_reset(h2::Reason::CANCEL);
    until_journal_has("cancelled").await;
}

async fn until_journal_has(event: &'static str) {
    let journal = std::env::var("FIXTURE_JOURNAL").unwrap();
    let has = move || std::fs::read_to_string(&journal).unwrap().contains(event);
    tokio::task::spawn_blocking(move || tfrelay_tests::wait_until(event, has))
        .await
        .unwrap();
}
