//! What a core command will do, learned from its arguments and files before core starts.

mod address;
mod arguments;
mod blocks;
mod configuration;
mod files;
mod flags;
mod inspection;
mod instances;
mod lock;
mod overrides;
mod reasons;
mod saved_plan;
mod state;
mod syntax;
#[cfg(test)]
mod tests;
mod version;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::arguments::CommandLine;
pub use self::inspection::inspect;
pub use self::reasons::{DirectReason, WholeReason};
pub use self::state::{StateSource, StateSummary};
use crate::address::ProviderAddress;
use crate::environment::Environment;
use crate::profile::{Block, Mode};

/// A core command as the user gave it.
#[derive(Clone)]
pub struct Invocation {
    /// The core executable, as an absolute path.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// Where core starts, before any `-chdir`.
    pub directory: PathBuf,
    pub environment: Environment,
}

/// Everything that the relay needs to know of a run. A thin client sends it to its server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workspace {
    pub command_line: CommandLine,
    /// The locked providers that tfrelay may run. Their versions meet the constraints; their
    /// hashes are still to be checked.
    pub providers: Vec<LockedProvider>,
    /// The providers that stay with core, by address, each with the reason.
    pub left_to_core: BTreeMap<ProviderAddress, String>,
    /// The types that the configuration or the saved plan names; the state's come on top.
    pub types: Result<BTreeSet<String>, WholeReason>,
    pub state: StateSource,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockedProvider {
    pub address: ProviderAddress,
    pub version: String,
    /// The unpacked package, as an absolute path through the data directory.
    pub package: PathBuf,
    /// The lock file's hashes, of every scheme. None at all means that core checks none.
    pub hashes: Vec<String>,
    /// The types that the configuration asks of this provider. If it lacks one, core's error needs
    /// the whole schema.
    pub named_types: BTreeSet<(Mode, String)>,
    /// No graph walk configures more instances than this; none when that can't be known or when
    /// walks may overlap.
    pub most_configurations: Option<usize>,
    /// How many instances the first configuring walk is sure to configure.
    pub sure_configurations: usize,
}
