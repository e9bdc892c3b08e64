//! Measurements of a recording: what ran when, whose time it was, and which block a call served.

pub mod account;
pub mod activity;
pub mod addresses;
pub mod walks;

use std::ops::Range;

use account::{Account, Part};
use activity::{Activity, Slice};
use addresses::Addresses;
use tfrelay_profile::{Call, Settings};
use walks::{Stage, WalkSpan};

use super::api::{self, ApiService};
use super::recording::Recording;
use super::sums::covered;

pub struct Measured<'a> {
    pub recording: &'a Recording,
    /// The defaults, if the profile names none.
    pub settings: Settings,
    pub walks: Vec<WalkSpan>,
    pub activity: Activity,
    pub account: Account,
    pub addresses: Addresses<'a>,
    pub services: Vec<ApiService>,
}

impl<'a> Measured<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let walks = walks::find(recording);
        let activity = Activity::of(recording, walks.iter().map(|walk| walk.span.start));
        Self {
            account: Account::of(activity.during(0..recording.wall_us)),
            addresses: Addresses::of(recording),
            services: api::services(recording),
            settings: recording.header.settings.clone().unwrap_or_default(),
            recording,
            walks,
            activity,
        }
    }

    pub fn slices(&self) -> &[Slice] {
        self.activity.during(0..self.recording.wall_us)
    }

    /// The wall time that the run didn't spend at a prompt or a lock.
    pub fn active_us(&self) -> u64 {
        self.recording.wall_us - self.account.get(Part::CoreWaiting).0
    }

    /// The calls that began in each walk; all as one when the walks can't be told apart.
    pub fn calls_by_walk(&self) -> Vec<&'a [Call]> {
        if self.walks.is_empty() {
            return vec![&self.recording.calls];
        }
        self.walks.iter().map(|walk| self.calls_in(walk)).collect()
    }

    pub fn stage_at(&self, at_us: u64) -> Option<Stage> {
        let mut walks = self.walks.iter();
        Some(walks.find(|it| it.span.contains(&at_us))?.stage)
    }

    /// Core's calls and tfrelay's own, without those that no provider had to answer.
    pub fn sent(&self) -> impl Iterator<Item = &'a Call> + use<'a> {
        let calls = self.recording.calls.iter().chain(&self.recording.own_calls);
        calls.filter(|call| was_sent(call))
    }

    /// Whether the call failed, or never ended, while it waited to retry a refused request.
    pub fn gave_up(&self, call: &Call) -> bool {
        let mut services = self.services.iter();
        services.any(|it| it.given_up.contains(&call.number))
    }

    pub fn calls_in(&self, walk: &WalkSpan) -> &'a [Call] {
        let calls = &self.recording.calls;
        let position = |at_us| calls.partition_point(|call| call.start_us < at_us);
        &calls[position(walk.span.start)..position(walk.span.end)]
    }
}

pub fn span(call: &Call) -> Range<u64> {
    call.start_us..call.start_us + call.duration_us
}

/// The call without its wait for a process.
pub fn work_span(call: &Call) -> Range<u64> {
    call.start_us + call.waited_us..call.start_us + call.duration_us
}

pub fn work_us(call: &Call) -> u64 {
    call.duration_us - call.waited_us
}

pub fn was_sent(call: &Call) -> bool {
    !call.cache.is_cached() && call.shortcut.is_none()
}

/// The call without any wait for a process, a limit or a quota.
pub fn provider_span(call: &Call) -> Range<u64> {
    work_span(call).start + call.limited_us..span(call).end
}

/// The part of the call in which a limit held it back.
pub fn held_span(call: &Call) -> Range<u64> {
    let start = work_span(call).start;
    start + call.paced_us..start + call.limited_us
}

/// The time that a provider had the call. Zero if something else answered it.
pub fn provider_us(call: &Call) -> u64 {
    u64::from(was_sent(call)) * (work_us(call) - call.limited_us)
}

/// The calls' work, counted in full where it overlaps.
pub fn total_work_us(calls: &[&Call]) -> u64 {
    calls.iter().map(|call| work_us(call)).sum()
}

/// The wall time in which at least one of the calls was worked on.
pub fn covered_work_us(calls: &[&Call]) -> u64 {
    covered(calls.iter().map(|call| work_span(call)))
}
