//! Whether a run may start a local program, which would inherit `TF_REATTACH_PROVIDERS`.

use std::collections::HashMap;

use tfrelay_profile::without_keys;

use super::configuration::{Configuration, LocalPrograms, ResourceBlock};
use super::saved_plan::{Action, PlannedChange};
use super::wiring::ModulePath;

/// The most that this run's provisioners may start, and a file that has such a provisioner.
/// `changes` are those of a saved plan.
pub fn most<'a>(
    configuration: &'a Configuration,
    changes: Option<&[PlannedChange]>,
) -> Option<(LocalPrograms, &'a str)> {
    let modules = || configuration.modules();
    let removals = modules().filter_map(|it| it.removal_programs.as_ref());
    let removal = removals.max().map(|(programs, file)| (*programs, &**file));
    let resources = modules().flat_map(|module| module.resources.values());
    let any = resources.filter_map(programs).chain(removal).max()?;
    let Some(changes) = changes else {
        return Some(any);
    };
    let mut blocks = HashMap::new();
    ModulePath::each(configuration, |place| {
        for (address, resource) in &place.module().resources {
            if let Some(programs) = programs(resource) {
                blocks.insert(format!("{}{address}", place.prefix()), programs);
            }
        }
    });
    let provisioned = changes.iter().filter(|it| it.action == Action::Other);
    let block = |change: &PlannedChange| blocks.get(&without_keys(&change.address)).copied();
    provisioned.map(|change| block(change).max(removal)).max()?
}

fn programs(resource: &ResourceBlock) -> Option<(LocalPrograms, &str)> {
    Some((resource.local_programs?, &resource.file))
}
