//! Which provider configuration a block uses, through `providers` arguments and inheritance.

use tfrelay_profile::ProviderAddress;

use super::configuration::{
    Configuration, Module, PassedProviders, ProviderKey, ProviderName, Tree,
};

struct CallFrame<'a> {
    module: &'a Module,
    prefix: String,
    /// What its own caller passed it.
    passed: Option<&'a PassedProviders>,
}

/// One call of a module, with the way to it from the root.
pub struct ModulePath<'a> {
    configuration: &'a Configuration,
    callers: Vec<CallFrame<'a>>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Resolved {
    pub address: ProviderAddress,
    /// The address prefix of the module that holds the `provider` block.
    pub prefix: String,
    pub alias: Option<String>,
}

impl<'a> ModulePath<'a> {
    /// Visits the root module and every call below it.
    pub fn each(configuration: &'a Configuration, mut visit: impl FnMut(&Self)) {
        let mut place = Self {
            configuration,
            callers: Vec::new(),
        };
        place.descend(&configuration.root, String::new(), None, &mut visit);
    }

    fn descend(
        &mut self,
        tree: &'a Tree,
        prefix: String,
        passed: Option<&'a PassedProviders>,
        visit: &mut impl FnMut(&Self),
    ) {
        self.callers.push(CallFrame {
            module: &tree.module,
            prefix: prefix.clone(),
            passed,
        });
        visit(self);
        for (name, call, child) in tree.calls() {
            let passed = call.providers.as_ref();
            self.descend(child, format!("{prefix}module.{name}."), passed, visit);
        }
        self.callers.pop();
    }

    pub fn module(&self) -> &'a Module {
        self.callers[self.depth()].module
    }

    /// Such as `module.net.`; empty in the root module.
    pub fn prefix(&self) -> &str {
        &self.callers[self.depth()].prefix
    }

    fn depth(&self) -> usize {
        self.callers.len() - 1
    }

    /// Also gives the key that picks one of a configuration's instances, with the step of the
    /// block's address that it is written on: 0 for the first module call.
    pub fn resolve(&self, name: &ProviderName) -> (Resolved, Option<(ProviderKey, usize)>) {
        let dialect = self.configuration.dialect;
        let mut found = Resolved {
            address: self.module().provider_address(&name.local, dialect),
            prefix: String::new(),
            alias: name.alias.clone(),
        };
        let mut key = name.key.clone().map(|key| (key, self.depth()));
        for (depth, caller) in self.callers.iter().enumerate().rev() {
            let module = caller.module;
            let wanted = (&found.address, &found.alias, dialect);
            if let Some(in_caller) = caller.passed.and_then(|passed| module.find(passed, wanted)) {
                found.alias = in_caller.alias.clone();
                key = in_caller.key.clone().map(|key| (key, depth - 1)).or(key);
            } else if module.find(&module.providers, wanted).is_some() {
                found.prefix = caller.prefix.clone();
                break;
            }
        }
        (found, key)
    }
}
