//! What `--reuse-reads` keeps. It holds the state's secrets, so it is sealed, stays on this machine,
//! and is deleted when it expires: each file's modification time says when.
//!
//! A file's name says only what was read, so that any run which reads the same can remove it. All else
//! that the answer depends on is in the key that seals it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use blake3::Hash;
use bytes::Bytes;
use tfrelay_known_providers::look_ups;
use tfrelay_wire::{Method, Role};

use super::disk::{ENTRIES, READS};
use super::entry::{AnswerKey, CacheEntry, NO_PATHS};
use super::housekeeping;
use super::keyring::EntryKey;
use super::lookup::ProviderCache;
use super::policy::ConfigurationKey;
use super::store::Store;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ReadName(Hash);

#[derive(Clone, Copy, PartialEq)]
pub struct ReadKey(AnswerKey);

pub struct StoredRead {
    pub content: Bytes,
    pub age: Duration,
    pub took: Duration,
}

/// One provider configuration's, in one run.
pub struct StoredReads {
    provider: Arc<ProviderCache>,
    configuration: ConfigurationKey,
    age: Duration,
}

impl Store {
    pub fn read_name(&self, parts: &[&[u8]]) -> ReadName {
        let parts = self.keyring.digest(parts);
        ReadName(self.keyring.digest(&[b"read", parts.as_bytes()]))
    }

    /// Removes a file.
    pub fn forget_read(&self, name: ReadName) {
        let _ = std::fs::remove_file(self.path_of_read(&name.0));
    }

    /// Removes the reads that have expired, or all, and tells whether any is left. Reads a directory.
    pub fn prune_reads(&self, all: bool) -> bool {
        let directory = &self.settings.directory;
        let _ = housekeeping::prune_reads(directory, all);
        housekeeping::has_reads(directory)
    }

    fn path_of_read(&self, name: &Hash) -> PathBuf {
        let directory = self.settings.directory.join(ENTRIES).join(READS);
        directory.join(name.to_hex().as_str())
    }
}

impl StoredReads {
    /// None when there is nowhere to keep a key.
    pub fn new(
        provider: &Arc<ProviderCache>,
        configuration: ConfigurationKey,
        age: Duration,
    ) -> Option<Self> {
        provider.cache.store.disk.as_ref().map(|_| Self {
            provider: provider.clone(),
            configuration,
            age,
        })
    }

    /// Under `--verify`, every read is live.
    pub fn may_be_reused(&self) -> bool {
        !self.provider.cache.verify
    }

    /// `context` is what the answer depends on, beside the provider, its configuration and its
    /// environment. Reads files. None for a read that isn't kept.
    pub fn key(
        &self,
        name: ReadName,
        context: &[&[u8]],
        method: &Method,
        request: &[u8],
    ) -> Option<ReadKey> {
        let cache = &self.provider.cache;
        let type_name = method.type_name(request)?;
        if cache.policy.excludes_type(type_name) {
            return None;
        }
        // A data source that the user vouches for may run a program, which reads `TF_VAR_*` by itself.
        let sees_inputs = method.role == Role::ReadData && !look_ups().any(|it| it == type_name);
        let inputs = sees_inputs.then(|| &cache.configured_environment().digest.as_bytes()[..]);
        let context = &[context, inputs.as_slice()].concat();
        let paths = cache.paths.snapshot(method, request)?.digest;
        Some(self.sealing(name, context, paths))
    }

    /// For the one record about all of this configuration's reads of a state. Reads files.
    pub fn key_of_record(&self, state_version: &str) -> ReadKey {
        let name = self.provider.cache.store.read_name(&[
            b"record",
            self.provider.package.as_bytes(),
            self.configuration.0.as_bytes(),
            state_version.as_bytes(),
        ]);
        self.sealing(name, &[], NO_PATHS)
    }

    fn sealing(&self, ReadName(name): ReadName, context: &[&[u8]], paths: Hash) -> ReadKey {
        let cache = &self.provider.cache;
        let EntryKey { seal, .. } = cache.keyring().key(&[
            name.as_bytes(),
            self.provider.package.as_bytes(),
            cache.environment_of_reads().digest.as_bytes(),
            self.configuration.0.as_bytes(),
            cache.keyring().digest(context).as_bytes(),
        ]);
        let entry = EntryKey { name, seal };
        ReadKey(AnswerKey { entry, paths })
    }

    /// Reads a file.
    pub fn find(&self, ReadKey(key): ReadKey) -> Option<StoredRead> {
        let cache = &self.provider.cache;
        let sealed = std::fs::read(cache.store.path_of_read(&key.entry.name)).ok()?;
        let entry = CacheEntry::open(&key.entry, &sealed)?;
        let age = entry.created.elapsed().ok()?;
        cache.paths.earn(entry.took);
        (age < self.age && entry.paths == key.paths).then_some(StoredRead {
            content: entry.message,
            age,
            took: entry.took,
        })
    }

    /// The file is written by the end of the run.
    pub fn keep(&self, ReadKey(key): ReadKey, content: Bytes, took: Duration) {
        let (cache, created) = (&self.provider.cache, SystemTime::now() - took);
        let (store, expires) = (cache.store.clone(), created + self.age);
        cache.paths.earn(took);
        cache.tiers.spawn_blocking(move || {
            let entry = CacheEntry {
                created,
                took,
                paths: key.paths,
                message: content,
            };
            if let Some((disk, sealed)) = store.disk.as_ref().zip(entry.seal(&key.entry)) {
                disk.write_expiring(&store.path_of_read(&key.entry.name), &sealed, expires);
            }
        });
    }
}
