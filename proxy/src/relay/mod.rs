//! A call's way from core to a provider and back. It reads from [`connection`].

mod connection;
mod event;
mod pool;
mod recorder;
mod refusal;
mod trace;
mod trimming;
mod upstream;
mod worker;

pub use connection::{Provider, serve};
pub use event::{Event, KnownCore, StateResult};
pub use pool::{Pool, Supply};
pub use recorder::Recorder;
pub use refusal::refuse;
pub use trimming::{Scope, Trimming};
pub use upstream::{DebugAddress, Upstream};
