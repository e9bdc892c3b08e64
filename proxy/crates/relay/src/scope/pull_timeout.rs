//! How long a schema call waits for `state pull`, and when a pull that was late is tried again.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tfrelay_cache::Store;
use tfrelay_workspace::{StateSource, WholeReason};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

/// A pull that is late again and again sits out 1, 2, 4, 8 and then 16 runs.
const MOST_DOUBLINGS: u32 = 4;

/// What the last runs learned of one state's pull.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
struct Lateness {
    /// The longest wait that was not enough.
    waited: Duration,
    times_in_a_row: u32,
    runs_to_sit_out: u32,
}

pub struct StatePullTimeout {
    store: Option<Arc<Store>>,
    state: Vec<u8>,
    /// As this run found it, and as it will leave it.
    lateness: OnceCell<(Lateness, tokio::sync::Mutex<Lateness>)>,
}

impl StatePullTimeout {
    pub fn new(store: Option<Arc<Store>>, state: &StateSource) -> Self {
        Self {
            store,
            state: serde_json::to_vec(state).unwrap_or_default(),
            lateness: OnceCell::new(),
        }
    }

    /// Each provider waits for as long as trimming its own schema would save.
    pub async fn wait<T>(
        &self,
        deadline: Duration,
        pull: impl Future<Output = T>,
    ) -> Result<T, WholeReason> {
        let (found, left) = self.lateness.get_or_init(|| self.recall()).await;
        let outcome = if found.runs_to_sit_out > 0 && deadline <= found.waited {
            Err(WholeReason::PullWasLate)
        } else {
            let pulled = tokio::time::timeout(deadline, pull).await;
            pulled.map_err(|_| WholeReason::PullTimedOut)
        };
        let mut left = left.lock().await;
        let learned = match outcome {
            Ok(_) => Lateness::default(),
            // Where another provider has waited, that tells more.
            Err(WholeReason::PullWasLate) if *left != *found => *left,
            Err(WholeReason::PullWasLate) => Lateness {
                runs_to_sit_out: found.runs_to_sit_out - 1,
                ..*found
            },
            Err(_) => Lateness {
                waited: deadline.max(left.waited),
                times_in_a_row: found.times_in_a_row.saturating_add(1),
                runs_to_sit_out: 1 << found.times_in_a_row.min(MOST_DOUBLINGS),
            },
        };
        if std::mem::replace(&mut *left, learned) != learned {
            let fact = serde_json::to_vec(&learned).unwrap_or_default();
            self.in_store(|store, subject| store.remember(subject, fact.into()))
                .await;
        }
        outcome
    }

    async fn recall(&self) -> (Lateness, tokio::sync::Mutex<Lateness>) {
        let fact = self.in_store(Store::recall).await.flatten();
        let found = fact.and_then(|fact| serde_json::from_slice(&fact).ok());
        let found = found.unwrap_or_default();
        (found, found.into())
    }

    async fn in_store<T: Send + 'static>(
        &self,
        act: impl FnOnce(&Store, &[&[u8]]) -> T + Send + 'static,
    ) -> Option<T> {
        let (store, state) = (self.store.clone()?, self.state.clone());
        let acting = spawn_blocking(move || act(&store, &[b"late pull", &state]));
        acting.await.ok()
    }
}
