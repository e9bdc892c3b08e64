//! What all runs know of one service's quota, and when the next read may start. Times are seconds.
//!
//! APIs keep a token bucket. It is empty whenever one refuses, so the requests that it accepted
//! between two refusals, over the time between them, are its rate. After a refusal reads pause, go on
//! just under that rate, and then probe upward: slowly at first, and faster the longer none is refused.

use serde::{Deserialize, Serialize};

/// Lets the answers to the reads in flight come in, and the API's bucket fill a little.
const PAUSE: f64 = 0.5;
const LONGEST_PAUSE: f64 = 60.0;
/// A wrong document can't hold a read for longer.
const LONGEST_WAIT: f64 = 120.0;
/// What an idle service may be sent at once.
const BURST: f64 = 0.25;
/// Between two runs.
const LONG_GAP: f64 = 2.0;
const FIRST_RATE: f64 = 24.0;

const LEAST_RATE: f64 = 0.2;
/// A service that takes this much unrefused is no longer paced.
const OPEN_RATE: f64 = 150.0;
/// The same for one that has ended a run at so many times what it was measured at.
const LIFTED: f64 = 4.0;
/// Of the rate that got through.
const MARGIN: f64 = 0.95;

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Knowledge {
    /// Never refused, and not yet sent much.
    #[default]
    New,
    /// Never refused, whatever it was sent.
    Open,
    /// One refusal shows the burst, and only hints at the rate.
    Guessed,
    Measured(f64),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Quota {
    knowledge: Knowledge,
    /// Requests a second.
    rate: f64,
    /// The mean of the latest measurements, to which a lower one returns quickly. Each is a lower bound.
    usual: f64,
    /// When the requests that have been promised will be through.
    next: f64,
    paused_until: Option<f64>,
    changed: f64,
    /// When the rate was last set. The three counts below begin there.
    since: f64,
    accepted: f64,
    granted: f64,
    idle: f64,
    /// Requests that are owed until there is a rate to charge them at.
    debt: f64,
}

/// What a run has seen since it last said.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QuotaUsage {
    pub accepted: f64,
    pub refused: f64,
    /// Requests that no read had reserved, such as retries.
    pub unreserved: f64,
    pub retry_after: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Grant {
    #[default]
    Unpaced,
    /// So many requests, after this wait.
    Requests(f64, f64),
    AskAgainIn(f64),
}

impl Quota {
    /// Makes one that has no history start unpaced.
    pub fn start_open(&mut self, now: f64) {
        if self.knowledge == Knowledge::New {
            *self = Self {
                knowledge: Knowledge::Open,
                rate: FIRST_RATE,
                changed: now,
                ..Self::default()
            };
        }
    }

    /// The rate that got through, for a service that has refused.
    pub fn learned(&self) -> Option<f64> {
        match self.knowledge {
            Knowledge::Measured(rate) => Some(rate / MARGIN),
            _ => None,
        }
    }

    pub fn note(&mut self, now: f64, usage: QuotaUsage) {
        if !(LEAST_RATE..=100_000.0).contains(&self.rate) {
            *self = Self {
                rate: FIRST_RATE,
                since: now,
                changed: now,
                ..Self::default()
            };
        }
        let set_back = (self.changed - now).max(0.0);
        self.next = (self.next - set_back).min(now + LONGEST_WAIT);
        self.since -= set_back;
        self.paused_until = self
            .paused_until
            .map(|end| (end - set_back).min(now + LONGEST_PAUSE));
        if let Knowledge::Measured(rate) = self.knowledge
            && self.rate > rate * LIFTED
            && now > self.changed + LONG_GAP
            && self.paused_until.is_none()
        {
            self.knowledge = Knowledge::Open;
        }
        if !self.was_refused() && self.paused_until.is_none() {
            // Only the last second or so counts toward a first guess.
            self.accepted *= (self.changed - now).min(0.0).exp();
        }
        self.changed = now;
        self.accepted += usage.accepted;
        if self.knowledge == Knowledge::New && self.paused_until.is_none() && usage.refused == 0.0 {
            // Like TCP's slow start, it goes by answers and not by what is merely sent.
            let rate = self.rate.max(FIRST_RATE + 3.0 * self.accepted);
            self.next = self.next.min(now + (self.next - now) * self.rate / rate);
            self.rate = rate;
            if rate > OPEN_RATE {
                self.knowledge = Knowledge::Open;
            }
        }
        if let Some(end) = self.paused_until.take_if(|end| *end <= now) {
            self.set_rate(end);
        }
        if usage.refused > 0.0 {
            let end = self.paused_until.unwrap_or(now + PAUSE);
            self.paused_until = Some(end.max(now + usage.retry_after.min(LONGEST_PAUSE)));
        }
        match (self.knowledge, self.paused_until) {
            (_, Some(_)) => self.debt += usage.unreserved,
            (Knowledge::Open, None) => {}
            _ if usage.unreserved > 0.0 => drop(self.charge(now, usage.unreserved)),
            _ => {}
        }
    }

    /// Call [`Self::note`] first.
    pub fn reserve(&mut self, now: f64, requests: f64) -> Grant {
        if let Some(end) = self.paused_until {
            return Grant::AskAgainIn(end - now);
        }

        if self.knowledge == Knowledge::Open {
            return Grant::Unpaced;
        }
        // At a high rate, one exchange must serve several reads.
        let requests = requests.max(self.rate / 20.0);
        let wait = self.charge(now, requests) - now;
        self.granted += requests;
        // A rate that nothing waits for hasn't been tried.
        if self.next > now {
            self.probe(requests);
        }
        Grant::Requests(requests, wait.clamp(0.0, LONGEST_WAIT))
    }

    fn was_refused(&self) -> bool {
        matches!(self.knowledge, Knowledge::Guessed | Knowledge::Measured(_))
    }

    /// Returns when they may start.
    fn charge(&mut self, now: f64, requests: f64) -> f64 {
        let start = self.next.max(now - BURST);
        let gap = start - self.next;
        // A long gap fills the API's bucket, which is taken to hold a second's worth.
        self.idle += if gap > LONG_GAP { gap - 1.0 } else { gap };
        self.next = start + requests / self.rate;
        start
    }

    /// Each request raises the rate by a step, so the rate grows by that share of itself in a second.
    fn probe(&mut self, requests: f64) {
        let (step, open_at) = match self.knowledge {
            Knowledge::New | Knowledge::Open => return,
            Knowledge::Guessed => (0.25, OPEN_RATE * LIFTED),
            Knowledge::Measured(rate) => {
                let least = if self.rate < self.usual { 0.15 } else { 0.0 };
                let step = (self.granted / rate / 33.0).powi(2).clamp(least, 0.5);
                (step, rate.max(OPEN_RATE) * LIFTED)
            }
        };
        self.rate += requests * step;
        if self.rate > open_at {
            self.knowledge = Knowledge::Open;
        }
    }

    /// At the end of a pause.
    fn set_rate(&mut self, end: f64) {
        let measured = MARGIN * self.accepted / (end - self.since - self.idle).max(PAUSE);
        let is_too_soon = self.was_refused() && self.granted < self.rate.min(10.0);
        if !is_too_soon {
            let rate = match self.knowledge {
                Knowledge::New | Knowledge::Open => (self.accepted / (1.0 + PAUSE)).max(1.0),
                Knowledge::Guessed => measured.min(MARGIN * self.rate),
                Knowledge::Measured(rate) => measured.max(rate / 2.0).min(MARGIN * self.rate),
            };
            self.rate = rate.max(LEAST_RATE);
            (self.usual, self.knowledge) = match self.knowledge {
                Knowledge::New | Knowledge::Open => (0.0, Knowledge::Guessed),
                Knowledge::Guessed => (self.rate, Knowledge::Measured(self.rate)),
                Knowledge::Measured(_) => {
                    let usual = self.usual.midpoint(self.rate).max(self.rate);
                    (usual, Knowledge::Measured(self.rate))
                }
            };
            (self.since, self.accepted, self.granted, self.idle) = (end, 0.0, 0.0, 0.0);
        }
        // The pause has paid for some of them. Retries come in bunches, so they get a little extra room.
        self.next = self.next.max(end - PAUSE) + std::mem::take(&mut self.debt) * 1.2 / self.rate;
        self.next = self.next.max(end);
    }
}
