//! Works out the instances of every block, as far as literals say.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tfrelay_profile::Mode;

use super::facts::{self, Facts};
use crate::configuration::{Arguments, MORE_MEMBERS, ModuleScope, Term, Tree, object};

/// A configuration with more gets no names from its literals.
const MOST_INSTANCES: usize = 50_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct InstanceCandidate {
    pub mode: Mode,
    pub type_name: String,
    pub block: String,
    /// None stands for any number of the block's instances.
    pub address: Option<String>,
    pub facts: Facts,
    /// No other attribute is set. None if that isn't known.
    pub attributes: Option<Vec<u64>>,
}

/// A block whose instances are unknown gets one candidate, which has no address.
pub(super) fn candidates(root: &Tree) -> Option<Vec<InstanceCandidate>> {
    let mut expansion = Expansion {
        visits: 0,
        found: Vec::new(),
    };
    let steps = Cell::new(0);
    // A root module's variables may hold secrets, which must not reach a profile.
    let mut scope = ModuleScope::root(&root.module, HashMap::new(), &steps);
    scope.guesses_templates = true;
    expansion.module(root, "", Some(String::new()), &scope)?;
    Some(expansion.found)
}

struct Expansion {
    visits: usize,
    found: Vec<InstanceCandidate>,
}

/// One instance of a block or of a module call.
#[derive(Default)]
struct Repeat {
    /// As an address has it. None stands for any number of instances.
    key: Option<String>,
    /// `each` or `count`.
    object: Term,
}

impl Expansion {
    fn module<'a>(
        &mut self,
        tree: &'a Tree,
        path: &str,
        keyed: Option<String>,
        scope: &ModuleScope<'a>,
    ) -> Option<()> {
        let address = |name: &str, repeat: &Repeat| {
            Some(format!("{}{name}{}", keyed.as_ref()?, repeat.key.as_ref()?))
        };
        for (name, resource) in &tree.module.resources {
            if !matches!(resource.mode, Mode::Managed | Mode::Data) {
                continue;
            }
            let arguments = &resource.arguments;
            for repeat in scope.repeats(arguments) {
                self.count_visit()?;
                self.found.push(InstanceCandidate {
                    mode: resource.mode,
                    type_name: resource.type_name.clone(),
                    block: format!("{path}{name}"),
                    address: address(name, &repeat),
                    facts: scope.facts(arguments, &repeat),
                    attributes: Some(arguments.keys().map(|name| facts::hash(&[name])).collect()),
                });
            }
        }
        for (name, call, child) in tree.calls() {
            let name = format!("module.{name}");
            for repeat in scope.repeats(&call.arguments) {
                self.count_visit()?;
                let inner = scope.called(&child.module, &call.arguments, &repeat.object);
                let keyed = address(&name, &repeat).map(|address| address + ".");
                self.module(child, &format!("{path}{name}."), keyed, &inner)?;
            }
        }
        Some(())
    }

    fn count_visit(&mut self) -> Option<()> {
        self.visits += 1;
        (self.visits <= MOST_INSTANCES).then_some(())
    }
}

impl ModuleScope<'_> {
    fn repeats(&self, arguments: &Arguments) -> Vec<Repeat> {
        let of = |name| Some(self.value_of(arguments.get(name)?, &Term::Unknown));
        let known = match (of("count"), of("for_each")) {
            (None, None) => Some(vec![Repeat {
                key: Some(String::new()),
                object: Term::Unknown,
            }]),
            (Some(Term::Plain(count)), None) => counted(&count),
            (None, Some(collection)) => keyed(&collection),
            _ => None,
        };
        known.unwrap_or_else(|| vec![Repeat::default()])
    }

    fn facts(&self, arguments: &Arguments, repeat: &Repeat) -> Facts {
        let mut facts = Facts::new();
        for (name, term) in arguments {
            if let "count" | "for_each" | "lifecycle" | "provisioner" | "connection" = &**name {
                continue;
            }
            let term = self.value_of(term, &repeat.object);
            facts::add_term(&mut facts, &mut vec![name], &term);
        }
        facts
    }
}

fn counted(count: &str) -> Option<Vec<Repeat>> {
    let count = count.parse().ok().filter(|it| *it <= MOST_INSTANCES)?;
    let repeat = |index: usize| Repeat {
        key: Some(format!("[{index}]")),
        object: object([("index".into(), Term::Plain(index.to_string().into()))]),
    };
    Some((0..count).map(repeat).collect())
}

fn keyed(collection: &Term) -> Option<Vec<Repeat>> {
    let members: BTreeMap<&str, &Term> = match collection {
        Term::Object(members) if members.contains_key(MORE_MEMBERS) => return None,
        Term::Object(members) => members.iter().map(|(key, value)| (&**key, value)).collect(),
        // Core takes a list only once it has become a set of strings.
        Term::List(items) => items
            .iter()
            .map(|item| Some((item.text()?, item)))
            .collect::<Option<_>>()?,
        _ => return None,
    };
    let repeat = |(key, value): (&str, &Term)| Repeat {
        key: Some(format!("[{}]", serde_json::Value::from(key))),
        object: object([
            ("key".into(), Term::Plain(key.into())),
            ("value".into(), value.clone()),
        ]),
    };
    Some(members.into_iter().map(repeat).collect())
}
