//! Whether a run may start a local program, which would inherit `TF_REATTACH_PROVIDERS`.

use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, HashSet};

use tfrelay_profile::without_keys;

use super::arguments::CommandLine;
use super::configuration::{Configuration, LocalPrograms, ModuleScope, ResourceBlock, Term, Tree};
use super::inputs;
use super::invocation::Invocation;
use super::saved_plan::{Action, PlannedChange};
use super::state::StateSource;
use super::wiring::ModulePath;

/// The most that this run's provisioners may start, and where such a provisioner is.
/// `changes` are those of a saved plan.
pub fn most(
    configuration: &Configuration,
    changes: Option<&[PlannedChange]>,
) -> Option<(LocalPrograms, String)> {
    let modules = configuration.modules();
    let removal = modules.filter_map(|it| it.removal_programs.clone()).max();
    let mut blocks = HashMap::new();
    ModulePath::each(configuration, |place| {
        for (address, resource) in &place.module().resources {
            let address = || format!("{}{address}", place.prefix());
            if resource.local_programs.is_some()
                && !configuration.unprovisioned.contains(&address())
            {
                blocks.insert(address(), programs(&address(), resource));
            }
        }
    });
    let Some(changes) = changes else {
        let helpers = configuration
            .tests
            .iter()
            .flat_map(|it| &it.helpers)
            .flatten();
        let modules = helpers.flat_map(|tree| tree.descendants().chain([&*tree.module]));
        let resources = modules.flat_map(|module| &module.resources);
        let in_helpers = resources.map(|(address, resource)| programs(address, resource));
        return blocks
            .into_values()
            .chain(in_helpers)
            .max()
            .flatten()
            .max(removal);
    };
    let provisioned = changes.iter().filter(|it| it.action == Action::Other);
    let block = |change: &PlannedChange| blocks.get(&without_keys(&change.address))?.as_ref();
    let most = provisioned
        .map(|change| block(change).max(removal.as_ref()))
        .max();
    most.flatten().cloned()
}

fn programs(address: &str, resource: &ResourceBlock) -> Option<(LocalPrograms, String)> {
    Some((
        resource.local_programs?,
        format!("{address} in {}", resource.file),
    ))
}

/// The blocks with provisioners that have no instance to create, and none to destroy with one.
pub fn unprovisioned(
    configuration: &Configuration,
    invocation: &Invocation,
    line: &CommandLine,
    state: &StateSource,
) -> HashSet<String> {
    let root = &configuration.root;
    if most(configuration, None).is_none() {
        return HashSet::new();
    }
    // A cloud backend has variables of its own.
    let inputs = (!root.module.is_in_cloud()).then(|| inputs::read(&root.module, invocation, line));
    let (steps, mut off) = (Cell::new(0), Vec::new());
    let scope = ModuleScope::root(&root.module, inputs.flatten().unwrap_or_default(), &steps);
    find_off(root, "", Some(&scope), &mut off);

    let objects = OnceCell::new();
    let may_have_objects = |address: &str, block: &ResourceBlock| {
        let Some(objects) = objects.get_or_init(|| state.local_objects()) else {
            return true;
        };
        // A `moved` block may bring objects from another module, or from another name or type.
        let mut stored = objects
            .resources
            .iter()
            .filter(|it| !it.instances.is_empty());
        let mut modules = configuration.modules();
        stored.any(|it| {
            it.type_name == block.type_name && address.ends_with(&format!(".{}", it.name))
        }) || modules.any(|it| it.mentioned_types.contains(&block.type_name))
    };
    off.retain(|(address, block)| {
        !block.provisions_on_destroy || !may_have_objects(address, block)
    });
    off.into_iter().map(|(address, _)| address).collect()
}

/// `scope` is none below a module call that has no instance.
fn find_off<'a>(
    tree: &'a Tree,
    prefix: &str,
    scope: Option<&ModuleScope<'a>>,
    found: &mut Vec<(String, &'a ResourceBlock)>,
) {
    for (address, block) in &tree.module.resources {
        if block.local_programs.is_some() && scope.is_none_or(|it| it.is_off(&block.arguments)) {
            found.push((format!("{prefix}{address}"), block));
        }
    }
    for (name, call, child) in tree.calls() {
        let scope = scope.filter(|it| !it.is_off(&call.arguments));
        let inner = scope.map(|it| it.called(&child.module, &call.arguments, &Term::Unknown));
        find_off(
            child,
            &format!("{prefix}module.{name}."),
            inner.as_ref(),
            found,
        );
    }
}
