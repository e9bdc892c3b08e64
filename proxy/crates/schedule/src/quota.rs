//! Whether one service has room for another call.
//!
//! A service gets as many calls at once as core would send, and more as it accepts requests. A call
//! that sleeps after a refusal keeps its slot, as it does in core. Once the rate is known, a call must
//! also be either *paid* for, from credit that grows at that rate, or a *trial* of whether the service
//! takes more. Each request that passes beyond the rate allows more trials, so a rate that is too low
//! holds for a moment only. A hit ends the trials for a while.

use crate::evidence::{Evidence, Rate};
use crate::overlap::Overlap;
use crate::traffic::Traffic;
use crate::{News, QuotaReport, Reply, Request, Work};

/// Rule 1, with a little to spare.
const LONGEST_IDLE: f64 = 1.8;
const LONGEST_RETRY_AFTER: f64 = 120.0;
pub const FIRST_SLOTS: f64 = 10.0;
/// How many more slots each accepted request earns. All that are in flight when a quota runs out are
/// refused, and their retries then compete for long. So only a service with a clean record earns many.
const CAREFUL_GROWTH: f64 = 0.1;
const QUICK_GROWTH: f64 = 1.0;
/// With answers slower than this, ten at once are few a second, and slots grow while the first take.
const SLOW_ANSWER: f64 = 0.5;
const SLOTS_PER_SECOND: f64 = 100.0;
/// Seconds without trials after a hit that changed the rate, and after one that confirmed it.
const SHORT_PAUSE: f64 = 0.25;
const PAUSE: f64 = 3.0;
/// After so many refusals in a row, single calls find out when the service is back.
const CLOSED_AFTER: u32 = 4;
/// Of the tokens that have come since the last answer, so many are not counted on.
const UNSURE: f64 = 4.0;
/// For a wait whose end is hard to work out.
const LOOK_AGAIN: f64 = 0.1;

#[derive(Clone, Copy, PartialEq)]
pub enum Fare {
    Paid,
    /// With the number of hits before it.
    Trial(u64),
}

#[derive(Default)]
pub struct Quota {
    pub evidence: Evidence,
    pub traffic: Traffic,
    pub born: f64,
    pub hits: u64,
    pub retry_after: f64,
    pub has_calls_waiting: bool,
    updated: f64,
    extra_slots: f64,
    credit: f64,
    trials_from: f64,
    trials_running: f64,
    /// Nothing has been a hit since the run began, or since the service came back.
    is_fresh: bool,
    refused_in_a_row: u32,
    closed_since: f64,
    /// The share of recent hits that came only with many requests at once.
    crowded: f64,
    overlap: Overlap,
    report: QuotaReport,
    /// The latest, with its counts as they will be if no other run adds to them.
    pub news: Option<News>,
}

impl Quota {
    pub fn new(work: Work, now: f64) -> Self {
        let mut quota = Self::default();
        quota.traffic.work = work;
        (quota.born, quota.updated, quota.traffic.last_active) = (now, now, now);
        (quota.traffic.last_start, quota.is_fresh) = (now, true);
        quota
    }

    fn runs(&self) -> f64 {
        1.0 + self.news.map_or(0, |news| news.others_waiting) as f64
    }

    /// This run's part of the rate.
    fn share(&self) -> Option<Rate> {
        self.evidence.rate.map(|rate| Rate {
            per_second: rate.per_second / self.runs(),
            burst: (rate.burst / self.runs()).max(1.0),
        })
    }

    pub fn advance(&mut self, now: f64) {
        let elapsed = now - std::mem::replace(&mut self.updated, now);
        if let Some(Rate { per_second, burst }) = self.share() {
            self.credit = (self.credit + per_second * elapsed).min(burst + 1.0);
        }
        if !self.traffic.was_answered {
            self.extra_slots = (now - self.born - SLOW_ANSWER).clamp(0.0, 1.0) * SLOTS_PER_SECOND;
        }
    }

    /// When a call goes whatever is believed. The calls in flight may be waiting for a starved one,
    /// as reads through a tunnel wait for the data source that opens it.
    pub fn overdue(&self, is_starved: bool) -> f64 {
        match (is_starved, self.traffic.requests > 0.0) {
            (true, _) => self.traffic.last_start + LONGEST_IDLE,
            (false, true) => f64::INFINITY,
            (false, false) => self.traffic.last_active + LONGEST_IDLE,
        }
    }

