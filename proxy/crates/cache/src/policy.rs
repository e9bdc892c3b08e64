//! Which answers may be used again, for how long, and which variables their keys hold.

use blake3::Hash;
use bytes::Bytes;
use globset::GlobSet;
use serde::{Deserialize, Serialize};
use tfrelay_known_providers::KnownProvider;
use tfrelay_profile::{Command, ProviderAddress, Selection};
use tfrelay_wire::{Method, Protocol, Role};

use super::entry::EntryKind;
use super::options::{CacheOptions, globs};

#[derive(Clone)]
pub struct CacheRequest {
    pub protocol: Protocol,
    pub method: &'static Method,
    pub request: Bytes,
    /// None on an unconfigured provider.
    pub configuration: Option<ConfigurationKey>,
    /// Whether a process is there to answer, or on its way.
    pub provider_running: bool,
}

/// A provider's Configure request, with the files that it names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ConfigurationKey(pub(super) Hash);

/// The variables that a stored answer's key holds. Keys of two scopes are never equal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum KeyScope {
    /// Those that the table of known providers names for the schema.
    KnownSchema,
    /// All but noise and locations, and credentials only by presence.
    Unconfigured,
    /// All but noise, and the files of settings.
    Configured,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Retention {
    /// In this run's memory alone.
    Run,
    Stored(KeyScope),
}

pub struct CachePolicy {
    command: Command,
    trusted: Selection,
    plan_types: GlobSet,
    excluded: GlobSet,
}

impl CachePolicy {
    pub fn new(options: &CacheOptions, command: Command) -> Self {
        Self {
            command,
            trusted: options.trusted.clone(),
            plan_types: globs(&options.plan_types),
            excluded: globs(&options.excluded),
        }
    }

    pub fn excludes(&self, provider: &ProviderAddress) -> bool {
        provider.names().any(|name| self.excluded.is_match(name))
    }

    pub fn excludes_type(&self, type_name: &str) -> bool {
        self.excluded.is_match(type_name)
    }

    pub fn caches_configured_calls(&self) -> bool {
        self.command == Command::Plan
    }

    /// None for a provider whose schema is fetched in every run.
    pub fn schema_scope(&self, provider: &ProviderAddress) -> Option<KeyScope> {
        match KnownProvider::of(provider).schema_variables {
            Some(_) => Some(KeyScope::KnownSchema),
            None => self.trusts(provider).then_some(KeyScope::Unconfigured),
        }
    }

    /// Whether the command asks the provider for something that is never stored.
    pub fn needs_process(&self, provider: &ProviderAddress) -> bool {
        let validates = self.command == Command::Validate || self.command.configures_providers();
        self.schema_scope(provider).is_none() || (validates && !self.trusts(provider))
    }

    /// None for a call that must be live.
    pub fn of(
        &self,
        provider: &ProviderAddress,
        call: &CacheRequest,
    ) -> Option<(EntryKind, Retention)> {
        let type_name = call.method.type_name(&call.request);
        let configured = call.configuration.is_some();
        if type_name.is_some_and(|name| self.excludes_type(name))
            || (configured && !self.caches_configured_calls())
        {
            return None;
        }
        let stored = Retention::Stored(match configured {
            true => KeyScope::Configured,
            false => KeyScope::Unconfigured,
        });
        match (call.method.role, type_name) {
            (Role::Schema | Role::IdentitySchemas | Role::Metadata, _) if !configured => {
                let stored = self.schema_scope(provider).map(Retention::Stored);
                Some((EntryKind::Schema, stored.unwrap_or(Retention::Run)))
            }
            // Core validates a provider's own block only before Configure, so this is its one chance
            // to be live. SDKv2 checks credentials from the environment nowhere else.
            (Role::Validate, None) if self.command.writes_state() => None,
            (Role::Validate, None) if self.trusts(provider) => {
                Some((EntryKind::Validation, stored))
            }
            (Role::Validate, Some(name))
                if self.trusted.holds(provider, name) || self.plan_types.is_match(name) =>
            {
                Some((EntryKind::Validation, stored))
            }
            // Only `test` validates on an unconfigured provider after it has applied something.
            (Role::Validate, _) if self.command != Command::Test => {
                Some((EntryKind::Validation, Retention::Run))
            }
            (Role::Plan, Some(name)) if configured && self.plan_types.is_match(name) => {
                Some((EntryKind::Plan, stored))
            }
            _ => None,
        }
    }

    fn trusts(&self, provider: &ProviderAddress) -> bool {
        self.trusted.holds(provider, provider.as_str())
    }
}

/// Whether a call that `plan` makes may change what a validator sees, as `archive_file`,
/// `external` and ephemeral tunnels do.
pub fn may_have_effects(method: &Method) -> bool {
    method.role == Role::ReadData || (method.role == Role::Live && method.reaches_api)
}
