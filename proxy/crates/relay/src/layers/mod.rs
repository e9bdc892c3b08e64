//! The steps from core to a provider, one to a file. `relay::connection` stacks them.

mod ahead;
mod cache;
mod forward;
mod hedge;
mod merge;
mod repeat;
mod resident;
mod reuse;
mod schedule;
mod split;
mod trace;
mod trim;
mod unsent;

pub use ahead::ReadAheadLayer;
pub use cache::CacheLayer;
pub use forward::ForwardLayer;
pub use hedge::Hedging;
pub use merge::MergeLayer;
pub use repeat::RepeatLayer;
pub use resident::ResidentLayer;
pub use reuse::ReuseLayer;
pub use schedule::ScheduleLayer;
pub use split::SplitLayer;
pub use trace::{TraceLayer, Tracer};
pub use trim::TrimLayer;
pub use unsent::UnsentLayer;
