//! Takes a call from core to a provider and back. Start reading at [`connection`].

mod ahead;
mod api;
mod call;
mod catalog;
mod connection;
mod event;
mod layers;
mod options;
mod planning;
mod pool;
mod provider;
mod recorder;
mod refusal;
mod residents;
mod reuse;
mod route;
mod scheduling;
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
pub use options::FastOptions;
pub use planning::PlanningProof;
pub use pool::{Pool, ProcessSource};
pub use provider::{Provider, RunContext};
pub use recorder::Recorder;
pub use refusal::refuse;
pub use residents::Residents;
pub use reuse::Reuse;
pub use scheduling::{HELD_LIMITS, Limit, ProviderQuotas, Queue, QueueSettings, held_limits};
pub use scope::Scope;
pub use state::Walks;
pub use upstream::{DebugAddress, Upstream};
pub use worker::ProcessError;
