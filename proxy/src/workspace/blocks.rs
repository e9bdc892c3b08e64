//! The configuration's blocks as the profile records them.

use std::collections::HashMap;

use super::configuration::{Configuration, Module, Tree};
use crate::profile::Block;

/// Module calls multiply both. Past these limits the profile has fewer, which only makes a report
/// say less.
const MOST_BLOCKS: usize = 100_000;
const MOST_REFERENCES: usize = 1_000_000;

pub fn list(configuration: &Configuration) -> Vec<Block> {
    let mut listing = Listing {
        configuration,
        by_module: HashMap::new(),
        blocks: Vec::new(),
        references_left: MOST_REFERENCES,
    };
    listing.visit(&configuration.root, "");
    listing.blocks
}

struct Listing<'a> {
    configuration: &'a Configuration,
    /// With addresses relative to the module, which is worked out once for all its calls.
    by_module: HashMap<*const Module, Vec<Block>>,
    blocks: Vec<Block>,
    references_left: usize,
}

impl Listing<'_> {
    fn visit(&mut self, tree: &Tree, prefix: &str) {
        let key = std::ptr::from_ref(&*tree.module);
        let relative = self.by_module.remove(&key);
        let relative = relative.unwrap_or_else(|| self.relative(&tree.module));
        for block in relative.iter().take(MOST_BLOCKS - self.blocks.len()) {
            let named = block.refers_to.iter().take(self.references_left);
            self.references_left -= named.len();
            self.blocks.push(Block {
                address: format!("{prefix}{}", block.address),
                refers_to: named.map(|address| format!("{prefix}{address}")).collect(),

                type_name: block.type_name.clone(),
                provider: block.provider.clone(),
                file: block.file.clone(),
                ..*block
            });
        }
        self.by_module.insert(key, relative);
        for (name, child) in &tree.children {
            self.visit(child, &format!("{prefix}module.{name}."));
        }
    }

    fn relative(&self, module: &Module) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (address, resource) in &module.resources {
            let is_other =
                |other: &&String| *other != address && module.resources.contains_key(*other);
            let local = resource.provider().local;
            blocks.push(Block {
                address: address.clone(),
                mode: resource.mode,
                type_name: resource.type_name.clone(),
                provider: module
                    .provider_address(&local, self.configuration.dialect)
                    .into(),
                file: resource.file.clone(),
                line: resource.line,
                repetition: resource.repetition,
                conditions: resource.conditions,
                refers_to: resource
                    .references
                    .0
                    .iter()
                    .filter(is_other)
                    .cloned()
                    .collect(),
            });
        }
        blocks
    }
}
