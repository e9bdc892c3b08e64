//! Which provider configuration core is sure to read each stored object through.
//!
//! The state says which one last wrote it, but core goes by the configuration. An object has an
//! owner only where the two agree.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use tfrelay_profile::{Mode, ProviderAddress};

use super::arguments::CommandLine;
use super::configuration::{Configuration, ProviderKey};
use super::reasons::WholeReason;
use super::state::{StateSource, StoredObject, StoredResource, index};
use super::wiring::ModulePath;

/// Module calls multiply them. The objects of further blocks are left to core.
const MOST_BLOCKS: usize = 100_000;

/// Why nothing of a run is read ahead.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum NoReadAheadReason {
    #[error("the command refreshes nothing")]
    NoRefresh,
    #[error("-{0} decides what is refreshed, in a way that tfrelay can't foresee")]
    Narrowed(String),
    #[error("the command has an argument that tfrelay doesn't know or can't see")]
    Unknown,
    #[error("the configuration's files changed after core had started")]
    FilesChanged,
    #[error(transparent)]
    State(WholeReason),
    #[error("the state is larger than 64 MiB, or has an object that tfrelay can't read")]
    LargeState,
    #[error("the state has no resources")]
    EmptyState,
}

/// Why one object is not read ahead.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error,
)]
pub enum LeftToCore {
    #[error("moved, removed or no longer in the configuration")]
    Leaving,
    #[error("the provider argument has changed, or has a computed key")]
    Owner,
    #[error("deposed")]
    Deposed,
    #[error("not named by -target")]
    Untargeted,
    #[error("stored in the form of Terraform 0.11")]
    Flat,
    #[error("provider_meta is not plain text")]
    Meta,
    #[error("reading it has an effect")]
    HasEffects,
    #[error("named by --no-read-ahead")]
    Excepted,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct BlockOwner {
    provider: ProviderAddress,
    /// As the state writes it, without any key.
    configuration: String,
    key: Option<(ProviderKey, usize)>,
    /// Null where the module has none.
    meta: Result<Json, LeftToCore>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Owners {
    /// By address without keys.
    blocks: BTreeMap<String, BlockOwner>,
    leaving: BTreeSet<String>,
    rekeyed: BTreeSet<String>,
    targets: Vec<String>,
}

pub struct Owner<'a> {
    /// As the state writes it.
    pub configuration: &'a str,
    /// Its module's `provider_meta`, or why the object is left to core although its owner is known.
    pub meta: Result<&'a Json, LeftToCore>,
}

impl Owners {
    /// The likelier reading comes first. A block that the other wires differently has no owner.
    pub(super) fn new(
        command_line: &CommandLine,
        targets: Vec<String>,
        [likely, other]: &[Configuration; 2],
        state: &StateSource,
    ) -> Result<Self, NoReadAheadReason> {
        let options = &command_line.options;
        if !command_line.command.is_operation() || !options.files.is_empty() || options.no_refresh {
            return Err(NoReadAheadReason::NoRefresh);
        } else if let Some(flag) = &options.narrows_refresh {
            return Err(NoReadAheadReason::Narrowed(flag.clone()));
        } else if options.unknown_argument {
            return Err(NoReadAheadReason::Unknown);
        } else if let StateSource::Unknown(reason) = state {
            return Err(NoReadAheadReason::State(reason.clone()));
        }
        let mut owners = Self::read(likely);
        owners.targets = targets;
        if !likely.has_the_files_of(other) {
            let other = Self::read(other);
            let shape = |wire: &BlockOwner| {
                let text = wire.configuration.replace(wire.provider.as_str(), "");
                let name = wire.provider.short_name().to_owned();
                (text, name, wire.key.clone())
            };
            owners.blocks.retain(|address, wire| {
                let other = other.blocks.get(address);
                other.is_none_or(|other| shape(other) == shape(wire))
            });
            owners.leaving.extend(other.leaving);
            owners.rekeyed.extend(other.rekeyed);
        }
        Ok(owners)
    }

