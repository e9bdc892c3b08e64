//! The configuration's blocks as the profile records them.

use std::collections::HashMap;

use tfrelay_profile::Block;

use super::address::Dialect;
use super::configuration::{Configuration, Module, Operator, Term};
use super::module_calls::awaits;
use super::wiring::ModulePath;

/// Module calls multiply both. Past these limits the profile has fewer, which only makes a report
/// say less.
const MOST_BLOCKS: usize = 100_000;
const MOST_REFERENCES: usize = 1_000_000;

pub fn list(configuration: &Configuration) -> Vec<Block> {
    let mut by_module = HashMap::new();
    let mut blocks = Vec::new();
    let mut references_left = MOST_REFERENCES;
    ModulePath::each(configuration, |place| {
        let (module, prefix) = (place.module(), place.prefix());
        let known = by_module.entry(std::ptr::from_ref(module));
        let relative = known.or_insert_with(|| relative(module, configuration.dialect));
        for block in relative.iter().take(MOST_BLOCKS - blocks.len()) {
            let named = block.refers_to.iter().take(references_left);
            references_left -= named.len();
            let awaited = block.depends_on.iter().take(named.len());
            blocks.push(Block {
                address: format!("{prefix}{}", block.address),
                refers_to: named.map(|address| format!("{prefix}{address}")).collect(),
                depends_on: Vec::from_iter(awaited.map(|address| format!("{prefix}{address}"))),
                type_name: block.type_name.clone(),
                provider: block.provider.clone(),
                file: block.file.clone(),
                ..*block
            });
        }
    });
    blocks
}

/// With addresses relative to the module, so that this is worked out once for all its calls.
fn relative(module: &Module, dialect: Dialect) -> Vec<Block> {
    let mut blocks = Vec::new();
    for (address, resource) in &module.resources {
        let is_other = |other: &&String| *other != address && module.declares(other);
        let others = resource.references.0.iter().filter(is_other);
        let depends_on = resource.arguments.get("depends_on");
        let provider = module.provider_address(&resource.provider().local, dialect);
        blocks.push(Block {
            address: address.clone(),
            mode: resource.mode,
            type_name: resource.type_name.clone(),
            provider: provider.into(),
            file: resource.file.clone(),
            line: resource.line,
            repetition: resource.repetition,
            instances: match ["count", "for_each"].map(|name| resource.arguments.get(name)) {
                [Some(Term::Plain(count)), _] => count.parse().ok(),
                [_, for_each] => for_each.and_then(written_size),
            },
            conditions: resource.conditions,
            refers_to: others.clone().cloned().collect(),
            depends_on: others
                .filter(|it| awaits(depends_on, it))
                .cloned()
                .collect(),
        });
    }
    blocks
}

fn written_size(collection: &Term) -> Option<u64> {
    match collection {
        Term::List(keys) => Some(keys.len() as u64),
        Term::Object(entries) => Some(entries.len() as u64),
        Term::Applied(Operator::Same, operands) => written_size(operands.first()?),
        _ => None,
    }
}
