//! What a provider's last runs looked like, kept only to tell the user why a call missed.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::variables::Fingerprint;
use super::{Configuration, ProviderCache};
use crate::profile::MissReason;

const REMEMBERED: usize = 64;
const NAMED_VARIABLES: usize = 8;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct History {
    packages: Vec<String>,
    configurations: Vec<String>,
    unconfigured: Option<Fingerprint>,
    configured: Option<Fingerprint>,
}

/// The part of a key that isn't the request.
struct Circumstances<'a> {
    package: &'a str,
    environment: &'a Fingerprint,
    configuration: Option<Configuration>,
}

impl History {
    fn explain(&self, now: &Circumstances) -> MissReason {
        if !self.packages.iter().any(|package| package == now.package) {
            return MissReason::NewPackage;
        }
        let before = if now.configuration.is_some() {
            &self.configured
        } else {
            &self.unconfigured
        };
        let Some(before) = before else {
            return MissReason::NewRequest;
        };
        let names = before.keys().chain(now.environment.keys());
        let changed: BTreeSet<_> = names
            .filter(|name| before.get(*name) != now.environment.get(*name))
            .collect();
        if !changed.is_empty() {
            MissReason::Environment(changed.into_iter().take(NAMED_VARIABLES).cloned().collect())
        } else if now.configuration.is_some_and(|configuration| {
            !self.configurations.contains(&configuration.0.to_string())
        }) {
            MissReason::Configuration
        } else {
            MissReason::NewRequest
        }
    }

    fn note(&mut self, now: &Circumstances) {
        remember(&mut self.packages, now.package.into());
        let environment = Some(now.environment.clone());
        match now.configuration {
            Some(configuration) => {
                remember(&mut self.configurations, configuration.0.to_string());
                self.configured = environment;
            }
            None => self.unconfigured = environment,
        }
    }
}

fn remember(list: &mut Vec<String>, item: String) {
    if !list.contains(&item) {
        list.insert(0, item);
        list.truncate(REMEMBERED);
    }
}

impl ProviderCache {
    fn history(&self) -> Option<&History> {
        let read = || {
            serde_json::from_slice(
                &self
                    .cache
                    .store
                    .recall(&[b"history", self.address.as_str().as_bytes()])?,
            )
            .ok()
        };
        self.history.get_or_init(read).as_ref()
    }

    fn circumstances(&self, configuration: Option<Configuration>) -> Circumstances<'_> {
        let environment = &self.cache.environment(configuration.is_some()).fingerprint;
        Circumstances {
            package: &self.package,
            environment,
            configuration,
        }
    }

    pub(super) fn explain(&self, configuration: Option<Configuration>) -> MissReason {
        match self.history() {
            _ if self
                .cache
                .store
                .disk
                .as_ref()
                .is_none_or(|disk| disk.is_unwritable()) =>
            {
                MissReason::Unwritable
            }
            Some(history) => history.explain(&self.circumstances(configuration)),
            None if self.cache.another_key => MissReason::OtherKey,
            None => MissReason::NewPackage,
        }
    }

    /// Notes this run, for the reasons of the next one's misses.
    pub fn finish(self: &Arc<Self>) {
        let this = self.clone();
        self.cache.writes.spawn_blocking(move || {
            let before = this.history().cloned().unwrap_or_default();
            let mut history = before.clone();
            this.asked_under
                .lock()
                .iter()
                .for_each(|configuration| history.note(&this.circumstances(*configuration)));
            if let Some(json) = serde_json::to_vec(&history)
                .ok()
                .filter(|_| history != before)
            {
                this.cache
                    .store
                    .remember(&[b"history", this.address.as_str().as_bytes()], json.into());
            }
        });
    }
}
