//! A call's way from core to a provider and back. It reads from [`connection`].

mod ahead;
mod call;
mod catalog;
mod connection;
mod event;
mod forecast;
mod layers;
mod limits;
mod options;
mod outlook;
mod pool;
mod provider;
mod recorder;
mod refusal;
mod route;
mod scope;
#[cfg(test)]
mod testing;
mod trimming;
mod upstream;
mod walks;
mod worker;

pub use connection::serve;
pub use event::{Event, KnownCore, StateResult};
pub use limits::{Limit, LimitError};
pub use options::FastOptions;
pub use outlook::Outlook;
pub use pool::{Pool, ProcessSource};
pub use provider::{Provider, Shared};
pub use recorder::Recorder;
pub use refusal::refuse;
pub use scope::Scope;
pub use trimming::Trimming;
pub use upstream::{DebugAddress, Upstream};
pub use worker::ProcessError;
