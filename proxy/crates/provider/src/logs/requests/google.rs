//! google's plain lines. With `TF_LOG=DEBUG` it dumps each attempt and each answer. Without, it only
//! quotes the answers that it will retry.
//!
//! No line names a call, and no answer its request. So an answer goes to the oldest request that it
//! fits best: a refusal names its service, and most objects their path.

use std::time::SystemTime;

use super::{Answered, RequestEvent, Sent, class_of, code, http, seconds};

const UNKNOWN_SERVICE: &str = "Google Cloud";
/// Compute and a few older services refuse with status 403 and one of these.
const THROTTLING_REASONS: [&str; 3] = [
    "rateLimitExceeded",
    "userRateLimitExceeded",
    "RATE_LIMIT_EXCEEDED",
];
/// With more waiting for an answer, the oldest is left out.
const MOST_OPEN: usize = 2048;

/// What the next lines are.
#[derive(Default)]
enum Part {
    #[default]
    Other,
    RequestLine,
    Host {
        method: String,
        path: String,
    },
    StatusLine,
    Answer(Clues),
}

struct Clues {
    answer: Answered,
    is_in_body: bool,
    service: Option<String>,
    /// From `projects/` on.
    object: Option<String>,
}

struct Open {
    exchange: u64,
    service: String,
    path: String,
    is_get: bool,
}

#[derive(Default)]
pub struct GoogleLog {
    part: Part,
    has_dumps: bool,
    exchanges: u64,
    open: Vec<Open>,
}

impl GoogleLog {
    pub fn read(&mut self, line: &[u8]) -> Vec<RequestEvent> {
        if line.starts_with(b"{\"@") {
            return Vec::new();
        }
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end();
        let entry = http::after_date(line);
        if entry.is_none() && !line.starts_with("-----") {
            return Vec::from_iter(self.dump(line));
        }
        let mut events = match std::mem::take(&mut self.part) {
            Part::Answer(clues) if self.has_dumps => Vec::from_iter(self.answered(clues)),
            Part::Answer(clues) => self.refused(clues).map_or(Vec::new(), Vec::from),
            _ => Vec::new(),
        };
        events.extend(entry.and_then(|entry| self.entry(entry.strip_prefix("[DEBUG] ")?)));
        events
    }

    /// An entry's first line.
    fn entry(&mut self, line: &str) -> Option<RequestEvent> {
        let errors = [
            "Dismissed an error as retryable. ",
            "Retry Transport: Stopping retries, last request failed with non-retryable error: ",
        ];
        match line {
            "Google API Request Details:" => {
                (self.part, self.has_dumps) = (Part::RequestLine, true)
            }
            "Google API Response Details:" => self.part = Part::StatusLine,
            _ if !errors.iter().any(|error| line.starts_with(error)) => {}
            _ if line.contains("googleapi: ") => {
                let (_, status) = line.split_once(" with body: ")?;
                if !self.has_dumps {
                    self.part = Part::Answer(Clues::new(http::status_line(status)?));
                }
            }
            // The layer above the transport repeats its errors, with their URL.
            _ if line.contains("\"http") || self.open.is_empty() => {}
            _ => {
                let class = class_of(line.as_bytes());
                let is_reset = ["EOF", "connection reset"]
                    .iter()
                    .any(|it| line.contains(it));
                if class != "network error" || is_reset || line.starts_with(errors[1]) {
                    let exchange = self.open.remove(0).exchange;
                    return Some(RequestEvent::NetworkError(class, Some(exchange)));
                }
            }
        }
        None
    }

    /// One of an entry's further lines.
    fn dump(&mut self, line: &str) -> Option<RequestEvent> {
        match &mut self.part {
            Part::Answer(clues) => clues.read(line),
            Part::Other => {}
            _ if line.starts_with("---[") => {}
            _ => match std::mem::take(&mut self.part) {
                Part::RequestLine => {
                    let (method, path) = http::request_line(line)?;
                    let (method, path) = (method.into(), path.into());
                    self.part = Part::Host { method, path };
                }
                Part::Host { method, path } => {
                    return self.sent(&method, http::header(line, "host")?, path);
                }
                _ => self.part = Part::Answer(Clues::new(http::status_line(line)?)),
            },
        }
        None
    }

