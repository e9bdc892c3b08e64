//! The steps of a call's way, one to a file. `relay::connection` stacks them.

mod cache;
mod forward;
mod stop;
mod trace;
mod trim;

pub use cache::Cache;
pub use forward::Forward;
pub use stop::Stop;
pub use trace::Trace;
pub use trim::Trim;
