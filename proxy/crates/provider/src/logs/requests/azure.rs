//! azurerm's plain lines: a heading and then a dump for each request and its last answer, and a line
//! for each retry between them. They carry no time, type or call.

use std::time::{Duration, SystemTime};

use super::{Answered, RequestEvent, Sent, class_of, hash};

/// The heading that the line before was.
#[derive(Default)]
pub enum Dump {
    #[default]
    None,
    Request,
    Response(u64),
}

impl Dump {
    pub fn read(&mut self, line: &[u8]) -> Option<Vec<RequestEvent>> {
        let (heading, now) = (std::mem::take(self), SystemTime::now());
        let line = std::str::from_utf8(line).ok()?.trim_end();
        let mut words = line.split(' ');
        match (heading, words.next()?, words.next()?) {
            (Self::Request, method, path) => Some(vec![sent(now, method, path)?]),
            (Self::Response(exchange), version, status) if version.starts_with("HTTP/") => {
                let answer = Answered::new(now, exchange, status.parse().ok()?);
                Some(vec![RequestEvent::Answered(answer)])
            }
            (_, "[DEBUG]", "AzureRM") => {
                *self = match words.next()? {
                    "Request:" => Self::Request,
                    "Response" => Self::Response(hash(path_of(words.nth(1)?)?)),
                    _ => Self::None,
                };
                None
            }
            (_, "[ERR]", _) => {
                let exchange = hash(path_of(words.next()?)?);
                let class = class_of(line.split_once(" request failed: ")?.1.as_bytes());
                Some(vec![RequestEvent::NetworkError(class, Some(exchange))])
            }
            (_, "[DEBUG]", method) => retry(now, method, path_of(words.next()?)?, line),
            _ => None,
        }
    }
}

/// From `GET URL (status: 429): retrying in 1s (24 left)`. The next attempt gets no line.
fn retry(now: SystemTime, method: &str, path: &str, line: &str) -> Option<Vec<RequestEvent>> {
    let (before, after) = line.split_once(": retrying in ")?;
    let wait: jiff::SignedDuration = after.split(' ').next()?.parse().ok()?;
    let wait = Duration::try_from(wait).ok()?;
    let mut events = Vec::new();
    if let Some((_, status)) = before.rsplit_once("(status: ")
        && let Some(Ok(status)) = status.strip_suffix(')').map(str::parse)
    {
        let mut answer = Answered::new(now, hash(path), status);
        answer.retry_after = Some(wait);
        events.push(RequestEvent::Answered(answer));
    }
    events.push(sent(now.checked_add(wait)?, method, path)?);
    Some(events)
}

fn sent(at: SystemTime, method: &str, path: &str) -> Option<RequestEvent> {
    let is_managed = path.starts_with("/subscriptions") || path.starts_with("/providers/");
    let service = match is_managed {
        true => "Resource Manager",
        false => "data plane",
    };
    let mut sent = Sent::new(at, hash(path), service, method)?;
    sent.target = path.into();
    Some(RequestEvent::Sent(sent.into()))
}

fn path_of(url: &str) -> Option<&str> {
    let rest = url.trim_end_matches(':').split_once("://")?.1;
    Some(&rest[rest.find('/')?..])
}
