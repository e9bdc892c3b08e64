//! Works out which call made a request. The provider marks a call's lines with an ID of its own, and
//! a *caller* is the lines with one mark. It can be any call of its method and type that was in the
//! process at the time of each line, and that is no other caller's.

use std::collections::{BTreeMap, HashMap};

use tfrelay_profile::ApiRequest;
use tfrelay_provider::logs::requests::Sent;
use tfrelay_telemetry::{RequestSpan, SpanParent};

/// How long after a call's end its last lines may still be read.
const LOG_LAG_US: u64 = 2_000_000;

pub struct ProviderCall {
    pub number: u32,
    pub method: String,
    pub type_name: String,
    /// Of the object that it reads.
    pub id: Option<String>,
    pub span: SpanParent,
}

struct CandidateCall {
    call: ProviderCall,
    sent_us: u64,
    ended_us: Option<u64>,
    /// Under way. A hedged read has two.
    tries: u32,
    /// A cancelled call may go on in the provider.
    answered: bool,
    /// Its tries that no caller is known to be.
    untaken: u32,
}

impl CandidateCall {
    fn was_running(&self, at_us: u64) -> bool {
        let had_ended = self.answered && self.ended_us.is_some_and(|end| end < at_us);
        self.sent_us <= at_us && !had_ended
    }
}

#[derive(Default)]
pub struct LogCaller {
    pub number: u32,
    /// False where the log has no marks, so that this is one request and its retries.
    pub is_whole_call: bool,
    /// The log numbers no attempts, so only this record shows its next request to be a retry.
    counts_attempts: bool,
    candidates: Vec<u32>,
    pub call: Option<(u32, SpanParent)>,
    /// Whether the profile has been told of `call`.
    pub is_recorded: bool,
    seen_us: u64,
    /// Waiting for their parent.
    pub spans: Vec<RequestSpan>,
    pub last: Option<ApiRequest>,
    pub requests: u32,
    pub refusals: u32,
}

#[derive(Default)]
pub struct LogCallers {
    calls: BTreeMap<u32, CandidateCall>,
    /// A line from before this may belong to a call that is no longer here.
    forgotten_until_us: u64,
    pub by_mark: HashMap<u64, LogCaller>,
}

impl LogCallers {
    pub fn call_sent(&mut self, call: ProviderCall, sent_us: u64) {
        // The lines of a repeated call's first try may still be unread.
        let first_try = self.calls.get(&call.number);
        let candidate = CandidateCall {
            call,
            sent_us: first_try.map_or(sent_us, |it| it.sent_us),
            ended_us: None,
            tries: first_try.map_or(0, |it| it.tries) + 1,
            answered: false,
            untaken: first_try.map_or(0, |it| it.untaken) + 1,
        };
        self.calls.insert(candidate.call.number, candidate);
    }

    pub fn call_ended(&mut self, number: u32, answered: bool, at_us: u64) {
        if let Some(call) = self.calls.get_mut(&number) {
            call.tries = call.tries.saturating_sub(1);
            (call.ended_us, call.answered) = ((call.tries == 0).then_some(at_us), answered);
        }
    }

    pub fn running(&self) -> impl Iterator<Item = &ProviderCall> {
        let running = self.calls.values().filter(|it| it.ended_us.is_none());
        running.map(|it| &it.call)
    }

    /// The method and type of the running read whose object a request is for. An object's ID may begin
    /// with its parent's, so the longest counts.
    pub fn kind_named_by(&self, target: &str) -> Option<(String, String)> {
        let is_named = |it: &&ProviderCall| it.id.as_ref().is_some_and(|id| names(target, id));
        let named = self.running().filter(is_named);
        let call = named.max_by_key(|it| it.id.as_ref().map(String::len))?;
        Some((call.method.clone(), call.type_name.clone()))
    }

