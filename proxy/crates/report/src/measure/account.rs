//! Gives every microsecond of wall time to exactly one part, so that the parts add up.

use serde::Serialize;
use strum::IntoEnumIterator;
use tfrelay_profile::Phase;

use super::activity::{CoreUse, PHASES, Slice};
use crate::units::Time;

/// Its strum name is the one for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase", const_into_str)]
pub enum Part {
    #[strum(serialize = "package checks")]
    PackageChecks,
    #[strum(serialize = "provider starts")]
    ProviderStarts,
    Schema,
    Validation,
    Configuration,
    Refresh,
    Planning,
    Applying,
    #[strum(serialize = "other calls")]
    OtherCalls,
    #[strum(serialize = "inside core")]
    Core,
    #[strum(serialize = "core waiting")]
    CoreWaiting,
    Tfrelay,
    #[strum(serialize = "state pull")]
    StatePull,
    #[strum(serialize = "held by --limit")]
    Held,
}

impl Part {
    pub fn position(self) -> usize {
        self as usize
    }
}

impl From<Phase> for Part {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Schema => Self::Schema,
            Phase::Validation => Self::Validation,
            Phase::Configuration => Self::Configuration,
            Phase::Refresh => Self::Refresh,
            Phase::Planning => Self::Planning,
            Phase::Applying => Self::Applying,
            Phase::Other => Self::OtherCalls,
        }
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct PartTime {
    pub part: Part,
    #[serde(rename = "ms")]
    pub time: Time,
}

/// One entry for each part, by its position.
#[derive(Clone, Serialize)]
pub struct Account(pub Vec<PartTime>);

impl Account {
    pub fn of(slices: &[Slice]) -> Self {
        let mut shares = vec![0.0; Part::iter().len()];
        for slice in slices {
            let length = slice.length() as f64;
            attribute(slice, |part, share| shares[part as usize] += share * length);
        }
        // Rounding the running total, not each part, keeps the sum exact.
        let (mut total, mut given) = (0.0, 0);
        let parts = Part::iter().map(|part| {
            total += shares[part.position()];
            let time = Time(f64::round(total) as u64 - given);
            given += time.0;
            PartTime { part, time }
        });
        Self(parts.collect())
    }

    pub fn get(&self, part: Part) -> Time {
        self.0[part.position()].time
    }

    /// The parts that took any time, the longest first.
    pub fn largest_first(&self) -> Vec<PartTime> {
        let mut entries = self.0.clone();
        entries.retain(|entry| entry.time.0 > 0);
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        entries
    }
}

fn attribute(slice: &Slice, mut give: impl FnMut(Part, f64)) {
    // A process can't start before its package is checked.
    let awaited = if slice.package_checks > 0 {
        Part::PackageChecks
    } else {
        Part::ProviderStarts
    };
    match slice.core {
        CoreUse::Absent if slice.package_checks + slice.process_starts > 0 => give(awaited, 1.0),
        CoreUse::Absent => give(Part::Tfrelay, 1.0),
        CoreUse::Waiting => give(Part::CoreWaiting, 1.0),
        CoreUse::Working(share) => {
            give(Part::Core, share);
            // A call that is held back waits for the others, so the time is theirs.
            let held: u32 = slice.held.iter().sum();
            let served = slice.in_flight() - held;
            if held > 0 && served == 0 {
                return give(Part::Held, 1.0 - share);
            }
            let each = (1.0 - share) / f64::from(served.max(1));
            give(awaited, each * f64::from(slice.waiting));
            for phase in PHASES {
                // The schema is ready by then, and held back only until the pull ends.
                let part = match phase {
                    Phase::Schema if slice.state_pulls > 0 => Part::StatePull,
                    _ => phase.into(),
                };
                let calls = slice.working[phase as usize] - slice.held[phase as usize];
                give(part, each * f64::from(calls));
            }
        }
    }
}
