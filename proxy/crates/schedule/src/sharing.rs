//! What the runs that spend one quota tell each other, through a document that they change in turns.

use serde::{Deserialize, Serialize};

use crate::Rate;

/// A run that has said nothing for so many seconds has ended, or was killed.
const LEASE: f64 = 1.0;

/// What one run has seen since its last report.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct QuotaReport {
    pub(crate) accepted: u64,
    pub(crate) hits: u64,
    pub(crate) has_calls_waiting: bool,
    pub(crate) is_first: bool,
    /// If it has changed. The inner none forgets the rate.
    pub(crate) rate: Option<Option<Rate>>,
}

/// The document's answer.
#[derive(Clone, Copy, Debug, Default)]
pub struct News {
    /// Of all runs, counted from any start.
    pub(crate) accepted: u64,
    pub(crate) hits: u64,
    pub(crate) others_waiting: usize,
    /// One run makes the trials for all.
    pub(crate) leads: bool,
    pub(crate) rate: Option<Rate>,
    /// Seconds since any run last had a request accepted.
    pub(crate) rested: f64,
    /// Whether the run before was served without a hit.
    pub(crate) was_clean: bool,
}

impl News {
    /// With the counts of the report that it answers. Only the first news tells of earlier runs.
    pub(crate) fn after(self, report: QuotaReport, earlier: Option<Self>) -> Self {
        Self {
            accepted: self.accepted.wrapping_add(report.accepted),
            hits: self.hits.wrapping_add(report.hits),
            was_clean: earlier.unwrap_or(self).was_clean,
            ..self
        }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SharedQuota {
    rate: Option<Rate>,
    accepted: u64,
    hits: u64,
    used: f64,
    /// Whether the latest runs had no hit.
    is_clean: bool,
    hits_before: u64,
    runs: Vec<ActiveRun>,
}

#[derive(Clone, Serialize, Deserialize)]
struct ActiveRun {
    id: u64,
    reported: f64,
    has_calls_waiting: bool,
}

impl SharedQuota {
    /// `now` is by the clock of the document's place, which may jump.
    pub fn exchange(&mut self, run: u64, report: QuotaReport, now: f64) -> News {
        (self.runs).retain(|it| it.id != run && (now - it.reported).abs() < LEASE);
        let waiting = || self.runs.iter().filter(|it| it.has_calls_waiting);
        let news = News {
            accepted: self.accepted,
            hits: self.hits,
            others_waiting: waiting().count(),
            leads: waiting().all(|it| it.id > run),
            rate: self.rate.filter(Rate::is_sound),
            was_clean: self.is_clean,
            rested: (now - self.used).abs(),
        };
        self.runs.push(ActiveRun {
            id: run,
            reported: now,
            has_calls_waiting: report.has_calls_waiting,
        });
        self.accepted = self.accepted.wrapping_add(report.accepted);
        self.hits = self.hits.wrapping_add(report.hits);
        if report.is_first {
            self.hits_before = self.hits;
        }
        if report.accepted + report.hits > 0 {
            self.is_clean = self.hits == self.hits_before;
        }
        self.rate = report.rate.unwrap_or(self.rate);
        if report.accepted > 0 {
            self.used = now;
        }
        news
    }
}
