//! What a provider's last runs looked like, kept only to tell the user why a call missed.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tfrelay_profile::MissReason;

use super::policy::{ConfigurationKey, KeyScope};
use super::store::Store;
use super::variables::Fingerprint;

const REMEMBERED: usize = 64;
const NAMED_VARIABLES: usize = 8;

type Environments = BTreeMap<KeyScope, Fingerprint>;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct MachineHistory {
    packages: Vec<String>,
    configurations: Vec<String>,
    last: Environments,
}

#[derive(Clone, Default)]
pub struct History {
    machine: MachineHistory,
    /// Terragrunt's units each have their own variables, and take turns in any order.
    directory: Environments,
}

/// What a stored call's key holds besides the package and the request.
pub type KeyContext = (KeyScope, Option<ConfigurationKey>);

impl History {
    /// Reads files.
    pub fn read(store: &Store, address: &str, directory: &Path) -> Self {
        let (machine, directory) = names(address, directory);
        Self {
            machine: recall(store, &machine),
            directory: recall(store, &directory),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.machine.packages.is_empty()
    }

    pub fn explain(&self, package: &str, now: &Fingerprint, context: KeyContext) -> MissReason {
        let machine = &self.machine;
        let (scope, configuration) = context;
        if !machine.packages.iter().any(|known| known == package) {
            return MissReason::NewPackage;
        }
        let Some(last) = self.directory.get(&scope).or(machine.last.get(&scope)) else {
            return MissReason::NewRequest;
        };
        let mut changed: BTreeSet<_> = last.keys().chain(now.keys()).cloned().collect();
        changed.retain(|name| last.get(name) != now.get(name));
        let is_new = |new: ConfigurationKey| !machine.configurations.contains(&new.0.to_string());
        if !changed.is_empty() {
            MissReason::Environment(changed.into_iter().take(NAMED_VARIABLES).collect())
        } else if configuration.is_some_and(is_new) {
            MissReason::Configuration
        } else {
            MissReason::NewRequest
        }
    }

    pub fn note(&mut self, package: &str, now: &Fingerprint, (scope, configuration): KeyContext) {
        remember(&mut self.machine.packages, package.into());
        if let Some(ConfigurationKey(digest)) = configuration {
            remember(&mut self.machine.configurations, digest.to_string());
        }
        self.machine.last.insert(scope, now.clone());
        self.directory.insert(scope, now.clone());
    }

    /// Writes what differs from `before`.
    pub fn write(&self, before: &Self, store: &Store, address: &str, directory: &Path) {
        let (machine, directory) = names(address, directory);
        if self.machine != before.machine {
            keep(store, &machine, &self.machine);
        }
        if self.directory != before.directory {
            keep(store, &directory, &self.directory);
        }
    }
}

fn remember(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.insert(0, item);
        list.truncate(REMEMBERED);
    }
}

fn names<'a>(address: &'a str, directory: &'a Path) -> ([&'a [u8]; 2], [&'a [u8]; 3]) {
    let (address, directory) = (address.as_bytes(), directory.as_os_str().as_bytes());
    ([b"history", address], [b"history", address, directory])
}

fn recall<T: DeserializeOwned + Default>(store: &Store, name: &[&[u8]]) -> T {
    let parse = |json: bytes::Bytes| serde_json::from_slice(&json).ok();
    store.recall(name).and_then(parse).unwrap_or_default()
}

fn keep(store: &Store, name: &[&[u8]], fact: &impl Serialize) {
    if let Ok(json) = serde_json::to_vec(fact) {
        store.remember(name, json.into());
    }
}
