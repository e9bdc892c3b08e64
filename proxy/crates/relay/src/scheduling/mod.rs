//! Drives a run's [`Scheduler`](tfrelay_schedule::Scheduler) with the real clock, the providers' logs
//! and the ledger. [`Queue`] holds calls, [`Pacing`] feeds it one connection's requests, and `shared`
//! keeps a `--shared-limit` across runs.

mod exchange;
mod pacing;
mod queue;
mod rule;
mod shared;

pub use self::pacing::{Pacing, ProviderQuotas};
pub use self::queue::{Queue, QueueSettings, Ticket};
pub use self::rule::Limit;
pub use self::shared::{HELD_LIMITS, held_limits};
