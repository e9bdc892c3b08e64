//! The stores of one process, and one run's view of them.

use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use blake3::Hash;
use bytes::Bytes;
use globset::GlobSet;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::disk::Disk;
use super::entry::{Entry, NO_PATHS};
use super::key::Slot;
use super::keyring::{Key, Keyring};
use super::options::globs;
use super::paths::Paths;
use super::remote::{Remote, RemoteStore};
use super::variables::{Fingerprint, Variables};
use super::{CacheOptions, StoreSettings, housekeeping};
use crate::environment::Environment;

pub struct Store {
    pub(super) keyring: Keyring,
    pub(super) memory: moka::future::Cache<Slot, Entry>,
    /// None when there is nowhere to keep a key.
    pub(super) disk: Option<Disk>,
    remote: Option<Arc<RemoteStore>>,
    settings: StoreSettings,
}

impl Store {
    pub fn open(settings: StoreSettings, memory_bytes: u64) -> io::Result<Arc<Self>> {
        let lasting = match &settings.secret {
            Some(secret) => Some(Keyring::from_secret(secret)),
            None => settings
                .key_file
                .as_ref()
                .and_then(|path| Keyring::from_file(path).ok()),
        };
        let disk = lasting
            .as_ref()
            .map(|keyring| Disk::new(&settings.directory, keyring.digest(&[b"mark"])));
        let weigh = |_: &Slot, entry: &Entry| entry.message.len() as u32 + 512;
        Ok(Arc::new(Self {
            keyring: lasting.map_or_else(Keyring::random, Ok)?,
            memory: moka::future::Cache::builder()
                .weigher(weigh)
                .max_capacity(memory_bytes)
                .build(),
            disk,
            remote: settings
                .remote
                .clone()
                .map(|address| RemoteStore::new(address, settings.remote_read_only).into()),
            settings,
        }))
    }

    /// A fact about this machine, such as a package's hash. Sealed like any entry, so that whoever
    /// can only write to the cache can't vouch for a package. Reads a file.
    pub fn recall(&self, subject: &[&[u8]]) -> Option<Bytes> {
        let key = self.keyring.key(subject);
        Some(Entry::open(&key, &self.disk.as_ref()?.read(&key.name)?)?.message)
    }

    /// Writes a file.
    pub fn remember(&self, subject: &[&[u8]], fact: Bytes) {
        self.write(
            &self.keyring.key(subject),
            &Entry::new(fact, Duration::ZERO, NO_PATHS),
        );
    }

    /// Tries a write, for `doctor`.
    pub fn local_problem(&self) -> Option<&'static str> {
        let Some(disk) = &self.disk else {
            return Some(
                "its key can't be kept; set TFRELAY_CACHE_SECRET, or make the home directory writable",
            );
        };
        let name = self.keyring.digest(&[b"trial"]);
        disk.write(&name, &[]);
        disk.remove(&name);
        disk.is_unwritable()
            .then_some("it can't be written, so every run starts cold")
    }

    /// Tries a read, for `doctor`.
    pub async fn remote_problem(&self) -> Option<String> {
        let remote = Remote::new(self.remote.clone()?);
        remote.wait_for(&self.keyring.digest(&[b"trial"])).await;
        remote.finish().await
    }

    /// Returns the entry as sealed.
    pub(super) fn write(&self, key: &Key, entry: &Entry) -> Option<Vec<u8>> {
        let sealed = entry.seal(key)?;
        self.disk.as_ref()?.write(&key.name, &sealed);
        Some(sealed)
    }
}

pub(super) struct KeyedEnvironment {
    pub fingerprint: Fingerprint,
    pub digest: Hash,
}

pub struct Cache {
    pub store: Arc<Store>,
    pub(super) remote: Option<Arc<Remote>>,
    pub(super) is_plan: bool,
    pub(super) writes_state: bool,
    pub(super) verify: bool,
    pub(super) plan_types: GlobSet,
    pub(super) excluded: GlobSet,
    pub(super) paths: Paths,
    pub(super) variables: Variables,
    /// Unconfigured and configured.
    environments: [OnceLock<KeyedEnvironment>; 2],
    /// Entries that `--verify` evicted, which this run must not store again.
    pub(super) distrusted: Mutex<HashSet<Key>>,
    /// Read before this run's first write replaces the mark.
    pub(super) another_key: bool,
    pub(super) writes: TaskTracker,
}

impl Cache {
    pub fn new(
        store: Arc<Store>,
        options: &CacheOptions,
        command: &str,
        directory: &Path,
        environment: &Environment,
    ) -> Arc<Self> {
        Arc::new(Self {
            remote: store.remote.clone().map(Remote::new),
            is_plan: command == "plan",
            writes_state: matches!(command, "apply" | "destroy" | "refresh" | "import"),
            verify: options.verify,
            plan_types: globs(&options.plan_types),
            excluded: globs(&options.excluded),
            paths: Paths {
                directory: directory.into(),
                home: environment.get_os("HOME").map(Into::into),
            },
            variables: Variables::new(environment, options),
            environments: Default::default(),
            distrusted: Mutex::default(),
            another_key: store
                .disk
                .as_ref()
                .is_some_and(Disk::was_written_under_another_key),
            writes: TaskTracker::new(),
            store,
        })
    }

    pub(super) fn environment(&self, configured: bool) -> &KeyedEnvironment {
        self.environments[usize::from(configured)].get_or_init(|| {
            let keyring = &self.store.keyring;
            let fingerprint = match configured {
                true => self.variables.configured(keyring, &self.paths),
                false => self.variables.unconfigured(keyring),
            };
            let parts: Vec<_> = fingerprint
                .iter()
                .flat_map(|(name, mark)| [name.as_bytes(), mark.as_bytes()])
                .collect();
            KeyedEnvironment {
                digest: keyring.digest(&parts),
                fingerprint,
            }
        })
    }

    /// Completes the run's writes and keeps the size limit. Returns a warning for the user.
    pub async fn finish(&self) -> Option<String> {
        self.writes.close();
        self.writes.wait().await;
        let written = self.store.disk.as_ref().map_or(0, Disk::take_written);
        if written > 0 {
            let StoreSettings {
                directory,
                size_limit,
                ..
            } = self.store.settings.clone();
            let _ = tokio::task::spawn_blocking(move || {
                housekeeping::account(&directory, written, size_limit)
            })
            .await;
        }
        self.remote.as_ref()?.finish().await
    }
}
