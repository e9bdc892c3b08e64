//! From a refusal in a provider's log to a copy of the read that sleeps.

use tfrelay_known_providers::RequestLogForm;
use tfrelay_provider::logs::requests::RequestLog;
use tokio::time::sleep;

use super::*;

/// One read, whose first request is refused.
#[derive(Clone, Copy)]
struct Case {
    address: &'static str,
    is_stopped: bool,
    method: &'static str,
    type_name: &'static str,
    operation: &'static str,
    status: u16,
    retry_after: &'static str,
    limits: &'static str,
    shared_limit: Option<&'static str>,
    /// Of the call and of its copy: the seconds that each takes, and whether it succeeds.
    tries: [(u32, bool); 2],
}

const SLEEPER: Case = Case {
    address: "registry.terraform.io/hashicorp/aws",
    is_stopped: false,
    method: READ,
    type_name: "thing",
    operation: "IAM/GetRole",
    status: 429,
    retry_after: "",
    limits: "",
    shared_limit: None,
    tries: [(60, true), (1, true)],
};

#[derive(Debug, PartialEq)]
struct Outcome {
    /// The index of the try whose answer core got, unless that was an error.
    winner: Option<u8>,
    seconds: u64,
    tries: usize,
}

impl Case {
    async fn start(self) -> (Core, Outcome) {
        let mut setup = Setup::new().limited(self.limits).with(|it| {
            it.read_ahead = all();
            it.shared_limits = Vec::from_iter(self.shared_limit.map(|it| it.parse().unwrap()));
        });
        setup.address = self.address;
        let (provider, sent) = (setup.provider(), AtomicUsize::new(0));
        let fake = Fake::new(move |call, _| {
            if call.method_name() != self.method {
                return (Duration::ZERO, Vec::new());
            }
            let index = sent.fetch_add(1, SeqCst);
            match self.tries[index] {
                (seconds, true) => (SECOND * seconds, field(99, &[index as u8])),
                (seconds, false) => (SECOND * seconds, error(self.method)),
            }
        });
        let core = Core::configured(&provider, &fake).await;
        core.watch_log(&provider);
        let (request, began) = (field(1, self.type_name.as_bytes()), Instant::now());
        let (answer, ()) = tokio::join!(core.ask(self.method, &request), async {
            sleep(SECOND / 10).await;
            self.log(&provider.run.api);
            if self.is_stopped {
                core.ask(STOP, b"").await;
            }
        });
        let answer = answer.filter(|it| !method(self.method).failed(it));
        let outcome = Outcome {
            winner: answer.and_then(|it| it.last().copied()),
            seconds: began.elapsed().as_secs(),
            tries: fake.count(self.method),
        };
        (core, outcome)
    }

    fn log(self, api: &ApiRequests) {
        let mut log = RequestLog::new(RequestLogForm::Aws, "p");
        for message in ["HTTP Request Sent", "HTTP Response Received"] {
            let line = json!({"@message": message, "@level": "debug", "@timestamp": "2026-01-02T03:04:05.000006Z",
                "tf_req_id": "1", "tf_rpc": self.method, "tf_resource_type": self.type_name,
                "rpc.method": self.operation, "http.method": "POST", "http.status_code": self.status,
                "http.response.header.retry_after": self.retry_after});
            for event in log.read(line.to_string().as_bytes()) {
                api.note_request(1, event);
            }
        }
    }
}

fn outcome(winner: Option<u8>, seconds: u64, tries: usize) -> Outcome {
    Outcome {
        winner,
        seconds,
        tries,
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_answer_counts_unless_it_is_a_copys_error() {
    for (tries, expected) in [
        ([(60, true), (1, true)], outcome(Some(1), 2, 2)),
        ([(60, false), (1, true)], outcome(Some(1), 2, 2)),
        ([(5, true), (60, true)], outcome(Some(0), 5, 2)),
        ([(60, true), (1, false)], outcome(Some(0), 60, 2)),
        ([(5, false), (60, true)], outcome(None, 5, 2)),
    ] {
        assert_eq!(Case { tries, ..SLEEPER }.start().await.1, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn no_copy_goes_where_it_could_have_an_effect_or_break_a_limit() {
    let changes: [fn(&mut Case); 9] = [
        |it| it.address = "host/example/unknown",
        |it| it.is_stopped = true,
        |it| it.method = READ_DATA,
        |it| it.type_name = "aws_iam_instance_profile",
        |it| it.operation = "IAM/DeleteRole",
        |it| it.status = 200,
        |it| it.limits = "aws=5",
        |it| it.limits = "aws=1/h",
        |it| it.shared_limit = Some("aws=5"),
    ];
    for (index, change) in changes.into_iter().enumerate() {
        let mut case = SLEEPER;
        change(&mut case);
        assert_eq!(case.start().await.1, outcome(Some(0), 60, 1), "{index}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_loser_is_cancelled() {
    for tries in [[(60, true), (1, true)], [(5, true), (60, true)]] {
        let (core, outcome) = Case { tries, ..SLEEPER }.start().await;
        assert_eq!(
            (outcome.tries, Arc::strong_count(&core.fake.in_flight)),
            (2, 1)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_copy_waits_for_retry_after() {
    for status in [429, 500] {
        let case = Case {
            status,
            retry_after: "30",
            ..SLEEPER
        };
        assert_eq!(case.start().await.1, outcome(Some(1), 31, 2), "{status}");
    }
}
