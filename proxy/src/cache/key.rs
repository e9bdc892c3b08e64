//! Which calls may be cached, for how long, and where their answers are kept.

use std::time::Duration;

use blake3::Hash;
use bytes::Bytes;
use globset::GlobSet;

use super::keyring::{Key, Keyring};
use crate::command::Command;
use crate::wire::{Method, Protocol, Role};

#[derive(Clone)]
pub struct CacheRequest {
    pub protocol: Protocol,
    pub method: &'static Method,
    pub request: Bytes,
    /// None on an unconfigured provider.
    pub configuration: Option<Configuration>,
    /// Whether a process is there to answer, or on its way.
    pub provider_running: bool,
}

/// A provider's Configure request, with the files that it names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Configuration(pub(super) Hash);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Schema,
    Validation,
    Plan,
}

impl Kind {
    /// The clock and the network can't be part of a key, so entries expire.
    pub fn lifetime(self) -> Duration {
        Duration::from_hours(match self {
            Self::Schema => 7 * 24,
            Self::Validation => 24,
            Self::Plan => 1,
        })
    }
}

/// What a run may cache.
pub struct Rules {
    pub command: Command,
    pub plan_types: GlobSet,
    pub excluded: GlobSet,
}

impl Rules {
    pub fn caches_configured_calls(&self) -> bool {
        self.command == Command::Plan
    }

    /// None for a call that must be live.
    pub fn kind_of(&self, question: &CacheRequest) -> Option<Kind> {
        let type_name = question.method.type_name(&question.request);
        if type_name.is_some_and(|name| self.excluded.is_match(name)) {
            return None;
        }
        let configured = question.configuration.is_some();
        if configured && !self.caches_configured_calls() {
            return None;
        }
        match question.method.role {
            Role::Schema | Role::IdentitySchemas | Role::Metadata if !configured => {
                Some(Kind::Schema)
            }
            // Core validates a provider's own block only before Configure, so this is its one chance
            // to be live. SDKv2 checks credentials from the environment nowhere else.
            Role::Validate if question.method.mode.is_none() && self.command.writes_state() => None,
            Role::Validate => Some(Kind::Validation),
            Role::Plan if configured && self.plan_types.is_match(type_name?) => Some(Kind::Plan),
            _ => None,
        }
    }
}

/// All that an answer depends on, except the environment.
#[derive(Clone, Copy)]
pub struct Topic {
    pub kind: Kind,
    /// Of the package, the method and the request.
    pub digest: Hash,
    pub paths: Hash,
}

impl Topic {
    pub fn slot(&self, keyring: &Keyring, environment: Hash) -> Slot {
        Slot {
            key: keyring.key(&[b"answer", self.digest.as_bytes(), environment.as_bytes()]),
            paths: self.paths,
        }
    }
}

/// Where a question's answer is kept. The state of the paths is inside the entry, not in its name,
/// so that a miss can say that a file changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub key: Key,
    pub paths: Hash,
}