    /// When the next call may start, and how, with so many slots taken by calls awake and asleep.
    pub fn due(&self, now: f64, awake: f64, asleep: f64) -> (f64, Fare) {
        let (traffic, share) = (&self.traffic, self.share());
        if !self.overlap.has_room(traffic.running) {
            return (f64::INFINITY, Fare::Paid);
        }
        // Answers tell of the bucket a latency ago. Since then it has refilled, and more was sent.
        let refilled = share.map_or(0.0, |it| {
            (it.per_second * traffic.latency - UNSURE).max(0.0)
        });
        let tokens = self.evidence.tokens_at(now - traffic.latency) + refilled - traffic.requests;
        // Tokens that would be spilled are of no use to sleepers.
        let is_full = (self.evidence.rate).is_some_and(|rate| tokens >= 0.7 * rate.burst);
        let call_time = traffic.latency * traffic.requests_per_call;
        let slots = FIRST_SLOTS + self.extra_slots;
        let slots = share.map_or(slots, |it| slots.max(2.0 * it.per_second * call_time));
        if awake + asleep * f64::from(!is_full) + 1.0 > slots {
            let is_changing = !traffic.was_answered || traffic.about_to_send(now) > 0.0;
            let may_fill = share.is_some() && asleep > 0.0;
            let wait = if is_changing || may_fill {
                LOOK_AGAIN
            } else {
                f64::INFINITY
            };
            return (now + wait, Fare::Paid);
        }
        // A change's later requests can't be held, and would take the tokens that a sleeper needs.
        if traffic.work == Work::Changes && traffic.asleep >= 1.0 && traffic.running >= FIRST_SLOTS
        {
            return (f64::INFINITY, Fare::Paid);
        }
        if self.refused_in_a_row >= CLOSED_AFTER {
            let wait = (traffic.last_active - self.closed_since).max(SHORT_PAUSE);
            return (traffic.last_active + wait, Fare::Paid);
        }
        let Some(share) = share else {
            return (now, Fare::Paid);
        };
        // Sleepers wake unannounced, and sleep twice as long if they are refused again.
        let sleepers = traffic.asleep + self.news.map_or(0.0, |news| news.others_asleep);
        let lacking = sleepers * traffic.rest_of_a_call() - tokens - self.evidence.surplus;
        if sleepers > 0.0 && lacking > 0.0 && !is_full {
            return (
                now + LOOK_AGAIN.min(0.5 / share.per_second).max(0.02),
                Fare::Paid,
            );
        }
        // Requests come in bunches, for which a few tokens are left in the bucket.
        let spare = (0.25 * share.burst).min(0.3 * share.per_second) * f64::from(self.hits > 0);
        let needed = (traffic.requests_per_call + spare).min(share.burst);
        let paid = now + (needed - self.credit) / share.per_second;
        // A change may sleep for minutes. Until a hit, that mustn't hold up the next trial.
        let ends_early = self.is_fresh && traffic.work == Work::Changes;
        let trials_running = match ends_early {
            true => self.trials_running.min(traffic.awake(now)),
            false => self.trials_running,
        };
        match trials_running + 1.0 <= self.trials(share) && paid > now.max(self.trials_from) {
            true => (self.trials_from, Fare::Trial(self.hits)),
            false if ends_early => (paid.min(now + LOOK_AGAIN), Fare::Paid),
            false => (paid, Fare::Paid),
        }
    }

    /// How many may run at once. One run makes the first for all.
    fn trials(&self, share: Rate) -> f64 {
        let proven = (self.evidence.surplus - 3.0).max(0.0) / self.runs();
        if proven == 0.0 && self.news.is_some_and(|news| !news.leads) {
            0.0
        } else if self.is_fresh {
            1.0 + 0.5 * share.per_second * self.traffic.latency + proven
        } else {
            1.0 + 0.25 * proven
        }
    }

    pub fn start(&mut self, fare: Fare, requests: f64, now: f64) {
        self.traffic.start(requests, now);
        match fare {
            Fare::Paid => self.spend(requests),
            Fare::Trial(_) => self.trials_running += 1.0,
        }
    }

    /// Credit never falls further than this and a second's worth, so there is no debt to work off.
    fn spend(&mut self, requests: f64) {
        let least = self.share().map_or(0.0, |it| -it.per_second - requests);
        self.credit = (self.credit - requests).max(least.min(self.credit));
    }

    pub fn end(&mut self, fare: Fare) {
        self.traffic.end();
        self.overlap.ended();
        self.trials_running -= f64::from(fare == Fare::Trial(self.hits));
    }

