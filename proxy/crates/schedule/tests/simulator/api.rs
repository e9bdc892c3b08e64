//! The kinds of API, each of which accepts or refuses a request at a given time.

use fastrand::Rng;
use tfrelay_schedule::Reply;

#[derive(Clone, Copy, Debug)]
pub enum Rule {
    Bucket {
        rate: f64,
        burst: f64,
    },
    /// A refused request spends a token too.
    Penalty {
        rate: f64,
        burst: f64,
    },
    /// Others spend `share` of the rate, at random moments.
    Neighbours {
        rate: f64,
        burst: f64,
        share: f64,
    },
    /// The rate is multiplied by `factor` from so many seconds into the run.
    Changing {
        rate: f64,
        burst: f64,
        at: f64,
        factor: f64,
    },
    Window {
        count: f64,
        seconds: f64,
    },
    AtOnce(usize),
    Outage {
        from: f64,
        seconds: f64,
    },
    Noise(f64),
    /// For so long after a change's first request, another's is refused.
    Overlap {
        seconds: f64,
    },
}

#[derive(Clone, Debug, Default)]
pub struct Api {
    pub latency: f64,
    /// Each for one service, or with none for all together.
    pub rules: Vec<(Option<usize>, Rule)>,
    pub says_retry_after: bool,
    /// Whether a refusal by a limit on all services looks different from a service's own.
    pub says_by_all: bool,
}

/// What a rule keeps during a run.
#[derive(Clone, Default)]
pub struct Ledger {
    spent: f64,
    at: f64,
    ends: Vec<f64>,
}

impl Ledger {
    /// None if the request passes, or else the seconds until one would.
    fn take(&mut self, rule: Rule, now: f64, end: f64, dice: &mut Rng) -> Option<f64> {
        match rule {
            Rule::Bucket { rate, burst } => self.token(rate, burst, now),
            Rule::Penalty { rate, burst } => self.token(rate, burst, now).inspect(|_| {
                self.spent = (self.spent + 1.0).min(2.0 * burst);
            }),
            Rule::Neighbours { rate, burst, share } => {
                let mut next = self.ends.pop().unwrap_or_default();
                while next < now {
                    self.token(rate, burst, next);
                    next -= (1.0 - dice.f64()).ln() / (rate * share);
                }
                self.ends.push(next);
                self.token(rate, burst, now)
            }
            Rule::Changing {
                rate,
                burst,
                at,
                factor,
            } => self.token(if now < at { rate } else { rate * factor }, burst, now),
            Rule::Window { count, seconds } => {
                if now >= self.at {
                    (self.at, self.spent) = (now + seconds, 0.0);
                }
                self.spent += 1.0;
                (self.spent > count).then_some(self.at - now)
            }
            Rule::AtOnce(most) => {
                self.ends.retain(|end| *end > now);
                let is_full = self.ends.len() >= most;
                self.ends.extend((!is_full).then_some(end));
                is_full.then_some(1.0)
            }
            Rule::Outage { from, seconds } => (from..from + seconds).contains(&now).then_some(1.0),
            Rule::Noise(share) => (dice.f64() < share).then_some(1.0),
            Rule::Overlap { .. } if now < self.at => Some(0.0),
            Rule::Overlap { seconds } => {
                self.at = now + seconds;
                None
            }
        }
    }

    fn token(&mut self, rate: f64, burst: f64, now: f64) -> Option<f64> {
        (self.spent, self.at) = ((self.spent - (now - self.at) * rate).max(0.0), now);
        let lacking = self.spent + 1.0 - burst;
        self.spent += f64::from(lacking <= 0.0);
        (lacking > 0.0).then_some(lacking / rate)
    }
}

impl Api {
    /// The reply, and when it arrives.
    pub fn answer(
        &self,
        ledgers: &mut [Ledger],
        service: usize,
        is_first: bool,
        now: f64,
        dice: &mut Rng,
    ) -> (Reply, f64) {
        let end = now + self.latency * (0.9 + 0.2 * dice.f64());
        for ((scope, rule), ledger) in self.rules.iter().zip(ledgers) {
            let is_overlap = matches!(rule, Rule::Overlap { .. });
            if scope.is_none_or(|it| it == service)
                && (is_first || !is_overlap)
                && let Some(wait) = ledger.take(*rule, now, end, dice)
            {
                if is_overlap {
                    return (Reply::Overlapped, end);
                }
                let retry_after = if self.says_retry_after {
                    wait.ceil()
                } else {
                    0.0
                };
                let by_all = scope.is_none() && self.says_by_all;
                return (
                    Reply::Refused {
                        retry_after,
                        by_all,
                    },
                    end,
                );
            }
        }
        (Reply::Accepted, end)
    }
}
