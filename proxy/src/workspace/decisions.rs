//! What an inspection decides for a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::arguments::{CommandLine, Stages};
use super::changes::FilesRead;
use super::naming::ResourceIndex;
use super::owners::{NoReadAheadReason, Owners};
use super::reasons::WholeReason;
use super::state::StateSource;
use crate::address::ProviderAddress;
use crate::profile::{Block, Mode, ModuleCall};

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
    pub stages: Stages,
    pub owners: Result<Owners, NoReadAheadReason>,
    pub reads_ahead: bool,
    /// A provisioner may start one, and the run is relayed all the same.
    pub starts_programs: bool,
    /// It stays on the side that core runs on.
    #[serde(skip)]
    pub modules: Vec<ModuleCall>,
    pub resource_index: ResourceIndex,
    /// Known only where the inspection ran.
    #[serde(skip)]
    pub files: FilesRead,
}

impl Workspace {
    /// A run that reads nothing ahead needs no owners, which a server would have to be sent.
    pub fn read_ahead_if(&mut self, wanted: bool) {
        self.reads_ahead = wanted && self.owners.is_ok();
        if let (false, Ok(owners)) = (wanted, &mut self.owners) {
            *owners = Owners::default();
        }
    }

    pub fn forbid_reading_ahead(&mut self, reason: NoReadAheadReason) {
        self.reads_ahead = false;
        self.owners = self.owners.clone().and(Err(reason));
    }

    /// Widens this to hold for a core that read the files as they were at an earlier inspection.
    pub fn allow_for(&mut self, earlier: &Self) {
        if self.owners != earlier.owners || self.state != earlier.state {
            self.forbid_reading_ahead(NoReadAheadReason::FilesChanged);
        }
        match (&mut self.types, &earlier.types) {
            (Ok(types), Ok(more)) if self.state == earlier.state => types.extend(more.clone()),
            (Ok(_), _) => self.types = Err(WholeReason::FilesChanged),
            (Err(_), _) => {}
        }
        for provider in &mut self.providers {
            let mut before = earlier.providers.iter();
            let before = before.find(|before| before.address == provider.address);
            let counts = provider
                .most_configurations
                .zip(before.and_then(|before| before.most_configurations));
            provider.most_configurations = counts.map(|(now, before)| now.max(before));
        }
    }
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
