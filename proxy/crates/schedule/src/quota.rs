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
/// So many slots are earned before the first is given, so that a small stack gets what core would send.
const UNPAID_SLOTS: f64 = 4.0;
/// How many more slots each accepted request earns. All that are in flight when a quota runs out are
/// refused, and their retries then compete for long. So only a service with a clean record earns many.
const KNOWN_GROWTH: f64 = 1.0;
const FIRST_GROWTH: f64 = 0.22;
const FIRST_GROWTH_OF_CHANGES: f64 = 0.1;
const GROWTH_AFTER_A_HIT: f64 = 0.04;
/// With answers slower than this, ten at once are few a second, and slots grow while the first take.
const SLOW_ANSWER: f64 = 0.5;
const SLOTS_PER_SECOND: f64 = 100.0;
/// Seconds without trials after a hit that changed the rate, and after one that confirmed it. The
/// second grows with the run's age.
const SHORT_PAUSE: f64 = 0.25;
const PAUSE: f64 = 1.2;
/// For a wait whose end is hard to work out.
const LOOK_AGAIN: f64 = 0.1;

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
    paused_at: f64,
    pause: f64,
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
        quota.traffic.last_start = now;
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
        if let Some(share) = self.share() {
            self.credit = (self.credit + share.per_second * elapsed).min(share.burst + 1.0);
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

    /// When there is a slot for another call, with so many taken by calls awake and asleep.
    pub fn slot_at(&self, awake: f64, asleep: f64, now: f64) -> f64 {
        let traffic = &self.traffic;
        let is_change = traffic.work == Work::Changes;
        // A change's later requests can't be held, and would take the tokens that a sleeper needs.
        let is_crowded = is_change && traffic.asleep >= 1.0 && traffic.running >= FIRST_SLOTS;
        if is_crowded || !self.overlap.has_room(traffic.running) {
            return f64::INFINITY;
        }
        let earned = FIRST_SLOTS + (self.extra_slots - UNPAID_SLOTS).max(0.0);
        if awake + asleep + 1.0 <= earned.max(self.slots_for_rate()) {
            now
        } else if !is_change && awake < 1.0 {
            traffic.probe_at()
        } else if !traffic.was_answered || traffic.about_to_send(now) > 0.0 {
            now + LOOK_AGAIN
        } else {
            f64::INFINITY
        }
    }

    /// The calls at once that the rate needs, and some more.
    fn slots_for_rate(&self) -> f64 {
        (self.share()).map_or(0.0, |it| 1.4 * it.per_second * self.traffic.latency)
    }

    /// Whether the rate is only remembered, and no other run spends it.
    pub fn is_untested(&self) -> bool {
        self.hits == 0 && self.runs() == 1.0
    }

    /// When a call of so many requests is paid for, or may go as a trial, while so many services of
    /// the account are throttled.
    pub fn paced_at(&self, awake: f64, requests: f64, throttled: f64, now: f64) -> f64 {
        let Some(Rate { per_second, burst }) = self.share() else {
            return now;
        };
        // A few tokens stay in the bucket, since requests don't arrive evenly.
        let spare = (0.25 * burst).min(0.3 * per_second) * f64::from(self.hits > 0);
        let paid = now + ((requests + spare).min(0.9 * burst) - self.credit) / per_second;
        let proven = (self.evidence.surplus - 1.0).max(0.0) / self.runs();
        let may_try = proven > 0.0 || self.news.is_none_or(|news| news.leads);
        // The sooner reads empty the remembered bucket, the sooner they know whether it still exists.
        let unspent = f64::from(self.is_untested()) * self.evidence.tokens_at(now);
        let extra = match (self.hits, self.traffic.work) {
            (0, Work::Reads) => 2.0 * proven + 0.3 * unspent,
            (0, Work::Changes) => proven,
            _ => 0.5 * proven,
        };
        if !may_try || awake > self.slots_for_rate() + extra {
            return paid;
        }
        // A trial ends in refusals, and in more of them at a high rate. So a run rations them.
        let rarity = match self.pause {
            ..PAUSE => 1.0,
            _ => throttled.max((self.slots_for_rate() / 2.0).clamp(1.0, 3.0)),
        };
        paid.min(self.paused_at + self.pause * rarity)
    }

    pub fn start(&mut self, requests: f64, now: f64) {
        self.traffic.start(now);
        self.spend(requests);
    }

    /// Credit never falls further than this and a second's worth, so there is no debt to work off.
    fn spend(&mut self, requests: f64) {
        let least = self.share().map_or(0.0, |it| -it.per_second - requests);
        self.credit = (self.credit - requests).max(least.min(self.credit));
    }

    pub fn end(&mut self) {
        self.traffic.end();
        self.overlap.ended();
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
            Reply::Refused { retry_after, .. } => {
                if retry_after > 0.0 {
                    self.traffic.told_until = self.traffic.told_until.max(now + retry_after);
                }
                if is_own {
                    self.refused(request, retry_after, now);
                }
            }
            _ => {}
        }
        if self.evidence.lasting_rate() != rate {
            self.report.rate = Some(self.evidence.lasting_rate());
        }
    }

    fn accepted(&mut self, request: Request) {
        self.evidence.accept(1.0, request.sent_at);
        self.report.accepted += 1;
        // A retry was paid for once, but the rest of its call now comes unplanned.
        self.spend(f64::from(request.is_retry) * 0.75);
        let is_known = self.evidence.rate.is_some() || self.news.is_some_and(|it| it.was_clean);
        self.extra_slots += match self.hits {
            0 if is_known => KNOWN_GROWTH,
            0 if self.traffic.work == Work::Changes => FIRST_GROWTH_OF_CHANGES,
            0 => FIRST_GROWTH,
            _ => GROWTH_AFTER_A_HIT * f64::from(self.traffic.told_until == 0.0),
        };
    }

    fn refused(&mut self, request: Request, retry_after: f64, now: f64) {
        if !self.evidence.refuse(request.sent_at) {
            return;
        }
        // One second is the least that the header can say, and so says nothing.
        if retry_after > 1.0 {
            self.retry_after = now + retry_after.min(LONGEST_RETRY_AFTER);
        }
        self.hit(request.sent_at, true, now);
        self.report.hits += 1;
    }

    fn hit(&mut self, sent_at: f64, shows_a_rate: bool, now: f64) {
        let rate = |it: &Self| it.evidence.rate.map_or(0.0, |rate| rate.per_second);
        let before = rate(self);
        self.evidence
            .hit(sent_at, self.runs(), shows_a_rate, self.traffic.latency);
        let is_confirmed = (rate(self) - before).abs() <= 0.15 * before;
        self.pause = match is_confirmed {
            true => PAUSE + 0.1 * (now - self.born),
            false => SHORT_PAUSE,
        };
        (self.hits, self.paused_at) = (self.hits + 1, now);
        (self.extra_slots, self.credit) = (0.0, 0.0);
    }

    /// None if there is nothing to say or to ask.
    pub fn report(&mut self) -> Option<QuotaReport> {
        let report = QuotaReport {
            has_calls_waiting: self.has_calls_waiting,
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
