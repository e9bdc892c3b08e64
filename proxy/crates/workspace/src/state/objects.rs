//! A state's managed objects with their values, which reading ahead keeps in memory.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tfrelay_profile::ProviderAddress;

/// A larger state is only summed up, as a stream.
pub const MOST_BYTES: u64 = 64 << 20;

/// A whole state, as it is stored.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct StateText(Arc<str>);

impl From<String> for StateText {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl From<StateText> for String {
    fn from(text: StateText) -> Self {
        text.0.as_ref().into()
    }
}

impl std::fmt::Debug for StateText {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "a state of {} bytes", self.0.len())
    }
}

/// Has no `Debug`, so that its values can't reach a message by accident.
#[derive(Deserialize)]
pub struct StoredResource {
    /// With keys, such as `module.net[0]`; empty in the root module.
    #[serde(default)]
    pub module: String,
    mode: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub name: String,
    /// Its provider configuration, unless each instance has its own.
    #[serde(default)]
    pub provider: String,
    #[serde(default)]
    pub instances: Vec<StoredObject>,
}

impl StoredResource {
    /// Whether the state says that this provider wrote the object.
    pub fn is_of(&self, object: &StoredObject, provider: &ProviderAddress) -> bool {
        let stored = object.provider.as_ref().unwrap_or(&self.provider);
        stored.contains(&format!("[\"{provider}\"]"))
    }

    /// Its address without keys.
    pub fn block(&self) -> String {
        let steps = self.module_steps();
        let prefix: String = steps.map(|(name, _)| format!("module.{name}.")).collect();
        format!("{prefix}{}.{}", self.type_name, self.name)
    }

    /// Each module call on the way to it, with its key if that reads as JSON.
    pub fn module_steps(&self) -> impl Iterator<Item = (&str, Option<Value>)> {
        let mut rest = self.module.as_str();
        std::iter::from_fn(move || {
            let step = rest.trim_start_matches('.').strip_prefix("module.")?;
            let name;
            (name, rest) = step.split_at(step.find(['.', '[']).unwrap_or(step.len()));
            let Some(inside) = rest.strip_prefix('[') else {
                return Some((name, None));
            };
            let mut values = serde_json::Deserializer::from_str(inside).into_iter::<Value>();
            let key = values.next().and_then(Result::ok);
            // A key that can't be read leaves an address that no block has.
            let after = inside[values.byte_offset()..].strip_prefix(']');
            rest = after.unwrap_or_default();
            Some((after.map_or("", |_| name), key))
        })
    }
}

#[derive(Deserialize)]
pub struct StoredObject {
    pub index_key: Option<Value>,
    pub deposed: Option<String>,
    pub provider: Option<String>,
    #[serde(default)]
    pub schema_version: u64,
    /// None for the flat form of old.
    pub attributes: Option<Box<RawValue>>,
    /// In base64.
    #[serde(default)]
    pub private: String,
    pub identity: Option<Box<RawValue>>,
    #[serde(default)]
    pub identity_schema_version: u64,
    /// Addresses without keys, of all that it depends on at any remove.
    #[serde(default)]
    pub dependencies: Vec<String>,
}

#[derive(Deserialize)]
pub struct Objects {
    pub resources: Vec<StoredResource>,
}

impl Objects {
    pub fn parse(state: &StateText) -> Option<Self> {
        let mut objects: Self = serde_json::from_str(&state.0).ok()?;
        objects.resources.retain(|it| it.mode == "managed");
        Some(objects)
    }
}

/// A key as it ends an address.
pub fn index(key: Option<&Value>) -> String {
    key.map(|key| format!("[{key}]")).unwrap_or_default()
}
