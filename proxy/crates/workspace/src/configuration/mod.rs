//! A whole configuration, as one of the cores would load it: its tree of modules and its tests.

mod declarations;
mod evaluation;
mod literals;
mod module;
mod operators;
mod provisioner;
mod refresh;
mod sources;
mod test_file;
mod variable;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

pub use self::evaluation::{ModuleScope, object};
pub use self::literals::{Arguments, Term, term};
pub use self::module::{
    Backend, Module, ModuleBlock, PassedProviders, ProviderKey, ProviderName, ResourceBlock,
};
pub use self::operators::Operator;
pub use self::provisioner::LocalPrograms;
pub use self::sources::Sources;
use self::sources::{choose, join};
pub use self::test_file::{TestFile, TestRun};
pub use self::variable::MORE_MEMBERS;
use super::address::Dialect;
use super::reasons::DirectReason;
use super::version::Constraint;
use tfrelay_profile::Mode;
use tfrelay_profile::ProviderAddress;

const MOST_DEPTH: usize = 100;
const TEST_ENDINGS: [(&str, &str); 2] = [
    (".tftest.hcl", ".tofutest.hcl"),
    (".tftest.json", ".tofutest.json"),
];

/// One call of a module, with all the calls below it. Each needs an entry of its own in the
/// manifest, so a tree is no larger than that file.
pub struct Tree {
    pub module: Rc<Module>,
    /// In the order of the module's calls.
    children: Vec<Tree>,
}

impl Tree {
    fn load(
        sources: &mut Sources,
        key: &str,
        dialect: Dialect,
        depth: usize,
    ) -> Result<Self, DirectReason> {
        if depth > MOST_DEPTH {
            return Err(DirectReason::OverLimit {
                subject: "the nesting of modules".to_owned(),
                limit: format!("{MOST_DEPTH} levels"),
            });
        }
        let module = sources.module(key, dialect)?;
        let mut children = Vec::new();
        for name in module.calls.keys() {
            let dot = if key.is_empty() { "" } else { "." };
            let key = format!("{key}{dot}{name}");
            children.push(Self::load(sources, &key, dialect, depth + 1)?);
        }
        Ok(Self { module, children })
    }

    pub fn calls(&self) -> impl Iterator<Item = (&String, &ModuleBlock, &Self)> {
        let calls = self.module.calls.iter().zip(&self.children);
        calls.map(|((name, call), child)| (name, call, child))
    }

    /// The module of every call below this one.
    pub fn descendants(&self) -> impl Iterator<Item = &Module> {
        let mut pending: Vec<_> = self.children.iter().collect();
        std::iter::from_fn(move || {
            let tree = pending.pop()?;
            pending.extend(&tree.children);
            Some(&*tree.module)
        })
    }
}

pub struct Test {
    pub file: TestFile,
    /// For each run, the helper module that it tests instead of the root.
    pub helpers: Vec<Option<Tree>>,
}

/// What a configuration asks of one provider.
#[derive(Default)]
pub struct Needs {
    pub constraints: Vec<Constraint>,
    pub types: BTreeSet<(Mode, String)>,
}

pub struct Configuration {
    pub dialect: Dialect,
    pub root: Tree,
    pub tests: Vec<Test>,
    /// For every provider that core would require.
    pub needs: BTreeMap<ProviderAddress, Needs>,
    /// The addresses of blocks whose provisioners have been shown not to run.
    pub unprovisioned: HashSet<String>,
}

impl Configuration {
    /// Without a `test_directory` no test file is read.
    pub fn load(
        sources: &mut Sources,
        dialect: Dialect,
        test_directory: Option<&str>,
    ) -> Result<Self, DirectReason> {
        let root = Tree::load(sources, "", dialect, 0)?;
        let mut tests = Vec::new();
        for directory in test_directory.into_iter().flat_map(|it| [".", it]) {
            let names = sources.list(directory)?;
            for name in choose(&names, dialect, &TEST_ENDINGS) {
                // Only Terraform reads hidden test files, and only in the test directory.
                if !name.starts_with('.') || (dialect == Dialect::Terraform && directory != ".") {
                    tests.push(load_test(sources, &join(directory, name), dialect)?);
                }
            }
        }
        let mut configuration = Self {
            dialect,
            root,
            tests,
            needs: BTreeMap::new(),
            unprovisioned: HashSet::new(),
        };
        configuration.needs = configuration.gather_needs();
        Ok(configuration)
    }

    /// Each module once, however often it is called; helper modules too.
    pub fn modules(&self) -> impl Iterator<Item = &Module> {
        let helpers = self.tests.iter().flat_map(|test| &test.helpers).flatten();
        let trees = std::iter::once(&self.root).chain(helpers);
        let mut seen = HashSet::new();
        trees
            .flat_map(|tree| std::iter::once(&*tree.module).chain(tree.descendants()))
            .filter(move |module| seen.insert(std::ptr::from_ref(*module)))
    }

    pub fn has_the_files_of(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|it| it.modules().map(std::ptr::from_ref));
        own.eq(other)
    }

    /// Every type that is named anywhere.
    pub fn types(&self) -> impl Iterator<Item = &String> {
        let in_modules = self.modules().flat_map(|module| {
            let declared = module.resources.values().map(|it| &it.type_name);
            declared.chain(&module.mentioned_types)
        });
        let in_tests = self.tests.iter().flat_map(|it| &it.file.mentioned_types);
        in_modules.chain(in_tests)
    }

    fn gather_needs(&self) -> BTreeMap<ProviderAddress, Needs> {
        let mut needs = BTreeMap::<ProviderAddress, Needs>::new();
        let mut constrain = |module: &Module, local: &str, constraints: &[Constraint]| {
            let address = module.provider_address(local, self.dialect);
            let needs = needs.entry(address).or_default();
            needs.constraints.extend_from_slice(constraints);
        };
        for module in self.modules() {
            for (local, requirement) in &module.requirements {
                constrain(module, local, &requirement.constraints);
            }
            for (name, block) in &module.providers {
                constrain(module, &name.local, &block.constraints);
            }
        }
        for (name, block) in self.tests.iter().flat_map(|test| &test.file.providers) {
            constrain(&self.root.module, &name.local, &block.constraints);
        }
        for module in self.modules() {
            for (_, resource) in module.provider_users() {
                let address = module.provider_address(&resource.provider().local, self.dialect);
                let named = (resource.mode, resource.type_name.clone());
                needs.entry(address).or_default().types.insert(named);
            }
        }
        needs
    }
}

fn load_test(sources: &mut Sources, path: &str, dialect: Dialect) -> Result<Test, DirectReason> {
    let mut file = TestFile::parse(path, &sources.read(path)?)?;
    for directory in &file.mock_sources {
        for name in sources.list(directory)? {
            if name.ends_with(".tfmock.hcl") || name.ends_with(".tfmock.json") {
                let path = join(directory, &name);
                let mocks = TestFile::parse(&path, &sources.read(&path)?)?;
                file.mentioned_types.extend(mocks.mentioned_types);
            }
        }
    }
    // `init` installs a helper as if it were a call named after its file and its run.
    let stem = path.strip_suffix(".tftest.hcl").unwrap_or(path);
    let mut helpers = Vec::new();
    for run in &file.runs {
        let key = format!("test.{}.{}", stem.replace('/', "."), run.name);
        let load = |_| Tree::load(sources, &key, dialect, 0);
        helpers.push(run.module.as_ref().map(load).transpose()?);
    }
    Ok(Test { file, helpers })
}
