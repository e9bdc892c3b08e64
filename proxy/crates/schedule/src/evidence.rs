//! Reads a service's quota from its answers.
//!
//! Most APIs keep a token bucket, which is empty whenever they refuse. So the requests that one
//! accepted between two refusals, over the time between them, are its rate. A single refusal may be
//! chance. Several close together, or one just where the rate foretold it, are a *hit*.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

/// Each refusal adds about one to a score, and each acceptance takes a little off. This is a hit.
const HIT_SCORE: f64 = 1.5;
/// With a larger share of lone refusals, they come at any speed.
const NOISY: f64 = 0.04;
/// Two hits must be so many seconds apart to show a rate.
const SHORTEST_SPAN: f64 = 0.25;
const MOST_HITS: usize = 24;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rate {
    pub per_second: f64,
    /// What a rested service takes at once.
    pub burst: f64,
}

impl Rate {
    pub(crate) fn is_sound(&self) -> bool {
        (0.01..1e6).contains(&self.per_second) && (1.0..1e6).contains(&self.burst)
    }
}

#[derive(Default)]
pub struct Evidence {
    pub rate: Option<Rate>,
    /// Requests that were accepted since the last hit, although the bucket should have been empty.
    pub surplus: f64,
    /// What the bucket should have held at the time `at`, and when it should last have been full.
    tokens: f64,
    at: f64,
    full_at: f64,
    began: Option<f64>,
    accepted: f64,
    /// Each with its time, and the requests accepted until then.
    first_hit: Option<(f64, f64)>,
    hits: VecDeque<(f64, f64)>,
    remembered_burst: f64,
    score: f64,
    /// Refusals since the score was zero, and those whose score fell back to zero without a hit.
    suspect: f64,
    lone: f64,
}

impl Evidence {
    /// Starts from what an earlier run left, so many seconds ago.
    pub fn remember(&mut self, rate: Rate, rested: f64) {
        (self.rate, self.tokens) = (Some(rate), rate.burst.min(rate.per_second * rested));
        // A bucket that hasn't had time to fill doesn't show its size.
        if self.tokens < rate.burst {
            self.remembered_burst = rate.burst;
        }
    }

    /// What the next run should start from.
    pub fn lasting_rate(&self) -> Option<Rate> {
        self.rate.filter(|_| self.noise() < NOISY)
    }

    fn noise(&self) -> f64 {
        (self.lone / (self.accepted + 20.0)).min(0.25)
    }

    /// What the bucket should hold then.
    pub fn tokens_at(&self, time: f64) -> f64 {
        let elapsed = self.began.map_or(0.0, |_| (time - self.at).max(0.0));
        let refilled = |it: Rate| (self.tokens + elapsed * it.per_second).min(it.burst);
        self.rate.map_or(0.0, refilled)
    }

    fn refill(&mut self, time: f64) {
        (self.tokens, self.at) = (self.tokens_at(time), self.at.max(time));
        self.began.get_or_insert(time);
        if self.rate.is_none_or(|rate| self.tokens >= rate.burst) {
            self.full_at = self.at;
        }
    }

    pub fn accept(&mut self, count: f64, sent_at: f64) {
        self.refill(sent_at);
        self.accepted += count;
        // Answers overtake each other.
        let hits = self.hits.iter_mut().chain(&mut self.first_hit);
        hits.filter(|it| sent_at <= it.0)
            .for_each(|it| it.1 += count);
        if self.hits.back().is_some_and(|it| sent_at <= it.0) {
            return;
        }
        self.surplus += (count - self.tokens).max(0.0);
        self.tokens = (self.tokens - count).max(0.0);
        self.score = (self.score - count * (0.2 + self.noise())).max(0.0);
        if self.score == 0.0 {
            self.lone += std::mem::take(&mut self.suspect);
        }
        // The quota has been lifted, or never was one.
        let surplus = self.surplus;
        (self.rate).take_if(|it| surplus > 2.0 * it.burst + 4.0 * it.per_second);
    }

    /// Whether it is a hit.
    pub fn refuse(&mut self, sent_at: f64) -> bool {
        self.refill(sent_at);
        let (noise, is_empty) = (self.noise(), self.tokens < 2.0 && self.surplus < 5.0);
        let was_foretold = self.rate.is_some() && is_empty && noise < NOISY;
        let hit_score = HIT_SCORE + 15.0 * noise;
        self.score = (self.score + 0.9).min(hit_score);
        self.suspect += 1.0;
        was_foretold || self.score >= hit_score
    }

    /// The counts may be off by `doubt` requests. Only a hit that `shows_a_rate` gives the first.
    pub fn hit(&mut self, sent_at: f64, doubt: f64, shows_a_rate: bool, latency: f64) {
        self.refill(sent_at);
        let now = (self.at, self.accepted);
        let first = *self.first_hit.get_or_insert(now);
        if self.rate.is_some() || shows_a_rate {
            self.rate = self.measure(doubt).map(|per_second| {
                let refilled = per_second * (first.0 - self.began.unwrap_or_default());
                let burst = (first.1 - refilled).max(self.remembered_burst).max(2.0);
                Rate { per_second, burst }
            });
        }
        // What takes hardly more at once than is in flight at its rate is a bound on requests at once.
        self.rate
            .take_if(|it| it.burst < 1.5 * it.per_second * latency);
        let is_apart = |last: &(f64, f64)| now.1 > last.1 && now.0 > last.0 + SHORTEST_SPAN;
        if self.hits.back().is_none_or(is_apart) {
            self.hits.push_back(now);
        }
        if self.hits.len() > MOST_HITS {
            self.hits.pop_front();
        }
        (self.tokens, self.surplus, self.suspect) = (0.0, 0.0, 0.0);
    }

    /// Each span from an earlier hit bounds the rate. The newest has the last word, in case the quota
    /// has changed. One in which nothing got through was an outage, and says nothing.
    fn measure(&self, doubt: f64) -> Option<f64> {
        let known = self.rate.map(|rate| rate.per_second);
        let mut measured = known;
        for (then, before) in &self.hits {
            let (seconds, count) = (self.at - then, self.accepted - before);
            if seconds >= SHORTEST_SPAN && count > 0.0 {
                let least = (count - doubt).max(0.5) / seconds;
                // What a full bucket spilled went uncounted, unless this hit shows it wasn't full.
                let is_complete = *then >= self.full_at || self.tokens >= 1.5;
                let most = known.filter(|_| is_complete);
                let most = most.map_or(f64::MAX, |it| ((count + doubt) / seconds).max(it / 2.0));
                measured = Some(measured.unwrap_or(least).min(most).max(least));
            }
        }
        measured
    }
}