    /// From the addresses of blocks, each with its configuration.
    #[cfg(feature = "testing")]
    pub fn of_blocks(blocks: impl Iterator<Item = (String, String)>) -> Self {
        let wire = |configuration| BlockOwner {
            provider: Default::default(),
            configuration,
            key: None,
            meta: Ok(Json::Null),
        };
        let blocks = blocks
            .map(|(address, configuration)| (address, wire(configuration)))
            .collect();
        Self {
            blocks,
            ..Self::default()
        }
    }

    fn read(configuration: &Configuration) -> Self {
        let mut owners = Self::default();
        ModulePath::each(configuration, |place| {
            let (module, prefix) = (place.module(), place.prefix());
            let prefixed = |address: &String| format!("{prefix}{address}");
            let refresh = &module.refresh;
            owners.leaving.extend(refresh.leaving.iter().map(prefixed));
            owners.rekeyed.extend(refresh.rekeyed.iter().map(prefixed));
            let resources = module.resources.iter();
            let managed = resources.filter(|(_, block)| block.mode == Mode::Managed);
            for (address, resource) in managed.take(MOST_BLOCKS - owners.blocks.len()) {
                let (found, key) = place.resolve(&resource.provider());
                let meta = refresh.metas.iter().find(|(local, _)| {
                    module.provider_address(local, configuration.dialect) == found.address
                });
                let meta = meta.map_or(Some(Json::Null), |(_, meta)| meta.clone());
                let alias = found.alias.map_or(String::new(), |it| format!(".{it}"));
                let provider = format!("provider[\"{}\"]", found.address);
                let wire = BlockOwner {
                    configuration: format!("{}{provider}{alias}", found.prefix),
                    provider: found.address,
                    key,
                    meta: meta.ok_or(LeftToCore::Meta),
                };
                owners.blocks.insert(prefixed(address), wire);
            }
        });
        owners
    }

    pub fn of<'a>(
        &'a self,
        resource: &'a StoredResource,
        object: &'a StoredObject,
    ) -> Result<Owner<'a>, LeftToCore> {
        let block = resource.block();
        let containers = block.match_indices('.').map(|(end, _)| &block[..end]);
        let containers = containers.chain([&*block]);
        let is_within = |set: &BTreeSet<String>| containers.clone().any(|it| set.contains(it));
        if is_within(&self.leaving) {
            return Err(LeftToCore::Leaving);
        }
        let wire = self.blocks.get(&block).ok_or(LeftToCore::Leaving)?;

        let mut keys: Vec<_> = resource.module_steps().map(|(_, key)| key).collect();
        keys.push(object.index_key.clone());
        let key = match &wire.key {
            None => None,
            Some((ProviderKey::Literal(text), _)) => Some(Json::from(text.as_str())),
            // Core picks the provider's instance by the key that the object has after a move.
            Some((ProviderKey::Each, _)) if is_within(&self.rekeyed) => {
                return Err(LeftToCore::Leaving);
            }
            Some((ProviderKey::Each, step)) => Some(keys[*step].clone().ok_or(LeftToCore::Owner)?),
            Some((ProviderKey::Computed, _)) => return Err(LeftToCore::Owner),
        };
        let stored = object.provider.as_ref().unwrap_or(&resource.provider);
        if stored.strip_prefix(&wire.configuration) != Some(&index(key.as_ref())) {
            return Err(LeftToCore::Owner);
        }
        if object.deposed.as_ref().is_some_and(|key| !key.is_empty()) {
            return Err(LeftToCore::Deposed);
        }
        let meta = match self.is_targeted(resource, object) {
            true => wire.meta.as_ref().map_err(|reason| *reason),
            false => Err(LeftToCore::Untargeted),
        };
        Ok(Owner {
            configuration: stored,
            meta,
        })
    }

    /// Core also reads what a target depends on. That is left to it.
    fn is_targeted(&self, resource: &StoredResource, object: &StoredObject) -> bool {
        let (module, key) = (&resource.module, index(object.index_key.as_ref()));
        let address = format!("{module}.{}.{}{key}", resource.type_name, resource.name);
        let holds = |target: &String| {
            let rest = address.trim_start_matches('.').strip_prefix(target);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        self.targets.is_empty() || self.targets.iter().any(holds)
    }
}
