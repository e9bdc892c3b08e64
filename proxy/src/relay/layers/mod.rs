//! The steps of a call's way, one to a file. `relay::connection` stacks them.

mod ahead;
mod cache;
mod forward;
mod limit;
mod merge;
mod split;
mod stop;
mod trace;
mod trim;
mod walk;

pub use ahead::ReadAhead;
pub use cache::Cache;
pub use forward::Forward;
pub use limit::Limit;
pub use merge::Merge;
pub use split::Split;
pub use stop::Stop;
pub use trace::Trace;
pub use trim::Trim;
pub use walk::Walk;
