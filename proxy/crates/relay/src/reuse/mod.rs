//! `--reuse-reads`, for a whole run.
//!
//! A run without the option takes part too, but only while the cache holds stored reads: its live
//! reads remove them, so that drift which it has shown can't vanish again.

mod closing;
mod identity;

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tfrelay_cache::{ConfigurationKey, ProviderCache, ReadName, Store, StoredReads};
use tfrelay_profile::{Command, ProviderAddress, Selection};
use tfrelay_workspace::{CommandLine, WholeReason};
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;

use self::closing::Tally;
pub use self::identity::{EarlierRead, Evidence, Identity, LiveRead};
use super::options::FastOptions;
use super::recorder::UserMessages;
use super::scope::Scope;

/// Reads wait for `state pull` as long as they would take live, but within these bounds.
const SHORTEST_WAIT: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(30);

pub struct Reuse {
    pub(super) store: Option<Arc<Store>>,
    /// Zero in a run that stores no read.
    age: Duration,
    pub(super) is_preview: bool,
    /// The data sources that the user says have no effect.
    pub(super) merged: Selection,
    pub(super) scope: Arc<Scope>,
    /// One root module's change can show in another's reads, so this removes them all.
    changes_infrastructure: bool,
    directory: PathBuf,
    parallelism: u32,
    /// Whether the run found any stored read.
    found_reads: OnceCell<bool>,
    waited_for_state: OnceCell<()>,
    /// What this run has read itself is no earlier plan's.
    pub(super) read_live: Mutex<HashSet<ReadName>>,
    identities: Mutex<Vec<(ProviderAddress, ConfigurationKey, Arc<Identity>)>>,
    pub(super) tally: Mutex<Tally>,
}

impl Reuse {
    pub fn open(
        store: Option<Arc<Store>>,
        options: &FastOptions,
        command_line: &CommandLine,
        scope: &Arc<Scope>,
    ) -> Arc<Self> {
        let reuse = Arc::new(Self {
            store,
            age: match command_line.command {
                Command::Plan => options.reuse_reads,
                _ => Duration::ZERO,
            },
            is_preview: command_line.is_preview(),
            merged: options.merge_reads.clone(),
            changes_infrastructure: command_line.command.changes_infrastructure(),
            directory: command_line.directory.clone(),
            parallelism: (command_line.parallelism as usize).clamp(1, 1000) as u32,
            ..Self::idle(scope)
        });
        let opening = reuse.clone();
        tokio::spawn(async move { opening.found_reads().await });
        reuse
    }

    #[cfg(test)]
    pub fn off(scope: &Arc<Scope>) -> Arc<Self> {
        Self::idle(scope).into()
    }

    fn idle(scope: &Arc<Scope>) -> Self {
        Self {
            store: None,
            age: Duration::ZERO,
            is_preview: false,
            merged: Selection::default(),
            scope: scope.clone(),
            changes_infrastructure: false,
            directory: PathBuf::new(),
            parallelism: 1,
            found_reads: OnceCell::new(),
            waited_for_state: OnceCell::new(),
            read_live: Mutex::default(),
            identities: Mutex::default(),
            tally: Mutex::default(),
        }
    }

    pub(super) fn stores_reads(&self) -> bool {
        !self.age.is_zero()
    }

    /// Whether the run is known to have no read to store or to remove.
    pub(super) fn is_idle(&self) -> bool {
        !self.stores_reads() && (self.store.is_none() || self.found_reads.get() == Some(&false))
    }

    pub(super) async fn found_reads(&self) -> bool {
        *self.found_reads.get_or_init(|| self.prune()).await
    }

    async fn prune(&self) -> bool {
        let all = self.changes_infrastructure;
        self.in_store(move |store| store.prune_reads(all)).await == Some(true)
    }

    /// Aliases with equal configurations share one.
    pub(super) fn identity(
        &self,
        provider: &ProviderAddress,
        cache: &Arc<ProviderCache>,
        configuration: ConfigurationKey,
    ) -> Option<Arc<Identity>> {
        let mut identities = self.identities.lock();
        let mut known = identities.iter();
        if let Some((.., identity)) = known.find(|it| it.0 == *provider && it.1 == configuration) {
            return Some(identity.clone());
        }
        let identity = Identity::new(StoredReads::new(cache, configuration, self.age)?)?;
        identities.push((provider.clone(), configuration, identity.clone()));
        Some(identity)
    }

    /// The state's lineage and serial. A run waits for them once, and later takes them if they have come.
    pub(super) async fn state_version(&self) -> Result<Option<&str>, WholeReason> {
        let wait = || async {
            let deadline = match self.scope.state_is_remote {
                true => self.reading_time().await.clamp(SHORTEST_WAIT, LONGEST_WAIT),
                false => LONGEST_WAIT,
            };
            drop(tokio::time::timeout(deadline, self.scope.state_whenever()).await);
        };
        self.waited_for_state.get_or_init(wait).await;
        let state = self.scope.state_so_far().ok_or(WholeReason::PullTimedOut)?;
        Ok(state.as_ref().map_err(Clone::clone)?.version.as_deref())
    }

    /// About how long this root module's last plan took to read, or would have taken.
    async fn reading_time(&self) -> Duration {
        let name = self.name_of_reading_time();
        let fact = self.in_store(move |store| store.recall(&[&name])).await;
        let time = fact
            .flatten()
            .and_then(|it| serde_json::from_slice(&it).ok());
        time.unwrap_or_default()
    }

    fn name_of_reading_time(&self) -> Vec<u8> {
        [b"reading time ", self.directory.as_os_str().as_bytes()].concat()
    }

    /// Call it once the providers have stopped, and before the cache is flushed.
    pub async fn finish(&self) {
        self.found_reads().await;
        if self.changes_infrastructure {
            // A plan of another root module may have stored some meanwhile.
            self.prune().await;
        }
        for (.., identity) in self.identities.lock().iter() {
            identity.finish();
        }
        let time = self.tally.lock().reading_time / self.parallelism;
        if self.scope.state_is_remote && !time.is_zero() {
            let fact = serde_json::to_vec(&time).unwrap_or_default();
            let name = self.name_of_reading_time();
            self.in_store(move |store| store.remember(&[&name], fact.into()))
                .await;
        }
    }

    pub fn tell(&self, messages: &UserMessages) {
        if self.stores_reads() && self.is_preview {
            self.tally.lock().tell(messages);
        }
    }

    pub(super) async fn in_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> Option<T> {
        let store = self.store.clone()?;
        spawn_blocking(move || work(&store)).await.ok()
    }
}
