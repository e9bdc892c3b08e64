//! A state's types and addresses, read as a stream so that no value stays in memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::objects::{self, StateText};
use crate::workspace::reasons::WholeReason;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateSummary {
    pub types: BTreeSet<String>,
    /// Only for reading ahead, and none if the state is too large for that.
    pub text: Option<StateText>,
    #[serde(skip)]
    pub bytes: u64,
    /// Its lineage and serial, which every write changes.
    pub version: Option<String>,
    /// Of managed resources.
    pub objects: u64,
    /// By a hash of type and ID. None where the ID doesn't name exactly one current object.
    addresses: HashMap<String, Option<String>>,
}

impl StateSummary {
    /// The address of the one managed instance of this type whose `id` attribute is `id`.
    pub fn address(&self, type_name: &str, id: &str) -> Option<&str> {
        self.addresses.get(&fingerprint(type_name, id))?.as_deref()
    }

    pub fn read(mut reader: impl Read, with_objects: bool) -> Result<Self, WholeReason> {
        let (mut head, limit) = (
            Vec::new(),
            if with_objects { objects::MOST_BYTES } else { 0 },
        );
        let read = reader.by_ref().take(limit).read_to_end(&mut head);
        read.map_err(|_| WholeReason::StateUnreadable)?;
        let summary = Self::sum_up(head.chain(reader))?;
        let is_whole = (head.len() as u64) < limit;
        let text = String::from_utf8(head)
            .ok()
            .filter(|_| is_whole)
            .map(StateText::from);
        Ok(Self { text, ..summary })
    }

    fn sum_up(reader: impl Read) -> Result<Self, WholeReason> {
        let mut reader = reader.take(u64::MAX);
        let state: State = serde_json::from_reader(BufReader::with_capacity(1 << 16, &mut reader))
            .map_err(|_| WholeReason::StateUnreadable)?;
        match state {
            State {
                encrypted_data: Some(_),
                ..
            } => Err(WholeReason::Encrypted),
            State {
                version: Some(4),
                resources: Some(Resources(summary)),
                lineage,
                serial,
                ..
            } => Ok(Self {
                version: lineage
                    .zip(serial)
                    .map(|(lineage, serial)| format!("{lineage} {serial}")),
                bytes: u64::MAX - reader.limit(),
                ..summary
            }),
            _ => Err(WholeReason::StateUnreadable),
        }
    }

    fn add(&mut self, resource: Resource) {
        let Resource {
            module,
            mode,
            type_name,
            name,
            instances,
        } = resource;
        let prefix = module.map(|module| module + ".").unwrap_or_default();
        for instance in instances
            .into_iter()
            .flatten()
            .filter(|_| mode == "managed")
        {
            self.objects += 1;
            let id = instance.attributes.and_then(|attributes| attributes.id);
            let Some(id) = id
                .as_ref()
                .and_then(Value::as_str)
                .filter(|id| !id.is_empty())
            else {
                continue;
            };
            let key = instance
                .index_key
                .map(|key| format!("[{key}]"))
                .unwrap_or_default();
            let current = instance.deposed.is_none_or(|deposed| deposed.is_empty());
            self.addresses
                .entry(fingerprint(&type_name, id))
                .and_modify(|shared| *shared = None)
                .or_insert_with(|| current.then(|| format!("{prefix}{type_name}.{name}{key}")));
        }
        self.types.insert(type_name);
    }
}

fn fingerprint(type_name: &str, id: &str) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher
        .update(type_name.as_bytes())
        .update(&[0])
        .update(id.as_bytes());
    hex::encode(&hasher.finalize().as_bytes()[..16])
}

#[derive(Deserialize)]
struct State {
    version: Option<u64>,
    lineage: Option<String>,
    serial: Option<u64>,
    resources: Option<Resources>,
    encrypted_data: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Resource {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    instances: Option<Vec<Instance>>,
}

#[derive(Deserialize)]
struct Instance {
    index_key: Option<Value>,
    deposed: Option<String>,
    attributes: Option<Attributes>,
}

#[derive(Deserialize)]
struct Attributes {
    id: Option<Value>,
}

/// Folds the list of resources into a summary, one at a time.
struct Resources(StateSummary);

impl<'de> Deserialize<'de> for Resources {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self(StateSummary::default()))
    }
}

impl<'de> Visitor<'de> for Resources {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list of resources")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(resource) = list.next_element()? {
            self.0.add(resource);
        }
        Ok(self)
    }
}
