//! The dumps of azurerm and azuread: one for each request and one for its last answer, and a line for
//! each retry between them. They name no type or call. azurerm 4 writes them as they are, and the others
//! put each entry in a JSON line.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use serde::Deserialize;

use super::{Answered, RequestEvent, Sent, class_of, code, hash, holds, http, seconds};

/// Without a `Retry-After`, go-azure-sdk waits 1 s, 2 s, 4 s and so on, up to this.
const LONGEST_BACK_OFF: u64 = 61;
/// With fewer requests left, the subscription's own limit is taken to be what refuses.
const NEARLY_SPENT: u32 = 5;

#[derive(Deserialize)]
struct Wrapped {
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "@timestamp")]
    timestamp: String,
}

/// What the next lines are.
#[derive(Default)]
enum Part {
    #[default]
    Other,
    RequestLine,
    /// azuread names the request on the line after the heading.
    AnsweredUrl,
    StatusLine(u64),
    Headers(Answered),
    ErrorBody(Answered),
}

/// The requests for one URL that have no last answer yet.
#[derive(Default)]
struct Open {
    requests: u32,
    retries: u32,
    were_several: bool,
}

#[derive(Default)]
pub struct AzureLog {
    is_graph: bool,
    part: Part,
    open: HashMap<u64, Open>,
    /// By the latest answer that counted what it has left.
    is_subscription_spent: bool,
    events: Vec<RequestEvent>,
}

impl AzureLog {
    pub fn of_graph() -> Self {
        Self {
            is_graph: true,
            ..Self::default()
        }
    }

    pub fn read(&mut self, line: &[u8]) -> Vec<RequestEvent> {
        if line.starts_with(b"{\"@") {
            self.wrapped(line);
        } else {
            let line = String::from_utf8_lossy(line);
            let (now, line) = (SystemTime::now(), line.trim_end());
            match after_level(line) {
                Some(entry) => drop(self.entry(now, entry)),
                None => self.dump(now, line),
            }
        }
        std::mem::take(&mut self.events)
    }

    fn wrapped(&mut self, line: &[u8]) -> Option<()> {
        let marks = [
            "AzureRM Re",
            "Begin AzureAD Re",
            ": retrying in ",
            " request failed: ",
        ];
        marks.iter().find(|mark| holds(line, mark))?;
        let line: Wrapped = serde_json::from_slice(line).ok()?;
        let at = line.timestamp.parse::<jiff::Timestamp>().ok()?.into();
        let mut lines = line.message.lines().map(str::trim_end);
        let first = lines.next()?;
        self.entry(at, after_level(first).unwrap_or(first));
        // The blank lines at an entry's end were trimmed.
        lines.chain([""; 2]).for_each(|line| self.dump(at, line));
        self.part = Part::Other;
        Some(())
    }

    /// An entry's first line.
    fn entry(&mut self, now: SystemTime, line: &str) -> Option<()> {
        let mut words = line.trim_start_matches(['=', ' ']).split(' ');
        self.part = Part::Other;
        match (words.next()?, words.next()?) {
            ("AzureRM", "Request:") => self.part = Part::RequestLine,
            ("AzureRM", "Response") => self.part = Part::StatusLine(hash(path_of(words.nth(1)?)?)),
            ("Begin", "AzureAD") if line.starts_with('=') => {
                self.part = match words.next()? {
                    "Request" => Part::RequestLine,
                    _ => Part::AnsweredUrl,
                }
            }
            (method, url) => {
                let path = path_of(url)?;
                let Some((_, error)) = line.split_once(" request failed: ") else {
                    return self.retry(now, method, path, line);
                };
                let class = class_of(error.as_bytes());
                (self.events).push(RequestEvent::NetworkError(class, Some(hash(path))));
            }
        }
        Some(())
    }

    /// One of an entry's further lines.
    fn dump(&mut self, now: SystemTime, line: &str) {
        let is_filler = line.is_empty() || line.starts_with("Request ID: ");
        self.part = match std::mem::take(&mut self.part) {
            Part::Other => Part::Other,
            part @ (Part::RequestLine | Part::StatusLine(_)) if is_filler => part,
            Part::RequestLine => {
                if let Some((method, path)) = http::request_line(line) {
                    let open = self.open.entry(hash(path)).or_default();
                    open.requests += 1;
                    open.were_several |= open.requests > 1;
                    self.sent(now, method, path);
                }
                Part::Other
            }
            Part::AnsweredUrl => path_of(line).map_or(Part::Other, |it| Part::StatusLine(hash(it))),
            Part::StatusLine(exchange) => match http::status_line(line) {
                Some(status) => Part::Headers(Answered::new(now, exchange, status)),
                None => Part::Other,
            },
            Part::Headers(mut answer) if !line.is_empty() => {
                self.header(&mut answer, line);
                Part::Headers(answer)
            }
            Part::Headers(answer) if answer.status >= 400 => Part::ErrorBody(answer),
            Part::Headers(answer) => self.answered(answer),
            Part::ErrorBody(mut answer) => {
                answer.code = http::json_text(line, "code")
                    .and_then(code)
                    .unwrap_or_default();
                self.answered(answer)
            }
        }
    }

