//! The types that a run can touch: its configuration's, and its state's.

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tfrelay_profile::Command;
use tfrelay_workspace::{NoReadAheadReason, Objects, StateSummary, WholeReason, Workspace};
use tokio::sync::{Mutex, OnceCell, mpsc, oneshot};

use super::event::{Event, StateResult};

/// A pull outlasts one provider's wait, since the next may find it worth a longer one.
const LONGEST_PULL: Duration = Duration::from_secs(60);

/// Why core gets a provider's whole schema.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Untrimmed {
    #[error("{0} is set")]
    Option(&'static str),
    #[error(transparent)]
    Workspace(WholeReason),
    #[error("the provider is under a debugger")]
    Debugged,
    #[error("the provider has no type {0}, and core's error suggests one from all names")]
    MissingType(String),
    #[error("the schema is so small that pulling the state would cost more than trimming saves")]
    Small,
}

pub struct Scope {
    pub(super) configured: Result<BTreeSet<String>, Untrimmed>,
    pub(super) imports: bool,
    pub(super) state_is_remote: bool,
    state: OnceCell<StateResult>,
    /// Kept here for the next provider, when one gives up waiting.
    reading: Mutex<Option<oneshot::Receiver<StateResult>>>,
    objects: OnceCell<Option<Arc<Objects>>>,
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
            imports: workspace.command_line.command == Command::Import,
            state_is_remote: workspace.state.is_remote(),
            state: OnceCell::new(),
            reading: None.into(),
            objects: OnceCell::new(),
            events: events.downgrade(),
        })
    }

    #[cfg(test)]
    pub fn of(types: BTreeSet<String>, state: StateSummary) -> Arc<Self> {
        Arc::new(Self {
            configured: Ok(types),
            imports: false,
            state_is_remote: false,
            state: Ok(state).into(),
            reading: None.into(),
            objects: OnceCell::new(),
            events: mpsc::channel(1).0.downgrade(),
        })
    }

    /// First called when core asks for a schema, by when it has locked the state. `deadline` bounds
    /// this caller's wait for a remote one.
    pub(super) async fn state(&self, deadline: Duration) -> Result<&StateSummary, WholeReason> {
        let state = self.state_whenever();
        if self.state_is_remote {
            let pulled = tokio::time::timeout(deadline, state).await;
            return pulled.unwrap_or(Err(WholeReason::PullTimedOut));
        }
        state.await
    }

    pub(super) async fn state_whenever(&self) -> Result<&StateSummary, WholeReason> {
        let read = self.state.get_or_init(|| async {
            let state = self.read().await;
            state.unwrap_or(Err(WholeReason::PullOutlastedRun))
        });
        read.await.as_ref().map_err(Clone::clone)
    }

    /// The state's objects, however long they take: core doesn't wait for these.
    pub(super) async fn objects(&self) -> Result<Arc<Objects>, NoReadAheadReason> {
        let state = self.state_whenever().await;
        let state = state.map_err(NoReadAheadReason::State)?;
        if state.types.is_empty() {
            return Err(NoReadAheadReason::EmptyState);
        }
        let parse = || async {
            let text = state.text.clone()?;
            let parsing = tokio::task::spawn_blocking(move || Objects::parse(&text));
            parsing.await.ok()?.map(Arc::new)
        };
        let objects = self.objects.get_or_init(parse).await;
        objects.clone().ok_or(NoReadAheadReason::LargeState)
    }

    /// None while it is still to be read.
    pub(super) fn state_so_far(&self) -> Option<&StateResult> {
        self.state.get()
    }

    pub fn state_if_read(&self) -> Option<&StateSummary> {
        self.state_so_far()?.as_ref().ok()
    }

    async fn read(&self) -> Option<StateResult> {
        let mut reading = self.reading.lock().await;
        if reading.is_none() {
            let (reply, answer) = oneshot::channel();
            let request = Event::ReadState(LONGEST_PULL, reply);
            self.events.upgrade()?.send(request).await.ok()?;
            *reading = Some(answer);
        }
        reading.as_mut()?.await.ok()
    }

    pub(super) fn address(
        &self,
        type_name: &str,
        id: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        let state = self.state_if_read();
        let state = state.filter(|state| state.types.contains(type_name))?;
        state.address(type_name, &id()?).map(Into::into)
    }
}
