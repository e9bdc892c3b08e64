//! How many instances of a provider a command configures, at most and at least.

use std::collections::{BTreeMap, BTreeSet};

use tfrelay_profile::{Command, ProviderAddress};

use super::arguments::CommandLine;
use super::configuration::{Configuration, Module, ProviderName, Test, TestFile, TestRun, Tree};
use super::wiring::{ModulePath, Resolved};

/// See [`super::LockedProvider::most_configurations`].
pub fn most(
    configuration: &Configuration,
    command: Command,
    address: &ProviderAddress,
) -> Option<usize> {
    let counter = InstanceCounter {
        configuration,
        address,
    };
    if command != Command::Test {
        let slots = counter.slots(&configuration.root)?;
        return Some(slots.in_root.len() + slots.below);
    }
    let mut tests = configuration.tests.iter();
    tests.try_fold(1, |most, test| Some(most.max(counter.most_in_test(test)?)))
}

struct InstanceCounter<'a> {
    configuration: &'a Configuration,
    address: &'a ProviderAddress,
}

/// The configurations of one provider that a graph of a module tree may hold.
struct Slots<'a> {
    /// By alias.
    in_root: BTreeSet<Option<&'a str>>,
    below: usize,
}

impl InstanceCounter<'_> {
    fn is(&self, module: &Module, name: &ProviderName) -> bool {
        module.provider_address(&name.local, self.configuration.dialect) == *self.address
    }

    fn slots<'a>(&self, tree: &'a Tree) -> Option<Slots<'a>> {
        let root = &*tree.module;
        // Core adds an empty default configuration for whatever needs one, and that may be an
        // object that is only in the state.
        let mut in_root = BTreeSet::from([None]);
        let declared = root.requirements.values().flat_map(|it| &it.aliases);
        let names = declared.chain(root.providers.keys());
        for name in names.filter(|name| self.is(root, name)) {
            if root.providers.get(name).is_some_and(|block| block.repeated) {
                return None;
            }
            in_root.insert(name.alias.as_deref());
        }
        let mut below = 0;
        for module in tree.descendants() {
            let blocks = module.providers.iter();
            for (_, block) in blocks.filter(|(name, _)| self.is(module, name)) {
                if block.repeated {
                    return None;
                }
                below += 1;
            }
        }
        Some(Slots { in_root, below })
    }

    /// The aliases under which a module names this provider anywhere.
    fn named_in(&self, module: &Module) -> BTreeSet<Option<String>> {
        let required = module.requirements.iter().flat_map(|(local, requirement)| {
            let default = ProviderName::new(local, None);
            requirement.aliases.iter().cloned().chain([default])
        });
        let used = module.provider_users().map(|(_, it)| it.provider());
        let names = required.chain(used).chain(module.providers.keys().cloned());
        let own = names.filter(|name| self.is(module, name));
        own.map(|name| name.alias).collect()
    }

    /// How many configurations the test file gives a run, and how many the run has of its own.
    fn in_run(&self, file: &TestFile, run: &TestRun, tree: &Tree) -> Option<(usize, usize)> {
        let slots = self.slots(tree)?;
        let named = self.named_in(&tree.module);
        let passed = run.providers.as_ref().filter(|passed| !passed.is_empty());
        let mut offered: Vec<_> = match passed {
            Some(passed) => passed.keys().collect(),
            None => file.providers.keys().chain(file.mocks.keys()).collect(),
        };
        offered.retain(|name| self.is(&tree.module, name));

        let unused = named.is_empty()
            && tree.descendants().all(|it| self.named_in(it).is_empty())
            && file.runs.iter().all(|run| run.state_key.is_none());
        if unused {
            return Some((offered.len(), 0));
        }
        // Terraform hands over only those that the module names, or that the run passes itself.
        let replaced = |alias: &Option<&str>| {
            let alias = alias.map(str::to_owned);
            let is_offered = offered.iter().any(|name| name.alias == alias);
            is_offered && (passed.is_some() || named.contains(&alias))
        };
        let own = slots.in_root.iter().filter(|alias| !replaced(alias));
        Some((offered.len(), own.count() + slots.below))
    }

    fn most_in_test(&self, Test { file, helpers }: &Test) -> Option<usize> {
        let mut blocks = file.providers.values().chain(file.mocks.values());
        if file.parallel || blocks.any(|block| block.repeated) {
            return None;
        }
        let root = &self.configuration.root;
        let names = file.providers.keys();
        let lasting = names.filter(|name| self.is(&root.module, name)).count();
        let mut most = lasting;
        let mut states = BTreeMap::<_, bool>::new();
        for (run, helper) in file.runs.iter().zip(helpers) {
            let (given, own) = self.in_run(file, run, helper.as_ref().unwrap_or(root))?;
            most = most.max(given + own);
            let state = run.state_key.as_ref().or(run.module.as_ref());
            *states.entry(state).or_default() |= own > 0;
        }
        // Newer Terraform configures a test file's providers once, for all its runs, and may
        // destroy three or more states side by side. Either way the oldest instance may outlast
        // the others.
        let with_own = states.values().filter(|own| **own).count();
        let overlap = (lasting > 0 && with_own > 0) || (states.len() > 2 && with_own > 1);
        (!overlap).then_some(most)
    }
}

/// See [`super::LockedProvider::sure_configurations`]. By address.
pub fn sure(
    configuration: &Configuration,
    command_line: &CommandLine,
) -> BTreeMap<ProviderAddress, usize> {
    let options = &command_line.options;
    let command = command_line.command;
    // Applying a saved plan configures only the providers that have something to change.
    if !command.configures_providers() || options.narrowed || !options.files.is_empty() {
        return BTreeMap::new();
    }
    // Core prunes the configurations that no block uses.
    let mut used = BTreeSet::new();
    ModulePath::each(configuration, |place| {
        let users = place.module().provider_users();
        let targeted =
            users.filter(|(address, _)| is_targeted(&options.targets, place.prefix(), address));
        let names: BTreeSet<_> = targeted.map(|(_, resource)| resource.provider()).collect();
        let resolved = names.iter().map(|name| place.resolve(name));
        used.extend(resolved.map(|(it, key)| (it, key.is_some())));
    });

    let mut counts = BTreeMap::<_, usize>::new();
    // A block's `for_each` may be empty. If that leaves no instance, no later walk has one either.
    for (Resolved { address, .. }, has_keys) in used {
        *counts.entry(address).or_default() += usize::from(!has_keys);
    }
    counts.values_mut().for_each(|count| *count = 1.max(*count));
    if command == Command::Test {
        // Which run comes first, and with what, depends on the core; a mock is never configured.
        counts.values_mut().for_each(|count| *count = 1);
        let (root, tests) = (&configuration.root.module, &configuration.tests);
        for name in tests.iter().flat_map(|test| test.file.mocks.keys()) {
            counts.remove(&root.provider_address(&name.local, configuration.dialect));
        }
    }
    counts
}

fn is_targeted(targets: &[String], prefix: &str, address: &str) -> bool {
    let holds = |target: &String| {
        let rest = prefix.strip_prefix(target);
        target.strip_prefix(prefix) == Some(address) || rest.is_some_and(|it| it.starts_with('.'))
    };
    targets.is_empty() || targets.iter().any(holds)
}
