//! What a provider's last runs looked like, kept only to tell the user why a call missed.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::evidence::Class;
use super::key::Configuration;
use super::store::Store;
use super::variables::{Fingerprint, INPUTS, is_input};
use crate::profile::MissReason;

const REMEMBERED: usize = 64;
const NAMED_VARIABLES: usize = 8;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Environments {
    unconfigured: Option<Fingerprint>,
    configured: Option<Fingerprint>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Anywhere {
    packages: Vec<String>,
    configurations: Vec<String>,
    /// Without `TF_VAR_*`, which belong to a directory.
    last: Environments,
}

#[derive(Clone, Default)]
pub struct History {
    anywhere: Option<Anywhere>,
    /// Terragrunt's units each have their own variables, and take turns in any order.
    here: Environments,
}

/// How a call's environment counted in its key.
pub enum Keyed<'a> {
    Configured(Configuration),
    /// In a class; `named` are the variables that the request names.
    InClass {
        class: &'a Class,
        named: &'a BTreeSet<String>,
    },
    /// In none, because of these variables. None if the package has no class.
    Outside(Option<&'a BTreeSet<String>>),
}

impl History {
    /// Reads files.
    pub fn read(store: &Store, address: &str, directory: &Path) -> Self {
        let (anywhere, here) = subjects(address, directory);
        Self {
            anywhere: recall(store, &anywhere),
            here: recall(store, &here).unwrap_or_default(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.anywhere.is_none()
    }

    pub fn explain(&self, package: &str, now: &Fingerprint, keyed: Keyed) -> MissReason {
        let is_known = |list: fn(&Anywhere) -> &Vec<String>, item: &str| {
            let mut items = self.anywhere.iter().flat_map(list);
            items.any(|known| known == item)
        };
        let is_new_package = !is_known(|anywhere| &anywhere.packages, package);
        let mut otherwise = MissReason::NewRequest;
        let blamed: Vec<_> = match keyed {
            Keyed::Outside(None) | Keyed::Configured(_) if is_new_package => {
                return MissReason::NewPackage;
            }
            Keyed::Configured(configuration) => {
                let digest = configuration.0.to_string();
                let last = self.last(|last| last.configured.as_ref());
                if last.is_some() && !is_known(|anywhere| &anywhere.configurations, &digest) {
                    otherwise = MissReason::Configuration;
                }
                changes(last, now)
            }
            Keyed::Outside(None) => changes(self.last(|last| last.unconfigured.as_ref()), now),
            Keyed::Outside(Some(culprits)) => {
                let mut culprits = Vec::from_iter(culprits.iter().cloned());
                if let Some(at) = culprits.iter().position(|name| name == INPUTS) {
                    let here = self.here.unconfigured.as_ref().map(|last| (last, true));
                    let inputs = changes(here, now).into_iter().filter(|name| is_input(name));
                    culprits.splice(at..=at, inputs);
                }
                culprits
            }
            Keyed::InClass { class, named } => {
                let last = self.last(|last| last.unconfigured.as_ref());
                let objections = last.map(|(last, _)| class.objections(last));
                let parted = |name: &str| objections.iter().any(|names| names.contains(name));
                let mut changed = changes(last, now);
                changed.retain(|name| named.contains(name) || (parted(name) && !is_input(name)));
                changed
            }
        };
        match blamed.is_empty() {
            true => otherwise,
            false => MissReason::Environment(blamed.into_iter().take(NAMED_VARIABLES).collect()),
        }
    }

    /// The last such environment, and whether it was this directory's.
    fn last(
        &self,
        pick: impl Fn(&Environments) -> Option<&Fingerprint>,
    ) -> Option<(&Fingerprint, bool)> {
        let anywhere = || Some((pick(&self.anywhere.as_ref()?.last)?, false));
        pick(&self.here).map(|last| (last, true)).or_else(anywhere)
    }

    /// Notes that calls were asked in these circumstances.
    pub fn note(&mut self, package: &str, now: &Fingerprint, configuration: Option<Configuration>) {
        let anywhere = self.anywhere.get_or_insert_default();
        remember(&mut anywhere.packages, package.into());
        let mut shared = now.clone();
        shared.retain(|name, _| !is_input(name));
        match configuration {
            Some(configuration) => {
                remember(&mut anywhere.configurations, configuration.0.to_string());
                anywhere.last.configured = Some(shared);
                self.here.configured = Some(now.clone());
            }
            None => {
                anywhere.last.unconfigured = Some(shared);
                self.here.unconfigured = Some(now.clone());
            }
        }
    }

    /// Writes what differs from `before`.
    pub fn write(&self, before: &Self, store: &Store, address: &str, directory: &Path) {
        let (anywhere, here) = subjects(address, directory);
        if self.anywhere != before.anywhere {
            keep(store, &anywhere, &self.anywhere);
        }
        if self.here != before.here {
            keep(store, &here, &self.here);
        }
    }
}

fn changes(last: Option<(&Fingerprint, bool)>, now: &Fingerprint) -> Vec<String> {
    let Some((last, is_here)) = last else {
        return Vec::new();
    };
    let names: BTreeSet<_> = last.keys().chain(now.keys()).collect();
    let changed = names
        .into_iter()
        .filter(|name| last.get(*name) != now.get(*name) && (is_here || !is_input(name)));
    changed.cloned().collect()
}

fn remember(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.insert(0, item);
        list.truncate(REMEMBERED);
    }
}

fn subjects<'a>(address: &'a str, directory: &'a Path) -> ([&'a [u8]; 2], [&'a [u8]; 3]) {
    let (address, directory) = (address.as_bytes(), directory.as_os_str().as_bytes());
    ([b"runs", address], [b"runs", address, directory])
}

fn recall<T: DeserializeOwned>(store: &Store, subject: &[&[u8]]) -> Option<T> {
    serde_json::from_slice(&store.recall(subject)?).ok()
}

fn keep(store: &Store, subject: &[&[u8]], fact: &impl Serialize) {
    if let Ok(json) = serde_json::to_vec(fact) {
        store.remember(subject, json.into());
    }
}
