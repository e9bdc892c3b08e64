//! The steps from core to a provider, one to a file. `relay::connection` stacks them.

mod ahead;
mod back_off;
mod cache;
mod forward;
mod limit;
mod merge;
mod pace;
mod reuse;
mod split;
mod trace;
mod trim;
mod unsent;

pub use ahead::ReadAheadLayer;
pub use back_off::BackOffLayer;
pub use cache::CacheLayer;
pub use forward::ForwardLayer;
pub use limit::LimitLayer;
pub use merge::MergeLayer;
pub use pace::PaceLayer;
pub use reuse::ReuseLayer;
pub use split::SplitLayer;
pub use trace::{TraceLayer, Tracer};
pub use trim::TrimLayer;
pub use unsent::UnsentLayer;
