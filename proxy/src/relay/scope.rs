//! The types that a run can touch: its configuration's, and its state's.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, mpsc, oneshot};

use super::event::{Event, StateResult};
use crate::workspace::{WholeReason, Workspace};

/// Why core gets a provider's whole schema.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Untrimmed {
    #[error("{0} is set")]
    Option(&'static str),
    #[error(transparent)]
    Workspace(WholeReason),
    #[error("{0}")]
    State(String),
    #[error("the provider is under a debugger")]
    Debugged,
    #[error("the provider has no type {0}, and core's error suggests one from all names")]
    MissingType(String),
    #[error("the schema is so small that pulling the state would cost more than trimming saves")]
    Small,
}

pub struct Scope {
    pub(super) configured: Result<BTreeSet<String>, Untrimmed>,
    pub(super) state_is_remote: bool,
    state: OnceCell<StateResult>,
    events: mpsc::WeakSender<Event>,
}

impl Scope {
    /// `forbidden` is the option by which the user asks for whole schemas.
    pub fn new(
        workspace: &Workspace,
        forbidden: Option<&'static str>,
        events: &mpsc::Sender<Event>,
    ) -> Arc<Self> {
        let configured = match forbidden {
            Some(option) => Err(Untrimmed::Option(option)),
            None => workspace.types.clone().map_err(Untrimmed::Workspace),
        };
        Arc::new(Self {
            configured,
            state_is_remote: workspace.state.is_remote(),
            state: OnceCell::new(),
            events: events.downgrade(),
        })
    }

    #[cfg(test)]
    pub fn of(types: BTreeSet<String>, state: crate::workspace::StateSummary) -> Arc<Self> {
        Arc::new(Self {
            configured: Ok(types),
            state_is_remote: false,
            state: Ok(state).into(),
            events: mpsc::channel(1).0.downgrade(),
        })
    }

    /// First called when core asks for a schema, by when it has locked the state.
    pub(super) async fn state(&self, deadline: Duration) -> &StateResult {
        let read = async {
            let (reply, answer) = oneshot::channel();
            self.events
                .upgrade()?
                .send(Event::ReadState(deadline, reply))
                .await
                .ok()?;
            answer.await.ok()
        };
        self.state
            .get_or_init(|| async { read.await.unwrap_or_else(|| Err("the run ended".into())) })
            .await
    }

    pub(super) fn address(
        &self,
        type_name: &str,
        id: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        let state = self
            .state
            .get()?
            .as_ref()
            .ok()
            .filter(|state| state.types.contains(type_name))?;
        state.address(type_name, &id()?).map(Into::into)
    }
}
