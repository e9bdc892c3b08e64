//! Says when a call may go to its provider. It has no I/O and no clock: events and the time go in,
//! in seconds, and the calls that may start come out. Its rules:
//!
//! 1. A guess never makes a long wait. While calls wait for a service that has no request under way,
//!    one goes within two seconds, unless a `Retry-After` or a user's limit holds it.
//! 2. Accepted requests are evidence, not debt. They can only raise the rate.
//! 3. Not every refusal is a quota. If nothing gets through, it is an outage. If slowing down doesn't
//!    lower the share of refusals, it is noise. Neither is remembered.
//! 4. One service's wait, or one type's limit, holds no other.
//! 5. No more goes at once than core would send, unless refusals can be seen.
//!
//! `scheduler` is the queue. It asks `accounts` which services a call will use, and each service's
//! `quota` whether it has room. `traffic` counts what is under way, `evidence` reads the rate from the
//! answers, and `sharing` is what runs tell each other.
//!
//! A provider may sleep long after a quota has recovered. So once no call waits for a service and no
//! request is under way there, a read that is still running is *hedged*: a copy of it may start.
//!
//! A change is never copied. It takes no slot while it waits between its requests, and a service that
//! refuses changes because they overlap gets fewer, by `overlap`.
//!
//! The simulator in `tests` holds all this to the rules.

mod accounts;
mod costs;
mod evidence;
mod limit;
mod overlap;
mod quota;
mod scheduler;
mod sharing;
mod traffic;

pub use accounts::{AccountId, Accounts, KindId, QuotaId, Reply, Request, ServiceReport, Work};
pub use costs::Costs;
pub use evidence::Rate;
pub use limit::Bound;
pub use scheduler::{CallId, Needs, Scheduler, Start};
pub use sharing::{News, QuotaReport, SharedQuota};
