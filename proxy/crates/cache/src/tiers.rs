//! One run's reads and writes of entries: in memory, on the disk and in the remote store.

use std::sync::Arc;
use std::time::Duration;

use tfrelay_profile::MissReason;
use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::disk::{self, Disk, Generation};
use super::entry::{AnswerKey, CacheEntry, EntryKind};
use super::housekeeping;
use super::keyring::EntryKey;
use super::remote::RemoteSession;
use super::store::Store;

/// A running provider gets this long before the remote store is asked as well, so that no round
/// trip is paid for an answer that the provider gives faster.
pub const HEAD_START: Duration = Duration::from_millis(25);

pub struct Tiers {
    pub store: Arc<Store>,
    pub remote: Option<Arc<RemoteSession>>,
    generation: OnceCell<Generation>,
    /// What must be done before the run ends.
    tasks: TaskTracker,
}

impl Tiers {
    pub fn new(store: Arc<Store>) -> Self {
        Self {
            remote: store.open_remote(),
            generation: OnceCell::new(),
            tasks: TaskTracker::new(),
            store,
        }
    }

    /// The answer's key in memory. What a server holds from before the disk's last eviction is out
    /// of a later run's reach.
    pub async fn in_memory(&self, key: AnswerKey) -> (Generation, AnswerKey) {
        let read = || async { self.with_store(Store::current_generation).await.flatten() };
        (*self.generation.get_or_init(read).await, key)
    }

    /// The error says what was wrong with an entry that was there.
    pub async fn read_local(
        &self,
        kind: EntryKind,
        key: AnswerKey,
    ) -> Result<CacheEntry, Option<MissReason>> {
        let read = self.with_store(move |store| {
            let sealed = store.read_sealed(&key.entry).ok_or(None)?;
            accept(kind, key, &sealed).map_err(Some)
        });
        read.await.unwrap_or(Err(None))
    }

    pub async fn read_remote(
        &self,
        kind: EntryKind,
        key: AnswerKey,
        racing: bool,
    ) -> Option<CacheEntry> {
        let remote = self.remote.as_ref()?;
        let sealed = if racing {
            tokio::time::sleep(HEAD_START).await;
            remote.read(&key.entry.name).await?
        } else {
            remote.wait_for(&key.entry.name).await?
        };
        let opened = self.with_store(move |store| {
            let entry = accept(kind, key, &sealed).ok()?;
            store.disk.as_ref()?.write(&key.entry.name, &sealed);
            Some(entry)
        });
        opened.await?.inspect(|entry| remote.saved(entry.took))
    }

    /// From the disk, or else from the remote store.
    pub async fn read(&self, kind: EntryKind, key: AnswerKey) -> Option<CacheEntry> {
        match self.read_local(kind, key).await {
            Ok(entry) => Some(entry),
            Err(_) => self.read_remote(kind, key, false).await,
        }
    }

    pub fn write(&self, key: EntryKey, entry: CacheEntry, upload: bool) {
        let (store, remote) = (self.store.clone(), self.remote.clone());
        self.spawn_blocking(move || {
            let sealed = store.write(&key, &entry);
            if let Some(remote) = remote.filter(|_| upload && sealed.is_some()) {
                remote.update(&key.name, sealed);
            }
        });
    }

    pub async fn evict(&self, key: AnswerKey) {
        let in_memory = self.in_memory(key).await;
        self.store.memory.invalidate(&in_memory).await;
        let remove = move |store: &Store| {
            if let Some(disk) = &store.disk {
                disk.remove(&key.entry.name);
            }
            disk::end_generation(&store.settings.directory);
        };
        self.with_store(remove).await;
        if let Some(remote) = &self.remote {
            remote.update(&key.entry.name, None);
        }
    }

    pub fn spawn_blocking(&self, task: impl FnOnce() + Send + 'static) {
        self.tasks.spawn_blocking(task);
    }

    /// Completes the writes to the disk, and keeps its size limit.
    pub async fn flush(&self) {
        self.tasks.close();
        self.tasks.wait().await;
        let written = self.store.disk.as_ref().map_or(0, Disk::end_run);
        if written > 0 {
            let account = move |Store { settings, .. }: &Store| {
                housekeeping::account(&settings.directory, written, settings.size_limit)
            };
            self.with_store(account).await;
        }
    }

    /// Runs work that reads or writes files on a thread of its own. None if it panicked.
    async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> T + Send + 'static,
    ) -> Option<T> {
        let store = self.store.clone();
        spawn_blocking(move || work(&store)).await.ok()
    }
}

fn accept(kind: EntryKind, key: AnswerKey, sealed: &[u8]) -> Result<CacheEntry, MissReason> {
    match CacheEntry::open(&key.entry, sealed) {
        None => Err(MissReason::Damaged),
        Some(entry) if entry.paths != key.paths => Err(MissReason::Paths),
        Some(entry) if !entry.is_fresh(kind.lifetime()) => Err(MissReason::Expired),
        Some(entry) => Ok(entry),
    }
}
