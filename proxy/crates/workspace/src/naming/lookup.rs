//! Finds the candidates that a request doesn't contradict, in time that doesn't grow with their number.

use std::collections::{BTreeMap, HashMap};

use tfrelay_profile::Mode;
use tfrelay_wire::{InstanceValues, Method};

use super::expansion::InstanceCandidate;
use super::facts::{self, Facts};
use super::resource_index::ResourceIndex;

/// More blocks than this say nothing.
const MOST_BLOCKS: usize = 20;
/// Where a request lacks a value, more buckets than this aren't searched.
const MOST_SEARCHED: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Named {
    Instance(String),
    /// One of the instances of these.
    Blocks(Vec<String>),
}

/// By block: its instance, if there is just one.
type AddressByBlock = BTreeMap<String, Option<String>>;

/// The candidates of one type that know the same paths.
#[derive(Default)]
struct ShapeGroup {
    by_values: HashMap<Vec<u64>, AddressByBlock>,
    all: AddressByBlock,
}

#[derive(PartialEq, Eq, Hash)]
struct Shape {
    paths: Vec<u64>,
    attributes: Option<Vec<u64>>,
}

#[derive(Default)]
struct Index(HashMap<(Mode, String), HashMap<Shape, ShapeGroup>>);

#[derive(Default)]
pub struct AddressResolver {
    configured: Index,
    planned: Option<Index>,
}

impl AddressResolver {
    pub fn new(resource_index: &ResourceIndex) -> Self {
        Self {
            configured: Index::new(&resource_index.configured),
            planned: resource_index.planned.as_deref().map(Index::new),
        }
    }

    /// For a request to a configured provider.
    pub fn name(&self, method: &Method, type_name: &str, request: &[u8]) -> Option<Named> {
        let kind = (method.mode?, type_name.to_owned());
        let subject = InstanceValues::of(method, request)?;
        if let (Some(index), Some(value)) = (&self.planned, subject.planned)
            && let Some(named) = index.find(&kind, value, false)
        {
            return Some(named);
        }
        self.configured
            .find(&kind, subject.configured, subject.may_ignore_changes)
    }
}

fn add(bucket: &mut AddressByBlock, block: &str, address: &Option<String>) {
    bucket
        .entry(block.into())
        .and_modify(|shared| *shared = None)
        .or_insert_with(|| address.clone());
}

impl Index {
    fn new(candidates: &[InstanceCandidate]) -> Self {
        let mut index = Self::default();
        for candidate in candidates {
            let kind = (candidate.mode, candidate.type_name.clone());
            let shape = Shape {
                paths: candidate.facts.keys().copied().collect(),
                attributes: candidate.attributes.clone(),
            };
            let group = index.0.entry(kind).or_default().entry(shape).or_default();
            let values = candidate.facts.values().copied().collect();
            for bucket in [group.by_values.entry(values).or_default(), &mut group.all] {
                add(bucket, &candidate.block, &candidate.address);
            }
        }
        index
    }

    fn find(&self, kind: &(Mode, String), value: &[u8], may_ignore_changes: bool) -> Option<Named> {
        let shapes = self.0.get(kind)?;
        let (facts, set) = facts::of_msgpack(value, true)?;
        let mut found = AddressByBlock::new();
        for (shape, group) in shapes {
            let names = shape.attributes.as_ref();
            let may_set = |name: &u64| names.is_none_or(|names| names.contains(name));
            // `ignore_changes` puts prior values in the place of the arguments.
            let buckets = match may_ignore_changes && may_set(&facts::hash(&["lifecycle"])) {
                true => vec![&group.all],
                false if set.iter().all(may_set) => group.matching(&shape.paths, &facts),
                false => continue,
            };
            for (block, address) in buckets.into_iter().flatten() {
                add(&mut found, block, address);
                (found.len() <= MOST_BLOCKS).then_some(())?;
            }
        }
        Some(match found.first_key_value()? {
            (_, Some(address)) if found.len() == 1 => Named::Instance(address.clone()),
            _ => Named::Blocks(found.into_keys().collect()),
        })
    }
}

impl ShapeGroup {
    fn matching(&self, paths: &[u64], facts: &Facts) -> Vec<&AddressByBlock> {
        let given = paths.iter().map(|path| facts.get(path).copied());
        if let Some(values) = given.clone().collect::<Option<Vec<_>>>() {
            return Vec::from_iter(self.by_values.get(&values));
        } else if self.by_values.len() > MOST_SEARCHED {
            return vec![&self.all];
        }
        let fits = |values: &[u64]| {
            let mut pairs = given.clone().zip(values);
            pairs.all(|(given, value)| given.is_none_or(|given| given == *value))
        };
        let buckets = self.by_values.iter().filter(|(values, _)| fits(values));
        buckets.map(|(_, bucket)| bucket).collect()
    }
}
