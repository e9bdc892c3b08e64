//! What a run is opened with.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use super::reattach::Debugged;
use crate::address::ProviderAddress;
use crate::cache::{CacheOptions, Store};
use crate::environment::Environment;
use crate::profile::Header;
use crate::relay::Supply;
use crate::wire::Protocol;
use crate::workspace::Workspace;

/// The options that a client chooses, even when a server does the work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunOptions {
    pub no_cache: bool,
    pub no_trim: bool,
    pub no_profile: bool,
    pub bypass: Vec<String>,
    pub cache: CacheOptions,
}

/// What outlives a run, in a server.
#[derive(Clone)]
pub struct Services {
    pub supply: Supply,
    /// None when the user wants no cache at all.
    pub store: Option<Arc<Store>>,
}

#[derive(Clone)]
pub struct Spec {
    pub header: Header,
    pub workspace: Workspace,
    /// Core's own, less tfrelay's reattach entries.
    pub environment: Environment,
    /// Where to read the telemetry settings, if not from `environment`.
    pub telemetry: Option<Environment>,
    pub options: RunOptions,
    pub debugged: Vec<Debugged>,
    pub umask: u32,
    pub began: Instant,
}

/// A provider that core is to reach through the relay.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Attachment {
    pub address: ProviderAddress,
    pub protocol: Protocol,
}
