//! The stores of one process.

use std::hash::Hash;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use tfrelay_profile::{RemoteCache, RemoteState};

use super::disk::{self, Disk, Generation};
use super::entry::{AnswerKey, CacheEntry, NO_PATHS};
use super::keyring::{EntryKey, Keyring};
use super::options::StoreSettings;
use super::remote::{BucketClient, RemoteReport, RemoteSession};

#[derive(Debug, thiserror::Error)]
pub enum LocalProblem {
    #[error("its key can't be kept; set TFRELAY_CACHE_SECRET, or make the home directory writable")]
    NoKey,
    #[error("it can't be written, so every run starts cold")]
    Unwritable,
}

pub type Memory<K> = moka::future::Cache<K, CacheEntry>;

pub fn memory<K: Hash + Eq + Send + Sync + 'static>(bytes: u64) -> Memory<K> {
    let size = |_: &K, entry: &CacheEntry| entry.message.len() as u32 + 512;
    Memory::builder().weigher(size).max_capacity(bytes).build()
}

pub struct Store {
    pub(super) keyring: Keyring,
    pub(super) memory: Memory<(Generation, AnswerKey)>,
    generation: Mutex<Generation>,
    /// None when there is nowhere to keep a key.
    pub(super) disk: Option<Disk>,
    /// What a server keeps of the remote store between its runs.
    bucket: OnceLock<Arc<BucketClient>>,
    pub(super) settings: StoreSettings,
}

impl Store {
    /// Reads a file.
    pub fn open(settings: StoreSettings, memory_bytes: u64) -> io::Result<Arc<Self>> {
        let lasting = match (&settings.secret, &settings.key_file) {
            (Some(secret), _) => Some(Keyring::from_secret(secret)),
            (None, Some(path)) => Keyring::from_file(path).ok(),
            (None, None) => None,
        };
        let mark = lasting.as_ref().map(|keyring| keyring.digest(&[b"mark"]));
        Ok(Arc::new(Self {
            keyring: lasting.map_or_else(Keyring::random, Ok)?,
            memory: memory(memory_bytes),
            generation: Mutex::default(),
            disk: mark.map(|mark| Disk::new(&settings.directory, mark)),
            bucket: OnceLock::new(),
            settings,
        }))
    }

    /// A fact about this machine, such as a package's hash. Sealed like any entry, so that whoever
    /// can only write to the cache can't vouch for a package. Reads a file.
    pub fn recall(&self, name: &[&[u8]]) -> Option<Bytes> {
        let key = self.keyring.key(name);
        Some(CacheEntry::open(&key, &self.read_sealed(&key)?)?.message)
    }

    /// Writes a file.
    pub fn remember(&self, name: &[&[u8]], fact: Bytes) {
        let entry = CacheEntry::new(fact, Duration::ZERO, NO_PATHS);
        self.write(&self.keyring.key(name), &entry);
    }

    /// Tries a write, for `doctor`.
    pub fn local_problem(&self) -> Option<LocalProblem> {
        let Some(disk) = &self.disk else {
            return Some(LocalProblem::NoKey);
        };
        let name = self.keyring.digest(&[b"trial"]);
        // An empty file would fit on a full disk.
        disk.write(&name, &name.as_bytes().repeat(1 << 15));
        disk.remove(&name);
        disk.is_unwritable().then_some(LocalProblem::Unwritable)
    }

    /// Tries a read, for `doctor`.
    pub async fn try_remote(&self) -> Option<RemoteCache> {
        let Some(remote) = self.open_remote() else {
            return Some(self.report_of_unopened_remote()?.record);
        };
        remote.wait_for(&self.keyring.digest(&[b"trial"])).await;
        Some(remote.finish().await.record)
    }

    /// For one run. None also without the secret.
    pub(super) fn open_remote(&self) -> Option<Arc<RemoteSession>> {
        self.settings.secret.as_ref()?;
        let address = self.settings.remote.as_ref()?;
        let read_only = self.settings.remote_read_only;
        let mark = self.keyring.digest(&[b"remote mark"]);
        Some(RemoteSession::new(address, read_only, mark, &self.bucket))
    }

    /// It has no warning, since the command line gave one before the run.
    pub(super) fn report_of_unopened_remote(&self) -> Option<RemoteReport> {
        self.settings.remote.as_ref().map(|_| RemoteReport {
            record: RemoteCache {
                state: RemoteState::NoSecret,
                read_only: self.settings.remote_read_only,
            },
            warning: None,
        })
    }

    /// Empties the memory if entries have been evicted since the last run began. Reads files.
    pub(super) fn current_generation(&self) -> Generation {
        if let Some(disk) = &self.disk {
            disk.check_mark();
        }
        let now = disk::generation(&self.settings.directory);
        let before = std::mem::replace(&mut *self.generation.lock(), now);
        if before.is_some() && before != now {
            self.memory.invalidate_all();
        }
        now
    }

    pub(super) fn read_sealed(&self, key: &EntryKey) -> Option<Vec<u8>> {
        self.disk.as_ref()?.read(&key.name)
    }

    /// Returns the entry as sealed.
    pub(super) fn write(&self, key: &EntryKey, entry: &CacheEntry) -> Option<Vec<u8>> {
        let sealed = entry.seal(key)?;
        self.disk.as_ref()?.write(&key.name, &sealed);
        Some(sealed)
    }
}
