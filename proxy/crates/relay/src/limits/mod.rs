//! `--limit`: its rules, and the limiter that holds one run's calls to them.

mod limiter;
mod rule;
mod shared;

pub use limiter::{LimitPermit, LimitSet, Limiter};
pub use rule::Limit;
