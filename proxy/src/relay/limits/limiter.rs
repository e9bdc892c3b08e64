//! Admits calls by all the limits that cover them. Core's calls go before tfrelay's own.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::rule::{Bound, Limit};
use crate::address::ProviderAddress;

/// The limits that cover a call, by their places among the run's.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rules(Vec<usize>);

impl Rules {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

#[derive(Clone, Default)]
struct Usage {
    in_flight: usize,
    next_start: Option<Instant>,
    urgent_waiting: usize,
    matched: bool,
}

type Queue = Arc<tokio::sync::Mutex<()>>;

/// One for a whole run, so that a limit holds across aliases.
#[derive(Default)]
pub struct Limiter {
    limits: Vec<Limit>,
    usage: Mutex<Vec<Usage>>,
    /// Calls of the same rules and urgency are admitted in the order that they came.
    queues: Mutex<HashMap<(Rules, bool), Queue>>,
    changed: Notify,
}

/// Holds a place in a count, for as long as it lives.
pub struct Place {
    limiter: Arc<Limiter>,
    rules: Rules,
    count: fn(&mut Usage) -> &mut usize,
}

impl Limiter {
    pub fn new(limits: Vec<Limit>) -> Self {
        Self {
            usage: vec![Usage::default(); limits.len()].into(),
            limits,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.limits.is_empty()
    }

    pub fn rules(&self, provider: &ProviderAddress, type_name: &str) -> Rules {
        let covers = |rule: &usize| self.limits[*rule].covers(provider, type_name);
        let rules = Rules((0..self.limits.len()).filter(covers).collect());
        self.each(&rules, |usage| usage.matched = true);
        rules
    }

    /// Those that [`Self::rules`] has never given.
    pub fn unmatched(&self) -> Vec<&Limit> {
        let usage = self.usage.lock();
        let limits = self.limits.iter().zip(usage.iter());
        limits
            .filter(|(_, usage)| !usage.matched)
            .map(|(limit, _)| limit)
            .collect()
    }

    pub async fn admit(self: &Arc<Self>, rules: &Rules, urgent: bool) -> Place {
        let _waiting = urgent.then(|| {
            self.each(rules, |usage| usage.urgent_waiting += 1);
            self.place(rules, |usage| &mut usage.urgent_waiting)
        });
        let queue = self
            .queues
            .lock()
            .entry((rules.clone(), urgent))
            .or_default()
            .clone();
        let _turn = queue.lock().await;
        loop {
            let changed = self.changed.notified();
            match self.try_admit(rules, urgent) {
                Ok(()) => return self.place(rules, |usage| &mut usage.in_flight),
                Err(Some(due)) => sleep_until(due).await,
                Err(None) => changed.await,
            }
        }
    }

    /// The error says when to try again, unless that depends on other calls.
    fn try_admit(&self, rules: &Rules, urgent: bool) -> Result<(), Option<Instant>> {
        let (mut usage, now) = (self.usage.lock(), Instant::now());
        for &rule in &rules.0 {
            let usage = &usage[rule];
            let is_full = match self.limits[rule].bound {
                // One place is kept for core, so that it never waits behind tfrelay's calls alone.
                Bound::InFlight(most) => usage.in_flight + usize::from(!urgent) >= most,
                Bound::Interval(_) => false,
            };
            if is_full || (!urgent && usage.urgent_waiting > 0) {
                return Err(None);
            }
            if usage.next_start > Some(now) {
                return Err(usage.next_start);
            }
        }
        for &rule in &rules.0 {
            usage[rule].in_flight += 1;
            if let Bound::Interval(interval) = self.limits[rule].bound {
                usage[rule].next_start = Some(now + interval);
            }
        }
        Ok(())
    }

    fn place(self: &Arc<Self>, rules: &Rules, count: fn(&mut Usage) -> &mut usize) -> Place {
        Place {
            limiter: self.clone(),
            rules: rules.clone(),
            count,
        }
    }

    fn each(&self, rules: &Rules, change: impl Fn(&mut Usage)) {
        let mut usage = self.usage.lock();
        rules.0.iter().for_each(|rule| change(&mut usage[*rule]));
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.limiter
            .each(&self.rules, |usage| *(self.count)(usage) -= 1);
        self.limiter.changed.notify_waiters();
    }
}
