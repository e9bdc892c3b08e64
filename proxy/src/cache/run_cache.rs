//! One run's view of the stores: its command, environment and options.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use blake3::Hash;
use globset::GlobSet;
use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::disk::Disk;
use super::keyring::Key;
use super::options::globs;
use super::paths::Paths;
use super::remote::Remote;
use super::variables::{Fingerprint, Variables};
use super::{CacheOptions, Store, StoreSettings, housekeeping};
use crate::command::Command;
use crate::environment::Environment;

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
        command: Command,
        directory: &Path,
        environment: &Environment,
    ) -> Arc<Self> {
        Arc::new(Self {
            remote: store.remote.clone().map(Remote::new),
            is_plan: command == Command::Plan,
            writes_state: command.writes_state(),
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
