//! The samples are what real providers wrote, against the fixtures' mocks.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use tfrelay_known_providers::RequestLogForm::{
    Aws, Azure, AzureAd, Cloudflare, Google, Kubernetes, Sdk,
};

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
    [DEBUG] AzureRM Response for https://h/subscriptions/s?v=1: \nHTTP/2.0 200 OK\n\n";
const AZURE_3: &str = include_str!("samples/azurerm-3.log");
const AZURE_4: &str = include_str!("samples/azurerm-4.log");
const AZURE_AD: &str = include_str!("samples/azuread.log");
const CBOR: &str = include_str!("samples/aws-cbor.log");
const GOOGLE_DUMPS: &str = include_str!("samples/google-dumps.log");
const GOOGLE_REFUSALS: &str = include_str!("samples/google-refusals.log");

/// A line for each answer, with the request that it belongs to.
fn exchanges(form: RequestLogForm, text: &str) -> Vec<String> {
    let (mut open, mut lines) = (Vec::<Box<Sent>>::new(), Vec::new());
    for event in events(form, text) {
        let (exchange, outcome) = match event {
            RequestEvent::Sent(sent) => {
                open.push(sent);
                continue;
            }
            RequestEvent::Answered(it) => {
                let wait = it.retry_after.map_or(String::new(), |it| format!("{it:?}"));
                let refused = if it.throttled { "refused" } else { "" };
                let wide = if it.is_subscription_wide { "wide" } else { "" };
                (
                    it.exchange,
                    format!("{} {} {refused} {wide} {wait}", it.status, it.code),
                )
            }
            RequestEvent::NetworkError(class, exchange) => (exchange.unwrap(), class.into()),
            RequestEvent::LongLine => unreachable!(),
        };
        let sent = open.remove(open.iter().position(|it| it.exchange == exchange).unwrap());
        let writes = if sent.writes { "writes" } else { "" };
        let line = format!("{} {} {writes} {outcome}", sent.service, sent.operation);
        lines.push(Vec::from_iter(line.split_whitespace()).join(" "));
    }
    lines
}

/// Made after `internal/logging/logging.go` of cloudflare 5.22.
fn cloudflare() -> String {
    let messages = [
        "\nGET /client/v4/zones/canary HTTP/1.1\n> authorization: [redacted]",
        "\n< HTTP/2.0 429 Too Many Requests\n< retry-after: 7\n<\n\n{}\n\n",
        "\nPATCH /client/v4/zones/canary HTTP/1.1\n> accept: application/json\n>\n\n{}\n\n",
        "\n< HTTP/2.0 403 Forbidden\n< server: cloudflare\n<\n\n< retry-after: 9\n\n",
    ];
    messages.map(|it| line(json!({"@message": it}))).join("\n")
}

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

#[test]
fn a_cbor_refusal_is_known_by_its_header_or_its_body() {
    let refused = |code| {
        [format!(
            "CloudWatch ListManagedInsightRules 400 {code} refused"
        )]
    };
    assert_eq!(exchanges(Aws, CBOR), refused("Throttling"));
    let body_alone = CBOR.replace("x_amzn_query_error", "other");
    assert_eq!(exchanges(Aws, &body_alone), refused("ThrottlingException"));
    let short = body_alone.replace("x1com.amazon.coral.availability#", "s");
    assert_eq!(exchanges(Aws, &short), refused("ThrottlingException"));
}

#[test]
fn an_aws_operation_writes_by_its_verb() {
    let writes = |operation: &str| {
        let fields = json!({"@message": "HTTP Request Sent", "rpc.method": format!("S/{operation}"), "http.method": "PUT"});
        matches!(&events(Aws, &line(fields))[..], [RequestEvent::Sent(sent)] if sent.writes)
    };
    for operation in [
        "CreateRole",
        "BatchDeleteImage",
        "AdminSetUserPassword",
        "DeleteToken",
    ] {
        assert!(writes(operation), "{operation}");
    }
    for operation in [
        "GetRole",
        "BatchGetItem",
        "CreateSession",
        "CreateToken",
        "Settings",
        "AssumeRole",
    ] {
        assert!(!writes(operation), "{operation}");
    }
}

#[test]
fn azurerm_3_dumps_each_attempt_in_a_json_line() {
    assert_eq!(
        exchanges(Azure, AZURE_3),
        [
            "Resource Manager GET 404 ResourceNotFound",
            "Resource Manager PUT writes 429 SubscriptionRequestsThrottled refused wide 1s",
            "Resource Manager PUT writes 200",
        ]
    );
    let by_its_service = AZURE_3.replace("SubscriptionRequestsThrottled", "TooManyRequests");
    assert!(exchanges(Azure, &by_its_service)[1].ends_with("TooManyRequests refused 1s"));
}

#[test]
fn azurerm_4_blames_the_subscription_only_while_that_is_spent() {
    assert_eq!(
        exchanges(Azure, &AZURE_4.replace("Reads: 1", "Reads: 249")),
        [
            "Microsoft.ManagedIdentity GET 404 ResourceNotFound",
            "Microsoft.ManagedIdentity PUT writes 429 refused 2s",
            "Microsoft.ManagedIdentity PUT writes 200",
            "Microsoft.ManagedIdentity GET 429 refused 2s",
            "Microsoft.ManagedIdentity GET 200",
        ]
    );
    assert!(exchanges(Azure, AZURE_4)[1].ends_with("refused wide 2s"));
}

