//! The reads that core will make of one provider, by the configuration that it makes them through.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use blake3::Hash;
use parking_lot::Mutex;

use crate::address::ProviderAddress;
use crate::selection::Selection;
use crate::wire::reads::stored_key;
use crate::workspace::{LeftToCore, Objects, Owners, StoredObject};

/// One object to read.
pub struct Job {
    objects: Arc<Objects>,
    place: (usize, usize),
    /// Of the request that upgrades it.
    pub key: Hash,
    /// The `provider_meta` of its module.
    pub meta: serde_json::Value,
    /// How many objects depend on it.
    waiting: usize,
}

impl Job {
    pub fn type_name(&self) -> &str {
        &self.objects.resources[self.place.0].type_name
    }

    pub fn object(&self) -> &StoredObject {
        &self.objects.resources[self.place.0].instances[self.place.1]
    }
}

type Configurations = BTreeSet<String>;

#[derive(Default)]
pub struct Forecast {
    /// By configuration. Each one's are handed out once in a run.
    jobs: Mutex<HashMap<String, Vec<Job>>>,
    /// The configurations that own an object with this key. None if one's owner is in doubt.
    owners: HashMap<Hash, Option<Configurations>>,
    pub left_to_core: BTreeMap<LeftToCore, usize>,
}

impl Forecast {
    pub fn new(
        provider: &ProviderAddress,
        objects: &Arc<Objects>,
        owners: &Owners,
        chosen: &Selection,
    ) -> Self {
        let mut waiting = HashMap::<&str, usize>::new();
        let all = objects
            .resources
            .iter()
            .flat_map(|resource| &resource.instances);
        for address in all.flat_map(|object| &object.dependencies) {
            *waiting.entry(address).or_default() += 1;
        }
        let mut forecast = Self::default();
        for (row, resource) in objects.resources.iter().enumerate() {
            let waiting = waiting.get(&*resource.block()).copied().unwrap_or(0);
            for (column, object) in resource.instances.iter().enumerate() {
                let json = object.attributes.as_ref().map(|json| json.get().as_bytes());
                let key = stored_key(
                    &resource.type_name,
                    object.schema_version,
                    json.unwrap_or_default(),
                );
                let owner = owners.of(resource, object);
                forecast.note_owner(key, owner.as_ref().ok().map(|owner| owner.configuration));
                if !resource.is_of(object, provider) {
                    continue;
                }
                let job = owner.and_then(|owner| {
                    json.ok_or(LeftToCore::Flat)?;
                    let is_chosen = chosen.holds(provider, &resource.type_name);
                    is_chosen.then_some(()).ok_or(LeftToCore::Excepted)?;
                    let (objects, place, meta) =
                        (objects.clone(), (row, column), owner.meta?.clone());
                    Ok((
                        owner.configuration,
                        Job {
                            objects,
                            place,
                            key,
                            meta,
                            waiting,
                        },
                    ))
                });
                match job {
                    Ok((owner, job)) => forecast
                        .jobs
                        .get_mut()
                        .entry(owner.into())
                        .or_default()
                        .push(job),
                    Err(reason) => *forecast.left_to_core.entry(reason).or_default() += 1,
                }
            }
        }
        forecast
    }

    fn note_owner(&mut self, key: Hash, owner: Option<&str>) {
        match (
            self.owners
                .entry(key)
                .or_insert_with(|| Some(BTreeSet::new())),
            owner,
        ) {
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
    pub fn take(&self, configuration: &str) -> Vec<Job> {
        let mut jobs = self.jobs.lock().remove(configuration).unwrap_or_default();
        jobs.sort_by_key(|job| Reverse(job.waiting));
        jobs
    }
}
