//! The configuration's blocks as the profile records them.

use std::collections::{BTreeSet, HashMap};

use super::configuration::{Configuration, Module, Tree};
use super::syntax::References;
use crate::profile::Block;

/// Calls multiply blocks, and locals multiply references. Past these limits the profile has fewer
/// of them, which only makes a report say less.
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
            let mut absolute = |addresses: &[String]| {
                let kept = &addresses[..addresses.len().min(self.references_left)];
                self.references_left -= kept.len();
                kept.iter()
                    .map(|address| format!("{prefix}{address}"))
                    .collect()
            };
            self.blocks.push(Block {
                address: format!("{prefix}{}", block.address),
                refers_to: absolute(&block.refers_to),
                refers_through_locals: absolute(&block.refers_through_locals),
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

    fn relative(&mut self, module: &Module) -> Vec<Block> {
        let mut blocks = Vec::new();
        for (address, resource) in &module.resources {
            let is_other =
                |other: &&String| *other != address && module.resources.contains_key(*other);
            let direct = &resource.references.0;
            let reached = self.through_locals(module, &resource.references);
            let indirect = reached.into_iter().filter(|other| !direct.contains(*other));
            let local = resource.provider().local;
            blocks.push(Block {
                address: address.clone(),
                mode: resource.mode,
                type_name: resource.type_name.clone(),
                provider: module.provider_address(&local, self.configuration.dialect),
                file: resource.file.clone(),
                line: resource.line,
                repetition: resource.repetition,
                conditions: resource.conditions,
                refers_to: direct.iter().filter(is_other).cloned().collect(),
                refers_through_locals: indirect.filter(is_other).cloned().collect(),
            });
        }
        blocks
    }

    fn through_locals<'m>(
        &mut self,
        module: &'m Module,
        from: &References,
    ) -> BTreeSet<&'m String> {
        let mut reached = BTreeSet::new();
        let mut pending: Vec<_> = from
            .0
            .iter()
            .filter_map(|name| module.locals.get(name))
            .collect();
        while let Some(local) = pending.pop() {
            for name in local.0.iter().take(self.references_left) {
                self.references_left -= 1;
                if reached.insert(name) {
                    pending.extend(module.locals.get(name));
                }
            }
        }
        reached
    }
}
