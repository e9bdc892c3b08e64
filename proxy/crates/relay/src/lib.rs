//! Takes a call from core to a provider and back. Start reading at [`connection`].

mod ahead;
mod api;
mod call;
mod catalog;
mod connection;
mod event;
mod layers;
mod limits;
mod options;
mod pacing;
mod pool;
mod provider;
mod recorder;
mod refusal;
mod reuse;
mod route;
mod scope;
mod state;
#[cfg(test)]
mod tests;
mod trimming;
mod upstream;
mod worker;

pub use api::ApiRequests;
pub use connection::serve;
pub use event::{Event, KnownCore, StateResult, Waiting};
pub use limits::{Limit, Limiter};
pub use options::FastOptions;
pub use pacing::Pacer;
pub use pool::{Pool, ProcessSource};
pub use provider::{Provider, RunContext};
pub use recorder::Recorder;
pub use refusal::refuse;
pub use reuse::Reuse;
pub use scope::Scope;
pub use state::Walks;
pub use upstream::{DebugAddress, Upstream};
pub use worker::ProcessError;
