//! One process's requests: pairs each with its answer, and a retry with the attempt before it.

use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::time::SystemTime;

use tfrelay_profile::{ApiRequest, Call, Record};
use tfrelay_provider::logs::requests::{Answered, RequestEvent, Sent};
use tfrelay_schedule::Reply;
use tfrelay_telemetry::RequestSpan;

use super::callers::{LogCaller, LogCallers};
use super::{ApiEvent, ApiListener, Attempt};
use crate::recorder::Recorder;

/// With more waiting for an answer, the oldest is left out.
const MOST_OPEN: usize = 2048;
/// With more waiting to learn their call, a caller's spans go under the run.
const MOST_SPANS: usize = 256;

struct OpenRequest {
    mark: u64,
    sent: Box<Sent>,
    record: ApiRequest,
    /// The method and type of the read whose object it names, where the log has neither.
    named_call: Option<(String, String)>,
    is_retry: bool,
}

impl OpenRequest {
    fn attempt(&self) -> Attempt<'_> {
        let sent = &self.sent;
        let named = self.named_call.as_ref();
        let (method, type_name) =
            named.map_or((&sent.method, &sent.type_name), |it| (&it.0, &it.1));
        Attempt {
            service: &sent.service,
            call: (method, type_name),
            is_retry: self.is_retry,
            writes: sent.writes,
            at: sent.at,
        }
    }
}

#[derive(Default)]
pub struct ProcessRequests {
    provider: String,
    pub listeners: Vec<ApiListener>,
    has_named_account: bool,
    pub callers: LogCallers,
    open: Vec<OpenRequest>,
    may_have_missed_answers: bool,
}