#[test]
fn azuread_gives_a_wait_only_where_it_cannot_be_the_clients_own() {
    assert_eq!(
        exchanges(AzureAd, AZURE_AD),
        [
            "Microsoft Graph GET 429 refused",
            "Microsoft Graph GET 429 refused 1s",
            "Microsoft Graph GET 200",
        ]
    );
}

#[test]
fn an_azure_service_is_the_last_resource_provider() {
    for (path, service) in [
        (
            "/subscriptions/s/providers/Microsoft.Network/dnsZones/z/providers/microsoft.insights/x/y",
            "Microsoft.Insights",
        ),
        (
            "//subscriptions/s/resourceGroups/providers/providers/Microsoft.Web/sites/providers/canary.test",
            "Microsoft.Web",
        ),
        (
            "/subscriptions/s/providers?$filter=/providers/canary.test",
            "Resource Manager",
        ),
        ("/secrets/providers/canary.test", "data plane"),
    ] {
        let text = format!("[DEBUG] AzureRM Request: \nGET {path} HTTP/1.1");
        assert!(
            matches!(&events(Azure, &text)[..], [RequestEvent::Sent(sent)] if sent.service == service),
            "{path}"
        );
    }
}

#[test]
fn a_retry_for_an_azure_token_opens_no_request() {
    let retry = "[DEBUG] POST https://h/t/oauth2/v2.0/token (status: 429): retrying in 1s (4 left)";
    assert_eq!(events(Azure, retry), []);
}

#[test]
fn googles_answers_find_their_requests_out_of_order() {
    assert_eq!(
        exchanges(Google, GOOGLE_DUMPS),
        [
            "pubsub PUT writes 200",
            "compute POST 403 rateLimitExceeded refused",
            "pubsub PUT writes 200",
        ]
    );
    let denied = GOOGLE_DUMPS.replace("rateLimitExceeded", "quotaExceeded");
    assert_eq!(
        exchanges(Google, &denied)[1],
        "compute POST 403 quotaExceeded"
    );
}

#[test]
fn google_without_dumps_shows_each_refusal_once() {
    assert_eq!(
        exchanges(Google, GOOGLE_REFUSALS),
        [
            "pubsub unknown 429 rateLimitExceeded refused",
            "compute unknown 403 rateLimitExceeded refused",
            "compute unknown 403 rateLimitExceeded refused",
        ]
    );
}

#[test]
fn a_google_service_is_named_by_the_host_or_else_the_path() {
    for (host, path, service) in [
        ("pubsub.googleapis.com", "/v1/projects/p", "pubsub"),
        ("europe-west1-run.googleapis.com:443", "/apis/x", "run"),
        ("storage-canary.p.googleapis.com", "/b/x", "storage"),
        ("www.googleapis.com", "/compute/beta/projects/p", "compute"),
        ("canary.test", "/canary/projects/p", "Google Cloud"),
    ] {
        let text = format!(
            "2026/01/02 03:04:05 [DEBUG] Google API Request Details:\n---[ REQUEST ]---\nGET {path} HTTP/1.1\nHost: {host}\n\
             2026/01/02 03:04:05 [DEBUG] Dismissed an error as retryable. marked as timeout - dial tcp: i/o timeout"
        );
        assert_eq!(
            exchanges(Google, &text),
            [format!("{service} GET timed out")]
        );
    }
}

#[test]
fn cloudflare_logs_each_attempt_under_its_call() {
    assert_eq!(
        exchanges(Cloudflare, &cloudflare()),
        ["p GET 429 refused 7s", "p PATCH writes 403"]
    );
}

#[test]
fn kubernetes_logs_each_attempt_and_a_dry_run_writes_nothing() {
    let log = include_str!("samples/kubernetes.log");
    assert_eq!(
        exchanges(Kubernetes, log),
        ["p GET 429 refused 1s", "p GET 429 refused 1s", "p GET 200"]
    );
    let patches = log.replace(r#""GET""#, r#""PATCH""#);
    assert_eq!(exchanges(Kubernetes, &patches)[2], "p PATCH writes 200");
    let dry_runs = patches.replace("busy-canary", "a?dryRun=All");
    assert_eq!(exchanges(Kubernetes, &dry_runs)[2], "p PATCH 200");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_line_gives_plain_names_or_nothing(which in 0..11usize, edits in prop::collection::vec((any::<prop::sample::Index>(), 0..9usize, "[ -~é\u{1b}\n]{0,6}"), 0..4)) {
        let (form, text) = match which {
            0 => (Aws, aws_answer(400, "<E><Code>Throttling</Code></E>")),
            1 => (Aws, line(json!({"@message": "HTTP Request Sent", "rpc.method": "S3/Get", "http.method": "GET", "aws.region": "r"}))),
            2 => (Sdk, line(json!({"tf_http_op_type": "response", "tf_http_trans_id": "x", "tf_http_res_status_code": 403, "Retry-After": "1"}))),
            3 => (Azure, AZURE.into()),
            4 => (Azure, AZURE_3.into()),
            5 => (Azure, AZURE_4.into()),
            6 => (AzureAd, AZURE_AD.into()),
            7 => (Aws, CBOR.replace("x_amzn_query_error", "other")),
            8 => (Google, GOOGLE_DUMPS.into()),
            9 => (Google, GOOGLE_REFUSALS.into()),
            _ => (Cloudflare, cloudflare()),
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
            prop_assert!(!edits.is_empty() || !kept.contains("canary"));
            prop_assert!(kept.chars().all(|it| it.is_ascii_alphanumeric() || " ._-".contains(it)), "{}", kept);
        }
    }
}
