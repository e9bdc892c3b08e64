//! The reads that core will make of one provider, by the configuration that it makes them through.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, LazyLock};

use blake3::Hash;
use globset::{Glob, GlobSet};
use parking_lot::Mutex;
use tfrelay_known_providers::reads_with_effects;
use tfrelay_profile::{Mode, ProviderAddress, Selection};
use tfrelay_wire::reads::{stored_key, without_removed_attributes};
use tfrelay_workspace::{LeftToCore, Objects, Owners, StoredObject};

use crate::catalog::Catalog;

pub fn read_has_effects(type_name: &str) -> bool {
    static TYPES: LazyLock<GlobSet> = LazyLock::new(|| {
        GlobSet::new(reads_with_effects().flat_map(Glob::new)).unwrap_or_default()
    });
    TYPES.is_match(type_name)
}

/// One object to read.
pub struct ExpectedRead {
    objects: Arc<Objects>,
    index: (usize, usize),
    /// Its attributes as core sends them, if that isn't as they are stored.
    stripped: Option<String>,
    /// Of the request that upgrades it.
    pub key: Hash,
    /// The `provider_meta` of its module.
    pub meta: serde_json::Value,
    /// How many objects depend on it.
    waiting: usize,
}

impl ExpectedRead {
    pub fn type_name(&self) -> &str {
        &self.objects.resources[self.index.0].type_name
    }

    pub fn json(&self) -> Option<&str> {
        let stored = self.object().attributes.as_ref()?.get();
        Some(self.stripped.as_deref().unwrap_or(stored))
    }

    pub fn object(&self) -> &StoredObject {
        &self.objects.resources[self.index.0].instances[self.index.1]
    }
}

type Configurations = BTreeSet<String>;

#[derive(Default)]
pub struct ExpectedReads {
    /// By configuration. Each one's are handed out once in a run.
    reads: Mutex<HashMap<String, Vec<ExpectedRead>>>,
    /// The configurations that own an object with this key. None if one's owner is in doubt.
    owners: HashMap<Hash, Option<Configurations>>,
    pub left_to_core: BTreeMap<LeftToCore, usize>,
}

impl ExpectedReads {
    pub fn new(
        provider: &ProviderAddress,
        objects: &Arc<Objects>,
        owners: &Owners,
        chosen: &Selection,
        catalog: &Catalog,
    ) -> Self {
        let mut waiting = HashMap::<&str, usize>::new();
        let all = objects.resources.iter().flat_map(|it| &it.instances);
        for address in all.flat_map(|object| &object.dependencies) {
            *waiting.entry(address).or_default() += 1;
        }
        let mut expected = Self::default();
        for (row, resource) in objects.resources.iter().enumerate() {
            let waiting = waiting.get(&*resource.block()).copied().unwrap_or(0);
            for (column, object) in resource.instances.iter().enumerate() {
                let (type_name, version) = (&resource.type_name, object.schema_version);
                let json = object.attributes.as_ref().map(|json| json.get());
                let stripped = json.and_then(|json| {
                    let current = catalog.stored(type_name);
                    current.filter(|current| current.version == version)?;
                    without_removed_attributes(&*catalog.type_of(Mode::Managed, type_name)?, json)
                });
                let sent = stripped.as_deref().or(json).unwrap_or_default();
                let key = stored_key(type_name, version, sent.as_bytes());
                let owner = owners.of(resource, object);
                expected.note_owner(key, owner.as_ref().ok().map(|owner| owner.configuration));
                if !resource.is_of(object, provider) {
                    continue;
                }
                let read = owner.and_then(|owner| match json {
                    None => Err(LeftToCore::Flat),
                    _ if read_has_effects(type_name) => Err(LeftToCore::HasEffects),
                    _ if !chosen.holds(provider, type_name) => Err(LeftToCore::Excepted),
                    _ => Ok((owner.configuration, owner.meta?.clone())),
                });
                match read {
                    Ok((owner, meta)) => {
                        let reads = expected.reads.get_mut().entry(owner.into()).or_default();
                        reads.push(ExpectedRead {
                            objects: objects.clone(),
                            index: (row, column),
                            stripped,
                            key,
                            meta,
                            waiting,
                        });
                    }
                    Err(reason) => *expected.left_to_core.entry(reason).or_default() += 1,
                }
            }
        }
        expected
    }

    fn note_owner(&mut self, key: Hash, owner: Option<&str>) {
        let owners = self.owners.entry(key).or_insert(Some(BTreeSet::new()));
        match (owners, owner) {
            (Some(owners), Some(owner)) => drop(owners.insert(owner.into())),
            (owners, _) => *owners = None,
        }
    }

    /// Core upgrades an object through the configuration that owns it. So a connection is one of
    /// the owners of each object that it was asked to upgrade. None stands for any configuration.
    pub fn narrow(&self, candidates: &mut Option<Configurations>, upgraded: &Hash) {
        if let Some(Some(owners)) = self.owners.get(upgraded) {
            let candidates = candidates.get_or_insert_with(|| owners.clone());
            candidates.retain(|candidate| owners.contains(candidate));
        }
    }

    /// First those that most others wait for, which is also the order in which core needs them.
    pub fn take(&self, configuration: &str) -> Vec<ExpectedRead> {
        let mut reads = self.reads.lock().remove(configuration).unwrap_or_default();
        reads.sort_by_key(|read| Reverse(read.waiting));
        reads
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_read_with_effects_is_left_to_core() {
        let types = [
            "vault_token",
            "vault_aws_auth_backend_login",
            "vault_policy",
        ];
        let (provider, owner) = ("host/fork/vault".into(), r#"provider["host/fork/vault"]"#);
        let resources = types.map(|name| {
            serde_json::json!({"mode": "managed", "type": name, "name": "a", "provider": owner, "instances": [{"attributes": {}}]})
        });
        let state = serde_json::json!({"resources": resources}).to_string();
        let objects = Objects::parse(&state.into()).unwrap().into();
        let owners =
            Owners::of_blocks(types.iter().map(|name| (format!("{name}.a"), owner.into())));
        let all = Selection::new(vec!["*".into()], Vec::new());
        let reads =
            ExpectedReads::new(&provider, &objects, &owners, &all, &Catalog::default()).take(owner);
        assert_eq!(
            Vec::from_iter(reads.iter().map(ExpectedRead::type_name)),
            ["vault_policy"]
        );
    }
}
