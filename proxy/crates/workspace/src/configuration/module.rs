//! What one module declares, gathered from its files.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use tfrelay_hcl::References;
use tfrelay_profile::{Mode, ProviderAddress, Repetition};

use super::literals::{Arguments, Term};
use super::provisioner::LocalPrograms;
use super::refresh::RefreshFacts;
use super::variable::Variable;
use crate::address::{self, Dialect, Source};
use crate::version::Constraint;

/// A provider configuration as a module names it: `aws` or `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ProviderName {
    /// First, so that the names with one alias are neighbours in a map.
    pub alias: Option<String>,
    pub local: String,
    /// Only in a reference to an OpenTofu provider with `for_each`.
    pub key: Option<ProviderKey>,
}

impl ProviderName {
    pub fn new(local: &str, alias: Option<String>) -> Self {
        let (local, key) = (local.to_owned(), None);
        Self { alias, local, key }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum ProviderKey {
    /// `each.key`.
    Each,
    Literal(String),
    Computed,
}

#[derive(Default)]
pub struct Requirement {
    pub source: Option<Source>,
    pub constraints: Vec<Constraint>,
    pub aliases: Vec<ProviderName>,
}

#[derive(Default)]
pub struct ProviderBlock {
    pub constraints: Vec<Constraint>,
    /// It has OpenTofu's `for_each`.
    pub repeated: bool,
}

pub type ProviderBlocks = BTreeMap<ProviderName, ProviderBlock>;

#[derive(Default)]
pub struct ResourceBlock {
    pub mode: Mode,
    pub type_name: String,
    pub provider: Option<ProviderName>,
    pub file: String,
    pub line: u32,
    pub repetition: Repetition,
    pub conditions: bool,
    pub references: References,
    /// None when it has no provisioner.
    pub local_programs: Option<LocalPrograms>,
    pub provisions_on_destroy: bool,
    pub arguments: Arguments,
}

impl ResourceBlock {
    pub fn provider(&self) -> ProviderName {
        let implied = || ProviderName::new(self.type_name.split('_').next().unwrap_or(""), None);
        self.provider.clone().unwrap_or_else(implied)
    }
}

/// A `providers` argument: each name in the child, with the name that the caller has for it.
pub type PassedProviders = BTreeMap<ProviderName, ProviderName>;

#[derive(Default)]
pub struct ModuleBlock {
    pub file: String,
    pub line: u32,
    pub arguments: Arguments,
    pub references: References,
    pub providers: Option<PassedProviders>,
}

pub enum Backend {
    /// A `cloud` block counts as a backend of that name.
    Named { name: String, uses_variables: bool },
    /// With its provider's local name.
    StateStore(String),
}

#[derive(Default)]
pub struct Module {
    pub requirements: BTreeMap<String, Requirement>,
    pub providers: ProviderBlocks,
    /// By address within the module.
    pub resources: BTreeMap<String, ResourceBlock>,
    /// What `import` blocks aim at in this very module; core may have to generate their blocks.
    pub imports: BTreeMap<String, ResourceBlock>,
    pub calls: BTreeMap<String, ModuleBlock>,
    pub variables: HashMap<String, Variable>,
    pub locals: HashMap<String, Term>,
    /// The types in the addresses of `import`, `moved` and `removed` blocks.
    pub mentioned_types: BTreeSet<String>,
    /// The most that a `removed` block's provisioners start, and its file.
    pub removal_programs: Option<(LocalPrograms, String)>,
    /// A file with a `terraform_remote_state` that may change core's environment.
    pub exporting_remote_state: Option<String>,
    pub backend: Option<Backend>,
    pub encrypted: bool,
    pub refresh: RefreshFacts,
}

impl Module {
    pub fn provider_address(&self, local: &str, dialect: Dialect) -> ProviderAddress {
        let requirement = self.requirements.get(local);
        match requirement.and_then(|requirement| requirement.source.as_ref()) {
            Some(source) => source.address(dialect),
            None => address::implied(local, dialect),
        }
    }

    /// Whether its backend may run an operation remotely.
    pub fn is_in_cloud(&self) -> bool {
        matches!(&self.backend, Some(Backend::Named { name, .. }) if name == "cloud" || name == "remote")
    }

    /// The entry for a provider under an alias, whatever local name this module gives it.
    pub fn find<'a, T>(
        &self,
        entries: &'a BTreeMap<ProviderName, T>,
        (address, alias, dialect): (&ProviderAddress, &Option<String>, Dialect),
    ) -> Option<&'a T> {
        let from_first = entries.range(ProviderName::new("", alias.clone())..);
        let mut aliased = from_first.take_while(|(name, _)| name.alias == *alias);
        let is_it = |name: &ProviderName| self.provider_address(&name.local, dialect) == *address;
        aliased.find_map(|(name, entry)| is_it(name).then_some(entry))
    }

    /// The blocks that use a provider, with those that core would generate for imports.
    pub fn provider_users(&self) -> impl Iterator<Item = (&String, &ResourceBlock)> {
        let imports = self.imports.iter();
        let generated = imports.filter(|(address, _)| !self.resources.contains_key(*address));
        self.resources.iter().chain(generated)
    }

    /// Adds a resource by the rules of override files. Anywhere else core refuses a repeat.
    /// Whether an address within the module is a resource's or a module call's.
    pub fn declares(&self, address: &str) -> bool {
        let call = address.strip_prefix("module.");
        self.resources.contains_key(address) || call.is_some_and(|it| self.calls.contains_key(it))
    }

    pub fn add_resource(&mut self, address: String, new: ResourceBlock) {
        let Some(base) = self.resources.get_mut(&address) else {
            self.resources.insert(address, new);
            return;
        };
        base.provider = new.provider.or(base.provider.take());
        base.local_programs = new.local_programs.or(base.local_programs);
        base.provisions_on_destroy |= new.provisions_on_destroy;
        base.arguments.extend(new.arguments);
        base.references.0.extend(new.references.0);
        if new.repetition != Repetition::Single {
            base.repetition = new.repetition;
        }
    }
}
