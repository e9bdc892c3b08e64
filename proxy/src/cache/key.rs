//! Which calls may be cached, for how long, and what goes into their keys.

use std::time::Duration;

use blake3::Hash;

use super::keyring::Key;
use super::lookup::{ProviderCache, Question};
use crate::wire::{Method, Role, digest_message};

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

/// Where a question's answer is kept. The state of the paths is inside the entry, not in its name,
/// so that a miss can say that a file changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub key: Key,
    pub paths: Hash,
}

impl ProviderCache {
    /// None for a call that must be live.
    pub(super) fn kind_of(&self, question: &Question) -> Option<Kind> {
        let cache = &self.cache;
        let type_name = question.method.type_name(&question.request);
        if type_name.is_some_and(|name| cache.excluded.is_match(name)) {
            return None;
        }
        let configured = question.configuration.is_some();
        match question.method.role {
            Role::Schema | Role::IdentitySchemas | Role::Metadata if !configured => {
                Some(Kind::Schema)
            }
            // Core validates a provider's own block only before Configure, so this is its one chance
            // to be live. SDKv2 checks credentials from the environment nowhere else.
            Role::Validate if question.method.mode.is_none() && cache.writes_state => None,
            Role::Validate if !configured || cache.is_plan => Some(Kind::Validation),
            Role::Plan if configured && cache.is_plan && cache.plan_types.is_match(type_name?) => {
                Some(Kind::Plan)
            }
            _ => None,
        }
    }

    /// Reads files. The request holds the type name and the client's capabilities.
    pub(super) fn slot_of(&self, question: &Question) -> Option<Slot> {
        let Question {
            method,
            request,
            configuration,
            ..
        } = question;
        let key = self.cache.store.keyring.key(&[
            self.package.as_bytes(),
            &[question.protocol as u8],
            method.name().as_bytes(),
            self.cache
                .environment(configuration.is_some())
                .digest
                .as_bytes(),
            configuration
                .as_ref()
                .map_or(&[], |configuration| configuration.0.as_bytes()),
            digest_message(method.request, request).ok()?.as_bytes(),
        ]);
        Some(Slot {
            key,
            paths: self.cache.paths.digest(method, request)?,
        })
    }

    /// Reads files. None if no call to a configured provider may be cached.
    pub fn configuration(&self, method: &Method, request: &[u8]) -> Option<Configuration> {
        if !self.cache.is_plan {
            return None;
        }
        let value = digest_message(method.request, request).ok()?;
        let paths = self.cache.paths.digest(method, request)?;
        Some(Configuration(
            self.cache
                .store
                .keyring
                .digest(&[value.as_bytes(), paths.as_bytes()]),
        ))
    }
}
