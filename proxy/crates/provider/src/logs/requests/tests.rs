use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tfrelay_known_providers::RequestLogForm::{Aws, Azure, Sdk};

use super::*;

fn line(fields: Value) -> String {
    let mut line = json!({"@timestamp": "2026-01-02T03:04:05.000006+01:00", "tf_req_id": "r", "tf_rpc": "ReadResource", "tf_resource_type": "t"});
    line.as_object_mut()
        .unwrap()
        .extend(fields.as_object().unwrap().clone());
    line.to_string()
}

fn aws_answer(status: u16, body: &str) -> String {
    line(
        json!({"@message": "HTTP Response Received", "rpc.method": "IAM/GetRole", "http.status_code": status, "http.response.body": body}),
    )
}

fn events(form: RequestLogForm, text: &str) -> Vec<RequestEvent> {
    let mut log = RequestLog::new(form, "p");
    text.lines()
        .flat_map(|line| log.read(line.as_bytes()))
        .collect()
}

const AZURE: &str = "[DEBUG] AzureRM Request: \nGET /subscriptions/s?v=1 HTTP/1.1\nHost: h\n\n[DEBUG] GET https://h/subscriptions/s?v=1\n\
    [DEBUG] GET https://h/subscriptions/s?v=1 (status: 429): retrying in 1m30s (24 left)\n\
    [ERR] GET https://h/subscriptions/s?v=1 request failed: dial tcp: connection refused\n\
    [DEBUG] AzureRM Response for https://h/subscriptions/s?v=1: \nHTTP/2.0 200 OK\n";

#[test]
fn each_version_of_aws_names_the_operation_in_its_own_way() {
    for mut fields in [
        json!({"rpc.method": "IAM/GetRole"}),
        json!({"rpc.service": "IAM", "rpc.method": "GetRole"}),
        json!({"aws.service": "IAM", "aws.operation": "GetRole"}),
    ] {
        fields["@message"] = "HTTP Request Sent".into();
        fields["http.method"] = "POST".into();
        fields["http.request.header.amz_sdk_request"] = "ttl=1; attempt=2; max=25".into();
        let text = line(fields) + "\n" + &aws_answer(200, "");
        let [RequestEvent::Sent(sent), RequestEvent::Answered(answer)] = &events(Aws, &text)[..]
        else {
            panic!("{text}")
        };
        assert_eq!(
            (&*sent.service, &*sent.operation, sent.attempt),
            ("IAM", "GetRole", Some((2, 25)))
        );
        assert_eq!((sent.exchange, &*sent.type_name), (answer.exchange, "t"));
    }
}

#[test]
fn an_aws_error_is_kept_as_its_code_alone() {
    for (status, body, code, throttled) in [
        (
            400,
            "<E><Code>Throttling</Code><Message>canary</Message></E>",
            "Throttling",
            true,
        ),
        (
            400,
            r#"{"message":"<Code>canary</Code>","__type":"a.b#ThrottlingException"}"#,
            "ThrottlingException",
            true,
        ),
        (400, r#"{"message":"<Code>canary</Code>"}"#, "", false),
        (403, "<E><Code>the canary is denied</Code></E>", "", false),
        (
            404,
            "<E><Code>NoSuchEntity</Code></E>",
            "NoSuchEntity",
            false,
        ),
        (200, "<E><Code>Throttling</Code></E>", "", false),
        (429, "canary", "", true),
    ] {
        let [RequestEvent::Answered(answer)] = &events(Aws, &aws_answer(status, body))[..] else {
            panic!("{body}")
        };
        assert_eq!(
            (&*answer.code, answer.throttled),
            (code, throttled),
            "{body}"
        );
    }
}

#[test]
fn an_azure_retry_ends_one_attempt_and_begins_the_next() {
    use RequestEvent::{Answered, NetworkError, Sent};
    let events = events(Azure, AZURE);
    let [
        Sent(first),
        Answered(refusal),
        Sent(second),
        NetworkError(class, of),
        Answered(last),
    ] = &events[..]
    else {
        panic!("{events:?}")
    };
    assert_eq!(
        [
            refusal.exchange,
            second.exchange,
            of.unwrap(),
            last.exchange
        ],
        [first.exchange; 4]
    );
    assert_eq!(
        (refusal.throttled, last.status, *class),
        (true, 200, "connection refused")
    );
    assert_eq!(second.at, refusal.at + Duration::from_secs(90));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_line_gives_plain_names_or_nothing(which in 0..4usize, edits in prop::collection::vec((any::<prop::sample::Index>(), 0..9usize, "[ -~é\u{1b}\n]{0,6}"), 0..4)) {
        let (form, text) = match which {
            0 => (Aws, aws_answer(400, "<E><Code>Throttling</Code></E>")),
            1 => (Aws, line(json!({"@message": "HTTP Request Sent", "rpc.method": "S3/Get", "http.method": "GET", "aws.region": "r"}))),
            2 => (Sdk, line(json!({"tf_http_op_type": "response", "tf_http_trans_id": "x", "tf_http_res_status_code": 403, "Retry-After": "1"}))),
            _ => (Azure, AZURE.into()),
        };
        let mut bytes = text.into_bytes();
        for (at, cut, text) in &edits {
            let at = at.index(bytes.len());
            bytes.splice(at..(at + cut).min(bytes.len()), text.bytes());
        }
        let mut log = RequestLog::new(form, "p");
        let events = Vec::from_iter(bytes.split(|byte| *byte == b'\n').flat_map(|line| log.read(line)));
        prop_assert!(!edits.is_empty() || !events.is_empty());
        for event in events {
            let kept = match event {
                RequestEvent::Sent(it) => [it.method, it.type_name, it.service, it.operation, it.region].concat(),
                RequestEvent::Answered(it) => it.code,
                _ => String::new(),
            };
            prop_assert!(kept.chars().all(|it| it.is_ascii_alphanumeric() || " ._-".contains(it)), "{}", kept);
        }
    }
}
