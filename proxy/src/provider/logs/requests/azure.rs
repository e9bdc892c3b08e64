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
                Some(vec![RequestEvent::Answered(Answered::new(
                    now,
                    exchange,
                    status.parse().ok()?,
                ))])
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
                let (path, error) = (
                    path_of(words.next()?)?,
                    line.split_once(" request failed: ")?.1,
                );
                Some(vec![RequestEvent::NetworkError(
                    class_of(error.as_bytes()),
                    Some(hash(path)),
                )])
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
    let status = before
        .strip_suffix(')')
        .and_then(|it| it.rsplit_once("(status: "));
    let answer = status
        .and_then(|(_, status)| status.parse().ok())
        .map(|status| {
            RequestEvent::Answered(Answered {
                retry_after: Some(wait),
                ..Answered::new(now, hash(path), status)
            })
        });
    Some(
        answer
            .into_iter()
            .chain([sent(now.checked_add(wait)?, method, path)?])
            .collect(),
    )
}

fn sent(at: SystemTime, method: &str, path: &str) -> Option<RequestEvent> {
    let is_managed = path.starts_with("/subscriptions") || path.starts_with("/providers/");
    let service = if is_managed {
        "Resource Manager"
    } else {
        "data plane"
    };
    let sent = Sent {
        target: path.into(),
        ..Sent::new(at, hash(path), service, method)?
    };
    Some(RequestEvent::Sent(sent.into()))
}

fn path_of(url: &str) -> Option<&str> {
    let rest = url.trim_end_matches(':').split_once("://")?.1;
    Some(&rest[rest.find('/')?..])
}