    /// `is_own` is false for a refusal by another quota that the request spends too.
    pub fn answered(&mut self, request: Request, reply: Reply, is_own: bool, now: f64) {
        let rate = self.evidence.lasting_rate();
        let has_passed = matches!(reply, Reply::Accepted | Reply::Overlapped);
        self.traffic.answered(has_passed, request.sent_at, now);
        if reply == Reply::Overlapped && is_own && self.traffic.work == Work::Changes {
            self.overlap.refused(self.traffic.running);
        }
        match reply {
            Reply::Accepted | Reply::Overlapped => self.accepted(request),
            Reply::Refused { retry_after, .. } if is_own => self.refused(request, retry_after, now),
            _ => {}
        }
        if self.evidence.lasting_rate() != rate {
            self.report.rate = Some(self.evidence.lasting_rate());
        }
    }

    fn accepted(&mut self, request: Request) {
        self.evidence.accept(1.0, request.sent_at);
        self.report.accepted += 1;
        if request.is_retry {
            self.spend(self.traffic.rest_of_a_call());
        }
        // A bucket is never shut for so long. It was an outage, or a window has ended.
        let shut = request.sent_at - self.closed_since;
        let is_long =
            shut > 1.0 && (self.evidence.rate).is_none_or(|it| shut * it.per_second > 8.0);
        if std::mem::take(&mut self.refused_in_a_row) >= 2 && is_long {
            (self.is_fresh, self.trials_from) = (true, 0.0);
        }
        let is_known = self.evidence.rate.is_some() || self.news.is_some_and(|it| it.was_clean);
        if self.hits == 0 && is_known {
            self.extra_slots += QUICK_GROWTH;
        } else if self.is_fresh || self.traffic.asleep == 0.0 {
            self.extra_slots += CAREFUL_GROWTH;
        }
    }

    fn refused(&mut self, request: Request, retry_after: f64, now: f64) {
        if self.refused_in_a_row == 0 {
            self.closed_since = now;
        }
        self.refused_in_a_row += 1;
        let is_in_a_bunch = self.refused_in_a_row > 2 || self.traffic.asleep > FIRST_SLOTS;
        if !request.is_retry && !is_in_a_bunch && self.runs() == 1.0 {
            self.evidence.doubt_rate();
        }
        if !self.evidence.refuse(request.sent_at) {
            return;
        }
        // One second is the least that the header can say, and so says nothing.
        if retry_after > 1.0 {
            self.retry_after = now + retry_after.min(LONGEST_RETRY_AFTER);
        }
        // A bound on requests at once has no rate, and slots alone keep to it best.
        let was_crowded = self.traffic.was_crowded(request.sent_at);
        self.crowded += (f64::from(was_crowded) - self.crowded) / 4.0;
        self.hit(request.sent_at, !was_crowded, now);
        self.evidence.rate.take_if(|_| self.crowded > 0.9);
        self.report.hits += 1;
    }

    fn hit(&mut self, sent_at: f64, shows_a_rate: bool, now: f64) {
        let rate = |it: &Self| it.evidence.rate.map_or(0.0, |rate| rate.per_second);
        let before = rate(self);
        self.evidence.hit(sent_at, self.runs(), shows_a_rate);
        if (rate(self) - before).abs() > 0.15 * before {
            self.trials_from = now + SHORT_PAUSE;
        } else if self.trials_from <= now {
            // So a quota that is raised meanwhile costs a small share of the run.
            self.trials_from = now + PAUSE + 0.1 * (now - self.born);
        }
        (self.hits, self.is_fresh) = (self.hits + 1, false);
        (self.trials_running, self.extra_slots, self.credit) = (0.0, 0.0, 0.0);
        self.spend(self.traffic.awake(now) * (self.traffic.rest_of_a_call() - 1.0));
    }

    /// None if there is nothing to say or to ask.
    pub fn report(&mut self) -> Option<QuotaReport> {
        let report = QuotaReport {
            has_calls_waiting: self.has_calls_waiting,
            asleep: self.traffic.asleep,
            is_first: self.news.is_none(),
            ..std::mem::take(&mut self.report)
        };
        (report != QuotaReport::default()).then_some(report)
    }

    pub fn hear(&mut self, report: QuotaReport, news: News, now: f64) {
        let Some(before) = self.news.replace(news.after(report, self.news)) else {
            if let Some(rate) = news.rate.filter(|_| self.hits == 0) {
                self.evidence.remember(rate, news.rested);
                self.credit = self.evidence.tokens_at(now) / self.runs();
            }
            return;
        };
        // Where the counts jump, another document has taken this one's place.
        if let count @ 1..1000 = news.accepted.wrapping_sub(before.accepted) {
            self.evidence.accept(count as f64, now);
        }
        if let 1..1000 = news.hits.wrapping_sub(before.hits) {
            self.evidence.rate = self.evidence.rate.or(news.rate);
            self.hit(now, false, now);
        }
    }
}
