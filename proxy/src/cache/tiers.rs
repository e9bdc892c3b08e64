//! One run's reads and writes of entries: in memory, on the disk and in the remote store.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::OnceCell;
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::disk::{self, Disk, Generation};
use super::entry::Entry;
use super::housekeeping;
use super::key::{Kind, Slot};
use super::keyring::Key;
use super::remote::Remote;
use super::store::Store;
use crate::profile::MissReason;

/// A running provider gets this long before the remote store is asked as well, so that no round
/// trip is paid for an answer that the provider gives faster.
pub const HEAD_START: Duration = Duration::from_millis(25);

pub struct Tiers {
    pub store: Arc<Store>,
    pub remote: Option<Arc<Remote>>,
    generation: OnceCell<Generation>,
    /// What must be done before the run ends.
    tasks: TaskTracker,
}

impl Tiers {
    pub fn new(store: Arc<Store>) -> Arc<Self> {
        Arc::new(Self {
            remote: store.open_remote(),
            generation: OnceCell::new(),
            tasks: TaskTracker::new(),
            store,
        })
    }

    /// The slot's key in memory. What a server holds from before the disk's last eviction is out
    /// of a later run's reach.
    pub async fn in_memory(&self, slot: Slot) -> (Generation, Slot) {
        let read = || async {
            let store = self.store.clone();
            let reading = spawn_blocking(move || store.current_generation());
            reading.await.unwrap_or_default()
        };
        (*self.generation.get_or_init(read).await, slot)
    }

    /// The error says what was wrong with an entry that was there.
    pub async fn read_local(&self, kind: Kind, slot: Slot) -> Result<Entry, Option<MissReason>> {
        let store = self.store.clone();
        let read = spawn_blocking(move || {
            let sealed = store
                .disk
                .as_ref()
                .and_then(|disk| disk.read(&slot.key.name))
                .ok_or(None)?;
            accept(kind, slot, &sealed).map_err(Some)
        });
        read.await.unwrap_or(Err(None))
    }

    pub async fn read_remote(&self, kind: Kind, slot: Slot, racing: bool) -> Option<Entry> {
        let remote = self.remote.as_ref()?;
        let sealed = if racing {
            tokio::time::sleep(HEAD_START).await;
            remote.read(&slot.key.name).await?
        } else {
            remote.wait_for(&slot.key.name).await?
        };
        let store = self.store.clone();
        let opened = spawn_blocking(move || {
            let entry = accept(kind, slot, &sealed).ok()?;
            store.disk.as_ref()?.write(&slot.key.name, &sealed);
            Some(entry)
        });
        opened.await.ok()?.inspect(|entry| remote.saved(entry.took))
    }

    /// From the disk, or else from the remote store.
    pub async fn read(&self, kind: Kind, slot: Slot) -> Option<Entry> {
        match self.read_local(kind, slot).await {
            Ok(entry) => Some(entry),
            Err(_) => self.read_remote(kind, slot, false).await,
        }
    }

    /// As sealed, and without a copy on the disk.
    pub async fn download(&self, key: &Key) -> Option<Vec<u8>> {
        self.remote.as_ref()?.wait_for(&key.name).await
    }

    pub fn write(&self, key: Key, entry: Entry, share: bool) {
        let (store, remote) = (self.store.clone(), self.remote.clone());
        self.spawn_blocking(move || {
            let sealed = store.write(&key, &entry);
            if let Some(remote) = remote.filter(|_| share && sealed.is_some()) {
                remote.update(&key.name, sealed);
            }
        });
    }

    /// Whether an upload would be made.
    pub fn shares(&self) -> bool {
        self.remote
            .as_ref()
            .is_some_and(|remote| remote.takes_uploads())
    }

    /// Writes to the remote store alone. Seals on the calling thread.
    pub fn share(&self, key: &Key, entry: &Entry) {
        if let Some(remote) = &self.remote
            && let Some(sealed) = entry.seal(key)
        {
            remote.update(&key.name, Some(sealed));
        }
    }

    pub async fn evict(&self, slot: Slot) {
        let key = self.in_memory(slot).await;
        self.store.memory.invalidate(&key).await;
        let store = self.store.clone();
        let _ = spawn_blocking(move || {
            if let Some(disk) = &store.disk {
                disk.remove(&slot.key.name);
            }
            disk::end_generation(&store.settings.directory);
        })
        .await;
        if let Some(remote) = &self.remote {
            remote.update(&slot.key.name, None);
        }
    }

    pub fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.spawn(task);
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
            let store = self.store.clone();
            let _ = spawn_blocking(move || {
                let settings = &store.settings;
                housekeeping::account(&settings.directory, written, settings.size_limit)
            })
            .await;
        }
    }
}

fn accept(kind: Kind, slot: Slot, sealed: &[u8]) -> Result<Entry, MissReason> {
    match Entry::open(&slot.key, sealed) {
        None => Err(MissReason::Damaged),
        Some(entry) if entry.paths != slot.paths => Err(MissReason::Paths),
        Some(entry) if !entry.is_fresh(kind.lifetime()) => Err(MissReason::Expired),
        Some(entry) => Ok(entry),
    }
}
