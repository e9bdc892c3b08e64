//! What a core command will do, learned from its arguments and files before core starts.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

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

/// The arguments as core reads them, with `TF_CLI_ARGS*` merged in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommandLine {
    /// Such as `plan` or `state show`. Empty unless it is a command that core has.
    pub command: String,
    /// The root module's directory, after `-chdir`.
    pub directory: PathBuf,
    pub parallelism: u32,
}

impl CommandLine {
    pub fn parse(invocation: &Invocation) -> Self {
        unimplemented!()
    }

    /// Whether this is a command that tfrelay relays; `-help` and `-version` are not.
    pub fn is_relayed(&self) -> bool {
        unimplemented!()
    }
}

/// Why core runs without the relay. The text holds no value from a file or an argument.
#[derive(Clone, Debug, thiserror::Error)]
pub enum DirectReason {}

/// Why a provider's schema is served whole.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum WholeReason {}

/// Everything that the relay needs to know of a run. A thin client sends it to its server.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Workspace {
    pub command_line: CommandLine,
    /// The locked providers that tfrelay may run. Their versions meet the constraints; their
    /// hashes are still to be checked.
    pub providers: Vec<LockedProvider>,
    /// The providers that stay with core, by address, each with the reason.
    pub left_to_core: BTreeMap<String, String>,
    /// The types that the configuration or the saved plan names; the state's come on top.
    pub types: Result<BTreeSet<String>, WholeReason>,
    pub state: StateSource,
    pub blocks: Vec<Block>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LockedProvider {
    /// The lock file's full address.
    pub address: String,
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

/// `bypass` holds providers as users name them: `aws`, `hashicorp/aws` or a full address.
pub fn inspect(
    invocation: &Invocation,
    command_line: CommandLine,
    bypass: &[String],
) -> Result<Workspace, DirectReason> {
    unimplemented!()
}

/// Whether `name`, such as `aws` or `hashicorp/aws`, stands for the full `address`.
pub fn names_provider(name: &str, address: &str) -> bool {
    unimplemented!()
}

/// Where to learn the state from, once core has locked it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum StateSource {}

impl StateSource {
    /// Whether reading it runs `state pull`.
    pub fn is_remote(&self) -> bool {
        unimplemented!()
    }

    /// `invocation` carries the reattach variable by now. `deadline` bounds a `state pull`, whose
    /// process also ends when this future is dropped.
    pub async fn read(
        &self,
        invocation: &Invocation,
        deadline: Duration,
    ) -> Result<StateSummary, WholeReason> {
        unimplemented!()
    }
}

/// The state without its values.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateSummary {
    pub types: BTreeSet<String>,
}

impl StateSummary {
    /// The address of the one managed instance of this type whose `id` attribute is `id`.
    pub fn address(&self, type_name: &str, id: &str) -> Option<&str> {
        unimplemented!()
    }
}
