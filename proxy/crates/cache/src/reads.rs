//! The answers that `--reuse-reads` keeps. They hold the state's secrets, so they are sealed, stay on
//! this machine, and are deleted when they expire: each file's modification time says when.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use parking_lot::Mutex;
use tfrelay_wire::{Method, digest_message};

use super::disk::{ENTRIES, READS, write_dated};
use super::entry::{AnswerKey, CacheEntry};
use super::lookup::ProviderCache;
use super::policy::ConfigurationKey;

/// One provider's, in one run.
pub struct StoredReads {
    provider: Arc<ProviderCache>,
    age: Duration,
    /// False in a plan that stores its reads and must make them all.
    may_reuse: bool,
    /// What this run has read itself is no earlier plan's.
    written: Mutex<HashSet<AnswerKey>>,
}

impl StoredReads {
    pub fn new(provider: Arc<ProviderCache>, age: Duration, may_reuse: bool) -> Arc<Self> {
        let may_reuse = may_reuse && !provider.cache.verify;
        Arc::new(Self {
            provider,
            age,
            may_reuse,
            written: Mutex::default(),
        })
    }

    /// `context` is the state's version and the account. Reads files. None for a read that isn't kept.
    pub fn key(
        &self,
        configuration: ConfigurationKey,
        context: [&str; 2],
        method: &Method,
        request: &[u8],
    ) -> Option<AnswerKey> {
        let cache = &self.provider.cache;
        if cache.store.disk.is_none() || cache.policy.excludes_type(method.type_name(request)?) {
            return None;
        }
        let entry = cache.keyring().key(&[
            b"reused read",
            self.provider.package.as_bytes(),
            cache.configured_environment().digest.as_bytes(),
            configuration.0.as_bytes(),
            context[0].as_bytes(),
            context[1].as_bytes(),
            method.name().as_bytes(),
            digest_message(method.request, request).ok()?.as_bytes(),
        ]);
        let paths = cache.paths.snapshot(method, request)?.digest;
        Some(AnswerKey { entry, paths })
    }

    /// The answer and its age. Reads a file.
    pub fn find(&self, key: &AnswerKey) -> Option<(Bytes, Duration)> {
        if !self.may_reuse || self.written.lock().contains(key) {
            return None;
        }
        let entry = CacheEntry::open(&key.entry, &std::fs::read(self.path(key)).ok()?)?;
        let age = entry.created.elapsed().ok()?;
        self.provider.cache.paths.earn(entry.took);
        (age < self.age && entry.paths == key.paths).then_some((entry.message, age))
    }

    /// None is for a read whose live answer can't be kept, and which the stored one must not outlive.
    pub fn keep(&self, key: AnswerKey, message: Option<Bytes>, took: Duration) {
        self.written.lock().insert(key);
        let (cache, created) = (&self.provider.cache, SystemTime::now() - took);
        let (path, expires) = (self.path(&key), created + self.age);
        cache.paths.earn(took);
        cache.tiers.spawn_blocking(move || {
            let entry = message.map(|message| CacheEntry {
                created,
                took,
                paths: key.paths,
                message,
            });
            let _ = match entry.and_then(|entry| entry.seal(&key.entry)) {
                Some(sealed) => write_dated(&path, &sealed, Some(expires)),
                None => std::fs::remove_file(path),
            };
        });
    }

    fn path(&self, key: &AnswerKey) -> PathBuf {
        let directory = &self.provider.cache.store.settings.directory;
        let name = key.entry.name.to_hex();
        directory.join(ENTRIES).join(READS).join(name.as_str())
    }
}