    fn header(&mut self, answer: &mut Answered, line: &str) {
        // An accepted change has one too, which says when to ask how it is going.
        if let Some(value) = http::header(line, "retry-after").filter(|_| answer.status >= 400) {
            answer.retry_after = seconds(value);
        }
        let counts = [
            "x-ms-ratelimit-remaining-subscription-reads",
            "x-ms-ratelimit-remaining-subscription-writes",
            "x-ms-ratelimit-remaining-subscription-deletes",
        ];
        let left = counts.iter().find_map(|name| http::header(line, name));
        if let Some(Ok(left)) = left.map(str::parse::<u32>) {
            self.is_subscription_spent = left < NEARLY_SPENT;
        }
    }

    fn answered(&mut self, mut answer: Answered) -> Part {
        answer.is_subscription_wide = answer.throttled
            && match answer.code.as_str() {
                "" => self.is_subscription_spent,
                code => {
                    ["SubscriptionRequestsThrottled", "TenantRequestsThrottled"].contains(&code)
                }
            };
        if let Some(open) = self.open.get_mut(&answer.exchange) {
            open.requests -= 1;
            if open.requests == 0 {
                self.open.remove(&answer.exchange);
            }
        }
        self.events.push(RequestEvent::Answered(answer));
        Part::Other
    }

    /// From `GET URL (status: 429): retrying in 1s (24 left)`. The next attempt gets no line.
    fn retry(&mut self, now: SystemTime, method: &str, path: &str, line: &str) -> Option<()> {
        let (before, after) = line.split_once(": retrying in ")?;
        let wait: jiff::SignedDuration = after.split(' ').next()?.parse().ok()?;
        let wait = Duration::try_from(wait).ok()?;
        // A request for a token is retried too, but never dumped.
        let open = self.open.get_mut(&hash(path))?;
        let back_off = |retries: u32| 2u64.saturating_pow(retries).min(LONGEST_BACK_OFF);
        let earliest = if open.were_several { 0 } else { open.retries };
        let is_own_wait = (earliest..=open.retries).any(|it| wait.as_secs() == back_off(it));
        open.retries += 1;
        if let Some((_, status)) = before.rsplit_once("(status: ")
            && let Some(Ok(status)) = status.strip_suffix(')').map(str::parse)
        {
            let mut answer = Answered::new(now, hash(path), status);
            answer.retry_after = (!is_own_wait).then_some(wait);
            answer.is_subscription_wide = answer.throttled && self.is_subscription_spent;
            self.events.push(RequestEvent::Answered(answer));
        }
        self.sent(now.checked_add(wait)?, method, path)
    }

    fn sent(&mut self, at: SystemTime, method: &str, path: &str) -> Option<()> {
        let service = match self.is_graph {
            true => "Microsoft Graph".into(),
            false => service(path),
        };
        let mut sent = Sent::new(at, hash(path), &service, method)?;
        sent.target = path.into();
        self.events.push(RequestEvent::Sent(sent.into()));
        Some(())
    }
}

/// The resource provider that is named last. Such a path is pairs of a kind and a name.
fn service(path: &str) -> String {
    let path = path.split('?').next().unwrap_or_default();
    let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    let is = |part: &str, kind| part.eq_ignore_ascii_case(kind);
    if !(parts.first()).is_some_and(|first| is(first, "subscriptions") || is(first, "providers")) {
        return "data plane".into();
    }
    let mut pairs = parts.chunks_exact(2);
    let Some(pair) = pairs.rfind(|pair| is(pair[0], "providers") && pair[1].contains('.')) else {
        return "Resource Manager".into();
    };
    // Some clients write `microsoft.insights`.
    let mut name = pair[1].to_owned();
    for start in pair[1].match_indices('.').map(|(at, _)| at + 1).chain([0]) {
        if let Some(initial) = name.get_mut(start..=start) {
            initial.make_ascii_uppercase();
        }
    }
    name
}

fn after_level(line: &str) -> Option<&str> {
    let line = http::after_date(line).unwrap_or(line);
    ["[DEBUG] ", "[ERR] "]
        .iter()
        .find_map(|level| line.strip_prefix(level))
}

fn path_of(url: &str) -> Option<&str> {
    let rest = url.trim_end_matches(':').split_once("://")?.1;
    Some(&rest[rest.find('/')?..])
}
