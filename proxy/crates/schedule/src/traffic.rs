//! What one run has under way at one service.

use std::collections::VecDeque;

use crate::Work;

/// A call that has sent nothing so long after its start is waiting for something else.
const STARTING_FOR: f64 = 0.25;
/// A change that sends nothing so long after an answer is waiting for the cloud to finish.
const BETWEEN_REQUESTS: f64 = 0.05;
const MOST_ACCEPTANCES: usize = 256;

#[derive(Default)]
pub struct Traffic {
    pub work: Work,
    /// Calls that have started, and those of them that the provider has put to sleep before a retry.
    pub running: f64,
    pub asleep: f64,
    pub requests: f64,
    pub last_active: f64,
    pub last_start: f64,
    /// Of recent requests and calls, on average.
    pub latency: f64,
    pub requests_per_call: f64,
    pub was_answered: bool,
    /// Calls that have sent no request yet.
    starting: f64,
    /// When each change was answered that has neither sent another request since nor ended.
    answered_changes: VecDeque<f64>,
    acceptances: VecDeque<f64>,
    most_accepted_at_once: f64,
}

impl Traffic {
    /// The calls that take a slot, other than those asleep after a refusal.
    pub fn awake(&self, now: f64) -> f64 {
        match self.work {
            Work::Reads => self.running - self.asleep,
            Work::Changes => self.busy(now),
        }
    }

    /// Without the calls that send nothing, such as those behind a provider's lock.
    pub fn busy(&self, now: f64) -> f64 {
        (self.running - self.asleep).min(self.requests + self.about_to_send(now))
    }

    /// This falls with time alone.
    pub fn about_to_send(&self, now: f64) -> f64 {
        let answered = &self.answered_changes;
        let waiting = answered.partition_point(|at| at + BETWEEN_REQUESTS <= now);
        self.starting(now) + (answered.len() - waiting) as f64
    }

    fn starting(&self, now: f64) -> f64 {
        self.starting * f64::from(now < self.last_start + STARTING_FOR)
    }

    /// The requests that a call has left to make, from a random one on.
    pub fn rest_of_a_call(&self) -> f64 {
        self.requests_per_call.midpoint(1.0)
    }

    /// Whether a request went beside about as many as the service has ever accepted at once.
    pub fn was_crowded(&self, sent_at: f64) -> bool {
        self.accepted_since(sent_at) + self.requests > 0.6 * self.most_accepted_at_once
    }

    fn accepted_since(&self, time: f64) -> f64 {
        (self.acceptances.len() - self.acceptances.partition_point(|at| *at <= time)) as f64
    }

    pub fn start(&mut self, requests: f64, now: f64) {
        (self.running, self.starting) = (self.running + 1.0, self.starting(now) + 1.0);
        (self.last_active, self.last_start) = (now, now);
        self.requests_per_call += (requests - self.requests_per_call) / self.running.min(4.0);
    }

    /// The log may miss a line, so no count outlasts its calls.
    pub fn end(&mut self) {
        self.running -= 1.0;
        self.answered_changes.pop_back();
        self.asleep = self.asleep.min(self.running);
        self.requests = self.requests.min(self.running);
    }

    pub fn sent(&mut self, is_retry: bool) {
        self.requests += 1.0;
        if self.starting < 1.0 && !is_retry {
            self.answered_changes.pop_back();
        }
        self.starting = (self.starting - 1.0).max(0.0);
        self.asleep = (self.asleep - f64::from(is_retry)).max(0.0);
    }

    pub fn answered(&mut self, was_accepted: bool, sent_at: f64, now: f64) {
        self.requests = (self.requests - 1.0).max(0.0);
        (self.last_active, self.was_answered) = (now, true);
        if !was_accepted {
            self.asleep = (self.asleep + 1.0).min(self.running);
            return;
        }
        if self.acceptances.len() == MOST_ACCEPTANCES {
            self.acceptances.pop_front();
        }
        self.acceptances.push_back(now);
        if self.work == Work::Changes {
            self.answered_changes
                .retain(|at| at + BETWEEN_REQUESTS > now);
            self.answered_changes.push_back(now);
        }
        self.most_accepted_at_once = self.most_accepted_at_once.max(self.accepted_since(sent_at));
        self.latency += (now - sent_at - self.latency) / self.acceptances.len().min(16) as f64;
    }
}
