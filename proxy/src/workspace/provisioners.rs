//! Whether a run may start a local program, which would inherit `TF_REATTACH_PROVIDERS`.

use std::collections::HashMap;

use super::configuration::{Configuration, LocalPrograms, Resource, Tree};
use super::saved_plan::{Action, Change};
use crate::profile::without_keys;

/// The most that this run's provisioners may start, and a file that has such a provisioner.
/// `changes` are those of a saved plan.
pub fn most<'a>(
    configuration: &'a Configuration,
    changes: Option<&[Change]>,
) -> Option<(LocalPrograms, &'a str)> {
    let modules = || configuration.modules();
    let removal = modules()
        .filter_map(|it| it.removal_programs.as_ref())
        .max();
    let removal = removal.map(|(programs, file)| (*programs, file.as_str()));
    let resources = modules().flat_map(|module| module.resources.values());
    let any = resources.filter_map(programs).chain(removal).max()?;
    let Some(changes) = changes else {
        return Some(any);
    };
    let mut blocks = HashMap::new();
    gather(&configuration.root, "", &mut blocks);
    let provisioned = changes.iter().filter(|it| it.action == Action::Other);
    let block = |change: &Change| programs(*blocks.get(&without_keys(&change.address))?);
    provisioned.map(|change| block(change).max(removal)).max()?
}

fn programs(resource: &Resource) -> Option<(LocalPrograms, &str)> {
    Some((resource.local_programs?, &resource.file))
}

fn gather<'a>(tree: &'a Tree, prefix: &str, blocks: &mut HashMap<String, &'a Resource>) {
    let resources = tree.module.resources.iter();
    let resources = resources.filter(|(_, resource)| resource.local_programs.is_some());
    blocks.extend(resources.map(|(address, resource)| (format!("{prefix}{address}"), resource)));
    for (name, child) in &tree.children {
        gather(child, &format!("{prefix}module.{name}."), blocks);
    }
}