impl ProcessRequests {
    pub fn new(provider: &str) -> Self {
        Self {
            provider: provider.into(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, event: RequestEvent, recorder: &Recorder) {
        match event {
            RequestEvent::Sent(sent) => self.sent(sent, recorder),
            RequestEvent::Answered(answer) => self.answered(answer, recorder),
            RequestEvent::LongLine => self.may_have_missed_answers = true,
            RequestEvent::NetworkError(class, exchange) => {
                let only = (self.open.len() == 1).then_some(0);
                if let Some(position) = exchange.map_or(only, |it| self.position(it)) {
                    let mut open = self.open.remove(position);
                    open.record.error = class.into();
                    self.close(open, recorder);
                }
            }
        }
    }

    fn position(&self, exchange: u64) -> Option<usize> {
        let alike = self.open.iter().enumerate();
        let alike = alike.filter(|(_, it)| it.sent.exchange == exchange);
        // Azure announces a retry, and a copy of its read may ask for the same URL before that is sent.
        let now = SystemTime::now();
        Some(alike.min_by_key(|(_, it)| it.sent.at > now)?.0)
    }

    fn sent(&mut self, mut sent: Box<Sent>, recorder: &Recorder) {
        let mark = sent
            .call
            .unwrap_or_else(|| self.mark_of(&sent.target, recorder));
        let start_us = us_at(sent.at, recorder);
        let is_earlier_attempt = |open: &OpenRequest| {
            sent.invocation.is_some() && open.sent.invocation == sent.invocation
        };
        if let Some(position) = self.open.iter().position(is_earlier_attempt) {
            let unanswered = self.open.remove(position);
            self.close(unanswered, recorder);
        }
        if !self.callers.by_mark.contains_key(&mark) {
            let number = recorder.callers.next();
            self.callers.add(mark, number, &sent, start_us);
        }
        let target = std::mem::take(&mut sent.target);
        let named_call = sent
            .method
            .is_empty()
            .then(|| self.callers.kind_named_by(&target));
        self.callers.saw(mark, start_us);
        let Some(caller) = self.callers.by_mark.get(&mark) else {
            return;
        };
        let last = caller.last.as_ref();
        let failed = last.filter(|last| last.operation == sent.operation && is_retried(last));
        let counted = failed.map_or(1, |it| it.attempt.saturating_add(1));
        let attempt = sent.attempt.map_or(counted, |(logged, _)| logged);
        let record = ApiRequest {
            provider: self.provider.clone(),
            service: sent.service.clone(),
            operation: sent.operation.clone(),
            type_name: sent.type_name.clone(),
            method: sent.method.clone(),
            caller: caller.number,
            start_us,
            attempt,
            backoff_us: failed.map_or(0, |it| start_us.saturating_sub(it.end_us())),
            ..ApiRequest::default()
        };
        let open = OpenRequest {
            mark,
            sent,
            record,
            named_call: named_call.flatten(),
            is_retry: attempt > 1 || failed.is_some(),
        };
        self.tell(ApiEvent::Sent(open.attempt()));
        if self.open.len() == MOST_OPEN {
            self.open.remove(0);
        }
        self.open.push(open);
    }

    /// Where the log marks no call, a request and its retries are known by their URL.
    fn mark_of(&mut self, url: &str, recorder: &Recorder) -> u64 {
        let mut mark = BuildHasherDefault::<DefaultHasher>::new().hash_one(url);
        // An equal request that is still open is another call's.
        while self.open.iter().any(|open| open.mark == mark) {
            mark = mark.wrapping_add(1);
        }
        if let Entry::Occupied(caller) = self.callers.by_mark.entry(mark)
            && !caller.get().last.as_ref().is_some_and(is_retried)
        {
            flush(&mut caller.remove(), true, recorder);
        }
        mark
    }

    fn answered(&mut self, answer: Answered, recorder: &Recorder) {
        let Some(position) = self.position(answer.exchange) else {
            return;
        };
        let (mut open, at_us) = (self.open.remove(position), us_at(answer.at, recorder));
        let (record, overlaps) = (&mut open.record, answer.overlaps());
        record.duration_us = at_us.saturating_sub(record.start_us);
        (record.status, record.throttled, record.error) =
            (answer.status, answer.throttled, answer.code);
        if let Some(account) = answer.account.filter(|_| !self.has_named_account) {
            self.tell(ApiEvent::Account(&account));
            self.has_named_account = true;
        }
        let asks_to_wait = answer.status >= 500 && answer.retry_after.is_some();
        let reply = match answer.status {
            _ if answer.throttled || asks_to_wait => Reply::Refused {
                retry_after: answer.retry_after.unwrap_or_default().as_secs_f64(),
                // It lacks the code that each service gives, so it is from something before them all.
                by_all: answer.is_subscription_wide
                    || (record.error.is_empty()
                        && ![&*record.operation, "HEAD"].contains(&open.sent.http_method)),
            },
            _ if overlaps => Reply::Overlapped,
            500.. => Reply::Failed,
            _ => Reply::Accepted,
        };
        self.tell(ApiEvent::Answered(open.attempt(), reply));
        self.callers.saw(open.mark, at_us);
        self.close(open, recorder);
    }

    fn tell(&self, event: ApiEvent) {
        for listener in &self.listeners {
            listener(event);
        }
    }

    fn close(&mut self, open: OpenRequest, recorder: &Recorder) {
        if open.record.status == 0 {
            self.tell(ApiEvent::Answered(open.attempt(), Reply::Failed));
        }
        let OpenRequest {
            mark, sent, record, ..
        } = open;
        let is_doubtful = self.may_have_missed_answers || record.start_us > recorder.now_us();
        let caller = self.callers.by_mark.get_mut(&mark);
        let Some(caller) = caller.filter(|_| record.status != 0 || !is_doubtful) else {
            return;
        };
        recorder.record(&Record::Request(record.clone()));
        let span = || RequestSpan {
            start: sent.at,
            http_method: sent.http_method,
            region: sent.region,
            request: record.clone(),
        };
        caller.spans.extend(recorder.telemetry.note_request(span));
        caller.requests = caller.requests.saturating_add(1);
        caller.refusals = match record.throttled {
            true => caller.refusals.saturating_add(1),
            false => 0,
        };
        caller.last = Some(record);
        flush(caller, caller.spans.len() >= MOST_SPANS, recorder);
    }

    pub fn sweep(&mut self, is_last: bool, recorder: &Recorder) {
        let is_waiting = |mark| self.open.iter().any(|it| it.mark == mark);
        let done = match is_last {
            true => self.callers.by_mark.keys().copied().collect(),
            false => self.callers.done(recorder.now_us(), is_waiting),
        };
        for mark in done {
            for unanswered in Vec::from_iter(self.open.extract_if(.., |open| open.mark == mark)) {
                self.close(unanswered, recorder);
            }
            if let Some(mut caller) = self.callers.by_mark.remove(&mark) {
                flush(&mut caller, true, recorder);
            }
        }
        for caller in self.callers.by_mark.values_mut() {
            flush(caller, false, recorder);
        }
    }

    /// Empty if this process is working on the call, and its log says nothing that is certain.
    pub fn explain(&self, call: &Call, id: Option<&str>) -> Option<String> {
        let working = self.callers.running().find(|it| {
            let is_same_read =
                id.is_some() && it.id.as_deref() == id && it.type_name == call.type_name;
            it.number == call.number || is_same_read
        })?;
        let is_own = |it: &LogCaller| matches!(it.call, Some((call, _)) if call == working.number);
        let own = self.callers.by_mark.iter().filter(|(_, it)| is_own(it));
        let latest = own.max_by_key(|(_, it)| it.number);
        let said = latest.and_then(|(mark, caller)| {
            describe(caller, self.open.iter().rfind(|open| open.mark == *mark))
        });
        Some(said.unwrap_or_default())
    }
}

fn is_retried(request: &ApiRequest) -> bool {
    request.throttled || !matches!(request.status, 1..500)
}

fn describe(caller: &LogCaller, open: Option<&OpenRequest>) -> Option<String> {
    let last = caller.last.as_ref();
    let latest = open.map(|open| &open.record).or(last)?;
    let name = format!("{} {}", latest.service, latest.operation);
    let failed = last.filter(|last| last.operation == latest.operation);
    let attempt = match open.and_then(|open| open.sent.attempt) {
        Some((attempt, most)) => format!("attempt {attempt} of {most}"),
        None => format!("attempt {}", latest.attempt),
    };
    let problem = failed.and_then(ApiRequest::problem);
    Some(match (problem, caller.refusals) {
        (Some(problem), 0) => format!("{name}, {problem}, {attempt}"),
        (Some(problem), 1) => format!("{name} refused once ({problem})"),
        (Some(problem), refusals) => format!("{name} refused {refusals} times ({problem})"),
        (None, _) if open.is_some() => format!("{name} has not answered"),
        (None, _) => format!("after request {}, {name}", caller.requests),
    })
}

/// Passes on what waited for the caller's call to be known, if it is, or if it never will be.
fn flush(caller: &mut LogCaller, gives_up: bool, recorder: &Recorder) {
    if let Some((call, _)) = caller.call
        && !std::mem::replace(&mut caller.is_recorded, true)
    {
        let caller = caller.number;
        recorder.record(&Record::Caller { caller, call });
    }
    if gives_up || caller.call.is_some() {
        let parent = caller.call.as_ref().map(|(_, parent)| parent);
        for span in caller.spans.drain(..) {
            recorder.telemetry.export_request(span, parent);
        }
    }
}

fn us_at(moment: SystemTime, recorder: &Recorder) -> u64 {
    let (elapsed, now_us) = (moment.elapsed(), recorder.now_us());
    match elapsed {
        Ok(age) => now_us.saturating_sub(age.as_micros() as u64),
        Err(ahead) => now_us.saturating_add(ahead.duration().as_micros() as u64),
    }
}
