//! What an inspection decides for a run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tfrelay_profile::{Block, Command, Mode, ModuleCall, ProviderAddress};

use super::arguments::{CommandLine, Stages};
use super::changes::FilesRead;
use super::lifting::NoLiftReason;
use super::lock::Lock;
use super::naming::ResourceIndex;
use super::owners::{NoReadAheadReason, Owners};
use super::reasons::WholeReason;
use super::state::StateSource;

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
    /// False if neither core nor any program that it starts has a use for a provider.
    pub may_be_called: bool,
    /// Known only where the inspection ran.
    #[serde(skip)]
    pub(super) no_lift: Option<NoLiftReason>,
    /// It stays on the side that core runs on.
    #[serde(skip)]
    pub modules: Vec<ModuleCall>,
    pub resource_index: ResourceIndex,
    /// Known only where the inspection ran.
    #[serde(skip)]
    pub files: FilesRead,
}

impl Workspace {
    /// For a command that uses no type, and whose providers are attached only so that core skips
    /// their checks.
    pub(super) fn idle(
        command_line: CommandLine,
        providers: Vec<LockedProvider>,
        may_be_called: bool,
    ) -> Self {
        let whole = WholeReason::Command(command_line.command);
        Self {
            command_line,
            providers,
            left_to_core: BTreeMap::new(),
            types: Err(whole.clone()),
            state: StateSource::Unknown(whole),
            blocks: Vec::new(),
            stages: Stages::Other,
            owners: Err(NoReadAheadReason::NoRefresh),
            reads_ahead: false,
            may_be_called,
            no_lift: Some(NoLiftReason::Command),
            modules: Vec::new(),
            resource_index: ResourceIndex::default(),
            files: FilesRead::default(),
        }
    }

    /// A run that reads nothing ahead needs no owners, which a server would have to be sent.
    pub fn read_ahead_if(&mut self, wanted: bool) {
        self.reads_ahead = wanted && self.owners.is_ok();
        if let (false, Ok(owners)) = (wanted, &mut self.owners) {
            *owners = Owners::default();
        }
    }

    /// Drops all that rests on knowing core's configuration and command.
    pub fn assume_nothing(&mut self, whole: WholeReason, not_ahead: NoReadAheadReason) {
        (self.types, self.stages) = (Err(whole), Stages::Other);
        self.reads_ahead = false;
        self.owners = self.owners.clone().and(Err(not_ahead));
        self.resource_index = ResourceIndex::default();
        for provider in &mut self.providers {
            (provider.most_configurations, provider.sure_configurations) = (None, 0);
        }
    }

    /// Whether another run may remove a type from the state between core's read and tfrelay's.
    pub fn may_lose_a_type(&self) -> bool {
        let line = &self.command_line;
        let takes_no_lock = line.options.no_lock || line.command == Command::Show;
        self.types.is_ok()
            && match &self.state {
                StateSource::File(_) => takes_no_lock,
                StateSource::Remote(state) => takes_no_lock || !state.has_locking,
                _ => false,
            }
    }

    /// An unlocked state is read before core's read as well as after it, and core gets the types
    /// of both.
    pub fn add_earlier_state(&mut self, earlier: Option<&EarlierState>) {
        if self.may_lose_a_type() {
            match (&mut self.types, earlier) {
                (Ok(types), Some(earlier)) if earlier.source == self.state => {
                    types.extend(earlier.types.iter().cloned());
                }
                _ => self.types = Err(WholeReason::Unlocked),
            }
        }
    }
}

/// A state as it was before core started.
pub struct EarlierState {
    pub source: StateSource,
    pub types: BTreeSet<String>,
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

impl LockedProvider {
    /// One that no block uses.
    pub(super) fn idle(address: ProviderAddress, lock: &Lock, package: PathBuf) -> Self {
        Self {
            address,
            version: lock.version.to_string(),
            package,
            hashes: lock.hashes.clone(),
            named_types: BTreeSet::new(),
            most_configurations: None,
            sure_configurations: 0,
        }
    }
}
