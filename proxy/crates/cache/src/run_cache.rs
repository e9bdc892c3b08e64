//! One run's view of the stores: its command, environment and options.

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tfrelay_platform::Environment;
use tfrelay_profile::Command;

use super::entry::AnswerKey;
use super::keyring::{EntryKey, Keyring};
use super::options::CacheOptions;
use super::paths::Paths;
use super::policy::CachePolicy;
use super::remote::RemoteReport;
use super::store::{Memory, Store, memory};
use super::tiers::Tiers;
use super::variables::{KeyedEnvironment, Variables};

pub struct Cache {
    pub store: Arc<Store>,
    pub(super) tiers: Tiers,
    pub(super) policy: CachePolicy,
    pub(super) verify: bool,
    pub(super) paths: Paths,
    pub(super) variables: Variables,
    /// The answers that no other run may see.
    pub(super) own_answers: Memory<AnswerKey>,
    /// Counts the finished calls that may have changed what a validator sees.
    pub(super) effects: AtomicU64,
    unconfigured: OnceLock<KeyedEnvironment>,
    configured: OnceLock<KeyedEnvironment>,
    of_reads: OnceLock<KeyedEnvironment>,
    /// Entries that `--verify` evicted, which this run must not store again.
    pub(super) evicted: Mutex<HashSet<EntryKey>>,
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
            policy: CachePolicy::new(options, command),
            verify: options.verify,
            paths: Paths::new(directory, environment.get_os("HOME").map(Path::new)),
            variables: Variables::new(environment, options),
            own_answers: memory(store.memory.policy().max_capacity().unwrap_or_default()),
            effects: AtomicU64::new(0),
            unconfigured: OnceLock::new(),
            configured: OnceLock::new(),
            of_reads: OnceLock::new(),
            evicted: Mutex::default(),
            store,
        })
    }

    pub(super) fn keyring(&self) -> &Keyring {
        &self.store.keyring
    }

    pub(super) fn unconfigured_environment(&self) -> &KeyedEnvironment {
        (self.unconfigured).get_or_init(|| self.variables.unconfigured(self.keyring()))
    }

    /// The first call reads files.
    pub(super) fn configured_environment(&self) -> &KeyedEnvironment {
        (self.configured).get_or_init(|| self.variables.configured(self.keyring(), &self.paths))
    }

    /// The first call reads files.
    pub(super) fn environment_of_reads(&self) -> &KeyedEnvironment {
        (self.of_reads).get_or_init(|| self.configured_environment().without_inputs(self.keyring()))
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
