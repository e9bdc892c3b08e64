//! What one run has under way at one service.

use std::collections::VecDeque;

use crate::Work;

/// A call that has sent nothing so long after its start is waiting for something else.
const STARTING_FOR: f64 = 0.25;
/// A change that sends nothing so long after an answer is waiting for the cloud to finish.
const BETWEEN_REQUESTS: f64 = 0.05;
/// With no request under way for so long, all running reads are asleep.
const QUIET: f64 = 0.02;
/// A service counts as open once it has accepted so many requests since its last refusal.
const OPEN_AFTER: f64 = 2.0;
/// Seconds from a refusal to the next call that only asks whether the service is open again.
const FIRST_PROBE: f64 = 1.0;

#[derive(Default)]
pub struct Traffic {
    pub work: Work,
    /// Calls that have started, and those of them that the provider has put to sleep before a retry.
    pub running: f64,
    pub asleep: f64,
    pub requests: f64,
    pub last_active: f64,
    pub last_start: f64,
    /// Of recent requests, on average.
    pub latency: f64,
    pub was_answered: bool,
    /// When every `Retry-After` so far has passed.
    pub told_until: f64,
    /// The requests that were accepted since the last refusal.
    streak: f64,
    /// Of the last refusal, and of the first in that row.
    refused_at: f64,
    closed_since: f64,
    /// Calls that have sent no request yet.
    starting: f64,
    /// When each change was answered that has neither sent another request since nor ended.
    answered_changes: VecDeque<f64>,
    acceptances: f64,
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

    /// The longer a service has refused everything, the longer it is left alone.
    fn rest(&self) -> f64 {
        FIRST_PROBE.max(self.refused_at - self.closed_since)
    }

    /// When a read may go although sleepers have all the slots.
    pub fn probe_at(&self) -> f64 {
        self.last_active + self.rest() * f64::from(self.streak == 0.0)
    }

    /// When a copy may go of a read that started then, and takes so many requests, while so
    /// many sleep in the whole account.
    pub fn copy_at(&self, started: f64, requests: f64, all_asleep: f64) -> f64 {
        if self.asleep == 0.0 || self.requests > 0.0 {
            return f64::INFINITY;
        }
        let late = (started + requests * self.latency).max(self.told_until) + STARTING_FOR;
        // Where refusals spend the quota, a copy that comes too soon keeps all the sleepers out.
        let rest = self.rest().max(all_asleep * FIRST_PROBE);
        let calm = self.refused_at + rest * f64::from(self.streak < OPEN_AFTER);
        late.max(calm).max(self.last_active + QUIET)
    }

    pub fn start(&mut self, now: f64) {
        (self.running, self.starting) = (self.running + 1.0, self.starting(now) + 1.0);
        (self.last_active, self.last_start) = (now, now);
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
            if self.streak > 0.0 || self.refused_at == 0.0 {
                self.closed_since = now;
            }
            (self.refused_at, self.streak) = (now, 0.0);
            return;
        }
        self.acceptances += 1.0;
        // An answer that was overtaken by a refusal says nothing of the time since.
        self.streak += f64::from(sent_at + self.latency > self.refused_at);
        if self.work == Work::Changes {
            (self.answered_changes).retain(|at| at + BETWEEN_REQUESTS > now);
            self.answered_changes.push_back(now);
        }
        self.latency += (now - sent_at - self.latency) / self.acceptances.min(16.0);
    }
}
