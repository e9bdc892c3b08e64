//! How many instances each block has, by a state, a plan or a profile.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;

use serde::Deserialize;
use serde_json::Value;
use tfrelay_profile::{Block, Mode, Phase, Record, Repetition, without_keys};

/// By a block's address without keys, the most that it has in any one instance of its module.
#[derive(Default)]
pub struct InstanceCounts(HashMap<String, u64>);

impl InstanceCounts {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn of(&self, address: &str) -> u64 {
        self.0.get(address).copied().unwrap_or(0)
    }

    fn raise(&mut self, address: String, count: u64) {
        let known = self.0.entry(address).or_default();
        *known = count.max(*known);
    }

    /// Each key in an address is one instance of the resource or module call before it.
    pub(crate) fn add_instances<'a>(&mut self, addresses: impl Iterator<Item = &'a str>) {
        let mut keys = HashMap::<_, HashSet<_>>::new();
        for address in addresses {
            self.raise(without_keys(address), 1);
            let (mut opening, mut is_quoted, mut is_escaped) = (0, false, false);
            for (at, byte) in address.bytes().enumerate() {
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = true,
                    b'"' => is_quoted = !is_quoted,
                    b'[' if !is_quoted => opening = at,
                    b']' if !is_quoted => {
                        let of_block = keys.entry(&address[..opening]).or_default();
                        of_block.insert(&address[opening..at]);
                    }
                    _ => {}
                }
            }
        }
        for (block, keys) in keys {
            self.raise(without_keys(block), keys.len() as u64);
        }
    }

    /// Text that is no state adds nothing.
    pub fn add_state(&mut self, text: &str) {
        #[derive(Deserialize)]
        struct State {
            resources: Vec<Resource>,
        }
        #[derive(Deserialize)]
        struct Resource {
            module: Option<String>,
            mode: String,
            r#type: String,
            name: String,
            instances: Vec<Instance>,
        }
        #[derive(Deserialize)]
        struct Instance {
            #[serde(default)]
            index_key: Value,
        }
        let mut addresses = Vec::new();
        let state = serde_json::from_str::<State>(text);
        for resource in state.map(|it| it.resources).unwrap_or_default() {
            let module = resource.module.map(|it| it + ".").unwrap_or_default();
            let mode = if resource.mode == "data" { "data." } else { "" };
            let block = format!("{module}{mode}{}.{}", resource.r#type, resource.name);
            let keys = resource.instances.iter().map(|it| &it.index_key);
            addresses.extend(keys.map(|key| format!("{block}[{key}]")));
        }
        self.add_instances(addresses.iter().map(String::as_str));
    }

    /// A call that the profile doesn't name counts for each block that it may have served, since a
    /// needless rewrite does no harm.
    pub fn add_profile(&mut self, profile: impl BufRead) {
        let (mut blocks, mut modules, mut addresses) = (Vec::new(), Vec::new(), Vec::new());
        let mut unnamed = HashMap::<_, HashMap<u32, u64>>::new();
        for line in profile.lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(Record::Block(block)) => blocks.push(block),
                Ok(Record::Module(call)) if call.repeated => modules.push(call.address),
                Ok(Record::Call(call)) => match (call.address, call.mode) {
                    (Some(address), _) if address.ends_with(']') => addresses.push(address),
                    (_, Some(mode))
                        if call.phase == Phase::Planning || call.method == "ReadDataSource" =>
                    {
                        // Each walk has a connection of its own.
                        let walks = unnamed.entry((mode, call.type_name)).or_default();
                        *walks.entry(call.connection).or_default() += 1;
                    }
                    _ => {}
                },
                _ => {}
            }
        }
        self.add_instances(addresses.iter().map(String::as_str));
        let mut by_type = HashMap::<(Mode, String), Vec<Block>>::new();
        for block in blocks {
            let key = (block.mode, block.type_name.clone());
            by_type.entry(key).or_default().push(block);
        }
        for (key, walks) in unnamed {
            let blocks = by_type.remove(&key).unwrap_or_default();
            let calls = walks.into_values().max().unwrap_or(0);
            let count = (calls + 1).saturating_sub(blocks.len() as u64);
            for block in blocks {
                let encloses = |it: &&String| block.address.starts_with(&format!("{it}."));
                match (modules.iter().find(encloses), block.repetition) {
                    (Some(module), _) => self.raise(module.clone(), count),
                    (None, Repetition::Single) => self.raise(block.address, 1),
                    (None, _) => self.raise(block.address, count),
                }
            }
        }
    }
}
