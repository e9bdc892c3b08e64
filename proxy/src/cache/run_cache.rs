//! One run's view of the stores: its command, environment and options.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use blake3::Hash;
use parking_lot::Mutex;

use super::key::Rules;
use super::keyring::{Key, Keyring};
use super::options::{CacheOptions, globs};
use super::paths::Paths;
use super::remote::RemoteReport;
use super::store::Store;
use super::tiers::Tiers;
use super::variables::{Fingerprint, Variables, digest_of};
use crate::command::Command;
use crate::environment::Environment;

pub struct Cache {
    pub store: Arc<Store>,
    pub(super) tiers: Arc<Tiers>,
    pub(super) rules: Rules,
    pub(super) verify: bool,
    pub(super) paths: Paths,
    pub(super) variables: Arc<Variables>,
    configured: OnceLock<(Fingerprint, Hash)>,
    /// Entries that `--verify` evicted, which this run must not store again.
    pub(super) distrusted: Mutex<HashSet<Key>>,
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
            tiers: Tiers::new(store.clone()),
            rules: Rules {
                command,
                plan_types: globs(&options.plan_types),
                excluded: globs(&options.excluded),
            },
            verify: options.verify,
            paths: Paths::new(directory, environment.get_os("HOME").map(Path::new)),
            variables: Variables::new(environment, options).into(),
            configured: OnceLock::new(),
            distrusted: Mutex::default(),
            store,
        })
    }

    pub(super) fn keyring(&self) -> &Keyring {
        &self.store.keyring
    }

    /// The environment of configured calls, and its digest. The first call reads files.
    pub(super) fn configured_environment(&self) -> &(Fingerprint, Hash) {
        self.configured.get_or_init(|| {
            let fingerprint = self.variables.configured(self.keyring(), &self.paths);
            let digest = digest_of(&fingerprint, self.keyring());
            (fingerprint, digest)
        })
    }

    /// Completes the run's writes, once each of its providers has finished. None unless the run
    /// was given a remote store.
    pub async fn finish(&self) -> Option<RemoteReport> {
        self.tiers.flush().await;
        match &self.tiers.remote {
            Some(remote) => Some(remote.finish().await),
            None => self.store.report_of_unopened_remote(),
        }
    }
}