    fn sent(&mut self, method: &str, host: &str, target: String) -> Option<RequestEvent> {
        self.exchanges += 1;
        let service = service_of_host(host).or_else(|| service_of_path(&target));
        let service = service.unwrap_or(UNKNOWN_SERVICE);
        let mut sent = Sent::new(SystemTime::now(), self.exchanges, service, method)?;
        if self.open.len() == MOST_OPEN {
            self.open.remove(0);
        }
        self.open.push(Open {
            exchange: sent.exchange,
            service: sent.service.clone(),
            path: target.split('?').next()?.into(),
            is_get: method == "GET",
        });
        sent.target = target;
        Some(RequestEvent::Sent(sent.into()))
    }

    fn answered(&mut self, mut clues: Clues) -> Option<RequestEvent> {
        // Of equal ones, `max_by_key` gives the last.
        let newest_first = self.open.iter().enumerate().rev();
        let (position, _) = newest_first.max_by_key(|(_, open)| clues.fit(open))?;
        clues.answer.exchange = self.open.remove(position).exchange;
        Some(RequestEvent::Answered(clues.answer))
    }

    /// A refusal whose request went unseen, so its method and its attempt are unknown.
    fn refused(&mut self, clues: Clues) -> Option<[RequestEvent; 2]> {
        let mut answer = Some(clues.answer).filter(|answer| answer.throttled)?;
        self.exchanges += 1;
        answer.exchange = self.exchanges;
        let service = clues.service.as_deref().unwrap_or(UNKNOWN_SERVICE);
        let sent = Sent {
            operation: "unknown".into(),
            http_method: "_OTHER",
            attempt: Some((1, 1)),
            target: service.into(),
            ..Sent::new(answer.at, answer.exchange, service, "GET")?
        };
        Some([
            RequestEvent::Sent(sent.into()),
            RequestEvent::Answered(answer),
        ])
    }
}

impl Clues {
    fn new(status: u16) -> Self {
        Self {
            answer: Answered::new(SystemTime::now(), 0, status),
            is_in_body: false,
            service: None,
            object: None,
        }
    }

    fn read(&mut self, line: &str) {
        let answer = &mut self.answer;
        if !self.is_in_body {
            self.is_in_body = line.is_empty();
            if let Some(wait) = http::header(line, "retry-after").filter(|_| answer.status >= 400) {
                answer.retry_after = seconds(wait);
            }
        } else if answer.status >= 400 {
            if let Some(reason) = http::json_text(line, "reason").and_then(code) {
                answer.throttled |= answer.status == 403 && THROTTLING_REASONS.contains(&&*reason);
                if answer.code.is_empty() {
                    answer.code = reason;
                }
            }
            let in_message = || line.split_once(" of service '")?.1.split('\'').next();
            let host = http::json_text(line, "service").or_else(in_message);
            if let Some(service) = host.and_then(service_of_host) {
                self.service = Some(service.into());
            }
        } else if self.object.is_none() && !line.starts_with("   ") {
            // A line that is indented further is about a part of the object.
            let texts = ["name", "selfLink"]
                .into_iter()
                .filter_map(|key| http::json_text(line, key));
            let mut paths = texts.filter_map(|text| text.get(text.find("projects/")?..));
            self.object = paths.next().map(Into::into);
        }
    }

    fn fit(&self, open: &Open) -> u8 {
        let kind = |object: &str| object.rfind('/').map_or(0, |at| at + 1);
        match (&self.service, &self.object) {
            (Some(service), _) => (*service == open.service).into(),
            (_, Some(object)) if open.path.ends_with(object) => 2,
            (_, Some(object)) => open.path.contains(&object[..kind(object)]).into(),
            // Such as a policy, which is read by a POST.
            _ => (self.answer.status < 400 && !open.is_get).into(),
        }
    }
}

/// A region or a private endpoint may be joined to the name: `europe-west1-run`, `storage-ours.p`.
fn service_of_host(host: &str) -> Option<&str> {
    let name = host.split(':').next()?.strip_suffix(".googleapis.com")?;
    let mut words = name.split('.').next()?.split('-');
    let service = if name.ends_with(".p") {
        words.next()
    } else {
        words.next_back()
    };
    service.filter(|service| *service != "www")
}

/// From `/storage/v1/`, where the host doesn't say.
fn service_of_path(path: &str) -> Option<&str> {
    let mut parts = path.split('/').skip(1);
    let (service, version) = (parts.next()?, parts.next()?);
    let is_version = version == "beta" || version.strip_prefix('v')?.starts_with(char::is_numeric);
    let is_word = !service.is_empty() && service.bytes().all(|byte| byte.is_ascii_lowercase());
    (is_version && is_word).then_some(service)
}