    pub fn add(&mut self, mark: u64, number: u32, first: &Sent, at_us: u64) {
        let is_marked = first.call.is_some();
        let fits = |it: &&CandidateCall| {
            let is_alike =
                first.method.starts_with(&it.call.method) && first.type_name == it.call.type_name;
            at_us > self.forgotten_until_us
                && it.was_running(at_us)
                && (!is_marked || (is_alike && it.untaken > 0))
        };
        let mut candidates = Vec::from_iter(self.calls.values().filter(fits).map(|it| &it.call));
        let is_named =
            |call: &&ProviderCall| call.id.as_ref().is_some_and(|id| names(&first.target, id));
        // A read's first request asks for its own object. Any other may name a related one.
        if is_marked && candidates.iter().any(is_named) {
            candidates.retain(|call| call.id.is_none() || is_named(call));
        }
        let caller = LogCaller {
            number,
            is_whole_call: is_marked,
            counts_attempts: first.attempt.is_none(),
            candidates: candidates.iter().map(|call| call.number).collect(),
            ..LogCaller::default()
        };
        self.by_mark.insert(mark, caller);
    }

    /// The caller wrote a line at this time.
    pub fn saw(&mut self, mark: u64, at_us: u64) {
        let Some(caller) = self.by_mark.get_mut(&mark) else {
            return;
        };
        caller.seen_us = at_us;
        let could_be = |number: &u32| match self.calls.get(number) {
            Some(call) => call.was_running(at_us),
            None => at_us <= self.forgotten_until_us,
        };
        caller.candidates.retain(could_be);
        let mut narrowed = vec![mark];
        while let Some(mark) = narrowed.pop() {
            let Some(taken) = self.assign(mark) else {
                continue;
            };
            for (mark, other) in &mut self.by_mark {
                if other.is_whole_call && other.call.is_none() {
                    other.candidates.retain(|number| *number != taken);
                    narrowed.extend((other.candidates.len() == 1).then_some(*mark));
                }
            }
        }
    }

    /// Gives the caller its one remaining candidate. Returns that, if no other caller can be it now.
    fn assign(&mut self, mark: u64) -> Option<u32> {
        let caller = self.by_mark.get_mut(&mark).filter(|it| it.call.is_none())?;
        let [only] = caller.candidates[..] else {
            return None;
        };
        let candidate = self.calls.get_mut(&only)?;
        caller.call = Some((only, candidate.call.span.clone()));
        candidate.untaken = candidate
            .untaken
            .saturating_sub(caller.is_whole_call.into());
        (caller.is_whole_call && candidate.untaken == 0).then_some(only)
    }

    /// Forgets the calls that ended long ago, and returns the callers that will write no more.
    pub fn done(&mut self, now_us: u64, is_waiting: impl Fn(u64) -> bool) -> Vec<u64> {
        let long_ago = now_us.saturating_sub(LOG_LAG_US);
        self.calls.retain(|_, call| {
            let ended = call.ended_us.filter(|end| call.answered && *end < long_ago);
            self.forgotten_until_us = self.forgotten_until_us.max(ended.unwrap_or(0));
            ended.is_none()
        });
        let is_done = |(mark, caller): &(&u64, &LogCaller)| {
            let candidates = &caller.candidates;
            let may_run = candidates.iter().any(|it| self.calls.contains_key(it));
            let will_retry = caller.counts_attempts && caller.refusals > 0 && may_run;
            caller.seen_us < long_ago
                && match caller.is_whole_call && !candidates.is_empty() {
                    true => !may_run,
                    false => !is_waiting(**mark) && !will_retry,
                }
        };
        let done = self.by_mark.iter().filter(is_done);
        done.map(|(mark, _)| *mark).collect()
    }
}

/// Whether the ID stands in the text, and not as a part of a longer name.
fn names(text: &str, id: &str) -> bool {
    let continues = |it: char| it.is_alphanumeric() || "-_".contains(it);
    let is_whole = |(at, _): (usize, &str)| {
        !text[..at].ends_with(continues) && !text[at + id.len()..].starts_with(continues)
    };
    // Shorter ones, such as `1`, turn up in any request.
    id.len() >= 4 && text.match_indices(id).any(is_whole)
}
