//! A state's types and addresses, read as a stream so that no value stays in memory.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::io::{BufReader, Read};

use serde::de::{Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::objects::{MOST_BYTES, StateText, index};
use crate::reasons::WholeReason;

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
        let limit = if with_objects { MOST_BYTES } else { 0 };
        let mut head = Vec::new();
        let read = reader.by_ref().take(limit).read_to_end(&mut head);
        read.map_err(|_| WholeReason::StateUnreadable)?;
        let mut summary = Self::sum_up(head.chain(reader))?;
        if (head.len() as u64) < limit {
            summary.text = String::from_utf8(head).ok().map(StateText::from);
        }
        Ok(summary)
    }

    fn sum_up(reader: impl Read) -> Result<Self, WholeReason> {
        let mut reader = reader.take(u64::MAX);
        let state: State = serde_json::from_reader(BufReader::with_capacity(1 << 16, &mut reader))
            .map_err(|_| WholeReason::StateUnreadable)?;
        if state.encrypted_data.is_some() {
            return Err(WholeReason::Encrypted);
        }
        let (Some(4), Some(Resources(mut summary))) = (state.version, state.resources) else {
            return Err(WholeReason::StateUnreadable);
        };
        let version = state.lineage.zip(state.serial);
        summary.version = version.map(|(lineage, serial)| format!("{lineage} {serial}"));
        summary.bytes = u64::MAX - reader.limit();
        Ok(summary)
    }

    fn add(&mut self, resource: ResourceOutline) {
        let (type_name, name) = (resource.type_name, resource.name);
        let prefix = resource.module.map(|it| it + ".").unwrap_or_default();
        let managed = resource.instances.filter(|_| resource.mode == "managed");
        for instance in managed.unwrap_or_default() {
            self.objects += 1;
            let id = instance.attributes.and_then(|attributes| attributes.id);
            let id = match &id {
                Some(Value::String(id)) if !id.is_empty() => id,
                _ => continue,
            };
            let key = index(instance.index_key.as_ref());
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
    let hash = blake3::hash(format!("{type_name}\0{id}").as_bytes());
    hex::encode(&hash.as_bytes()[..16])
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
struct ResourceOutline {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    instances: Option<Vec<InstanceOutline>>,
}

#[derive(Deserialize)]
struct InstanceOutline {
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
