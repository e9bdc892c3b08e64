//! A bound that was declared, and so is never probed.

/// How many calls a limit lets through.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bound {
    InFlight(usize),
    /// Seconds from one call's start to the next one's.
    Interval(f64),
}

pub struct Limit {
    bound: Bound,
    pub in_flight: usize,
    next_start: f64,
}

impl Limit {
    pub fn new(bound: Bound) -> Self {
        Self {
            bound,
            in_flight: 0,
            next_start: 0.0,
        }
    }

    /// When the next call may start. That is never, while it depends on another call's end.
    pub fn due(&self, is_urgent: bool) -> f64 {
        match self.bound {
            // One place is kept for core, so that it never waits behind tfrelay's calls alone.
            Bound::InFlight(most) if self.in_flight + usize::from(!is_urgent) >= most => {
                f64::INFINITY
            }
            _ => self.next_start,
        }
    }

    pub fn start(&mut self, now: f64) {
        self.in_flight += 1;
        if let Bound::Interval(interval) = self.bound {
            self.next_start = now + interval;
        }
    }
}
