//! Reads a run's state from wherever it is.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::objects::Objects;
use super::pull::PulledState;
use super::summary::StateSummary;
use crate::files;
use crate::invocation::Invocation;
use crate::reasons::WholeReason;
use crate::saved_plan::SavedPlan;

/// Where to learn the state from, once core has locked it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StateSource {
    /// The command starts from no state.
    Empty,
    /// A local state, which may not exist yet.
    File(PathBuf),
    SavedPlan(PathBuf),
    Remote(PulledState),
    Unknown(WholeReason),
}

impl StateSource {
    /// Whether reading it runs `state pull`.
    pub fn is_remote(&self) -> bool {
        matches!(self, Self::Remote(_))
    }

    /// None unless it is a local file that can be read. It blocks.
    pub fn local_objects(&self) -> Option<Objects> {
        let Self::File(path) = self else { return None };
        match read_file(path, true).ok()? {
            summary if summary.types.is_empty() => Some(Objects {
                resources: Vec::new(),
            }),
            summary => Objects::parse(&summary.text?),
        }
    }

    /// `invocation` is core itself, never a script in its place. `deadline` bounds a `state pull`, whose
    /// process also ends when this future is dropped.
    pub async fn read(
        &self,
        invocation: &Invocation,
        deadline: Duration,
        with_objects: bool,
    ) -> Result<StateSummary, WholeReason> {
        let reading = match self.clone() {
            Self::Empty => return Ok(StateSummary::default()),
            Self::Unknown(reason) => return Err(reason),
            Self::Remote(remote) => {
                let outcome = timeout(deadline, remote.pull(invocation, with_objects)).await;
                return outcome.unwrap_or(Err(WholeReason::PullTimedOut));
            }
            Self::File(path) => spawn_blocking(move || read_file(&path, with_objects)),
            Self::SavedPlan(path) => spawn_blocking(move || read_plan(&path)),
        };
        reading.await.unwrap_or(Err(WholeReason::StateUnreadable))
    }
}

/// The refreshed state that an apply starts from, with the types of the one before it.
fn read_plan(path: &Path) -> Result<StateSummary, WholeReason> {
    let mut plan = SavedPlan::open(path).ok_or(WholeReason::StateUnreadable)?;
    let mut read =
        |name| StateSummary::read(plan.entry(name).ok_or(WholeReason::StateUnreadable)?, false);
    let mut summary = read("tfstate")?;
    summary.types.extend(read("tfstate-prev")?.types);
    Ok(summary)
}

fn read_file(path: &Path, with_objects: bool) -> Result<StateSummary, WholeReason> {
    match files::open(path) {
        // Core makes an empty file in order to lock it.
        Ok(file) if file.metadata().is_ok_and(|facts| facts.len() == 0) => {
            Ok(StateSummary::default())
        }
        Ok(file) => StateSummary::read(file, with_objects),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(StateSummary::default()),
        Err(_) => Err(WholeReason::StateUnreadable),
    }
}
