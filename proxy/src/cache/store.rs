//! The stores of one process.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::StoreSettings;
use super::disk::Disk;
use super::entry::{Entry, NO_PATHS};
use super::key::Slot;
use super::keyring::{Key, Keyring};
use super::remote::{Remote, RemoteStore};

pub struct Store {
    pub(super) keyring: Keyring,
    pub(super) memory: moka::future::Cache<Slot, Entry>,
    /// None when there is nowhere to keep a key.
    pub(super) disk: Option<Disk>,
    pub(super) remote: Option<Arc<RemoteStore>>,
    pub(super) settings: StoreSettings,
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
