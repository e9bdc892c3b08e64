//! Whether a run may start a local program, which would inherit `TF_REATTACH_PROVIDERS`.

use std::collections::HashMap;

use super::configuration::{Configuration, Resource, Tree};
use super::saved_plan::{Action, Change};
use crate::profile::without_keys;

/// A file with a provisioner that may run. `changes` are those of a saved plan.
pub fn first<'a>(configuration: &'a Configuration, changes: Option<&[Change]>) -> Option<&'a str> {
    let any = configuration
        .modules()
        .find_map(|module| module.runs_programs())?;
    let Some(changes) = changes else {
        return Some(any);
    };
    let removal = configuration
        .modules()
        .find_map(|module| module.removal_runs_programs.as_deref());
    let mut blocks = HashMap::new();
    gather(&configuration.root, "", &mut blocks);
    let mut provisioned = changes
        .iter()
        .filter(|change| change.action == Action::Other);
    provisioned.find_map(|change| {
        let block = blocks.get(&without_keys(&change.address));
        block.map(|block| block.file.as_str()).or(removal)
    })
}

fn gather<'a>(tree: &'a Tree, prefix: &str, blocks: &mut HashMap<String, &'a Resource>) {
    let resources = tree.module.resources.iter();
    let resources = resources.filter(|(_, resource)| resource.runs_programs == Some(true));
    blocks.extend(resources.map(|(address, resource)| (format!("{prefix}{address}"), resource)));
    for (name, child) in &tree.children {
        gather(child, &format!("{prefix}module.{name}."), blocks);
    }
}
