//! Works out the instances of every block, as far as literals say.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};
use tfrelay_profile::Mode;

use super::facts::{self, Facts};
use crate::configuration::{Arguments, LONGEST, Term, Tree};

/// A configuration with more gets no names from its literals.
const MOST_INSTANCES: usize = 50_000;
/// Locals can refer to each other so that evaluating them takes for ever. What is left is unknown.
const MOST_STEPS: u32 = 2_000_000;
const MOST_DEPTH: u32 = 32;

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
        steps: &Cell::new(0),
        visits: 0,
        found: Vec::new(),
    };
    // A root module's variables may be set in ways that tfrelay doesn't read.
    expansion.module(root, "", Some(String::new()), HashMap::new())?;
    Some(expansion.found)
}

struct Expansion<'a> {
    steps: &'a Cell<u32>,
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

struct ModuleScope<'a> {
    locals: &'a HashMap<String, Term>,
    variables: HashMap<&'a str, Term>,
    steps: &'a Cell<u32>,
}

impl Expansion<'_> {
    fn module(
        &mut self,
        tree: &Tree,
        path: &str,
        keyed: Option<String>,
        variables: HashMap<&str, Term>,
    ) -> Option<()> {
        let scope = ModuleScope {
            locals: &tree.module.locals,
            variables,
            steps: self.steps,
        };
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
                let mut variables = HashMap::new();
                for (name, default) in &child.module.variables {
                    let term = call.arguments.get(name).unwrap_or(default);
                    variables.insert(name.as_str(), scope.evaluate(term, &repeat.object, 0));
                }
                let keyed = address(&name, &repeat).map(|address| address + ".");
                self.module(child, &format!("{path}{name}."), keyed, variables)?;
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
        let of = |name| Some(self.evaluate(arguments.get(name)?, &Term::Unknown, 0));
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
            let term = self.evaluate(term, &repeat.object, 0);
            facts::add_term(&mut facts, &mut vec![name], &term);
        }
        facts
    }

    fn evaluate(&self, term: &Term, repeat: &Term, depth: u32) -> Term {
        let inner = |term| self.evaluate(term, repeat, depth + 1);
        if depth > MOST_DEPTH || self.steps.replace(self.steps.get().saturating_add(1)) > MOST_STEPS
        {
            return Term::Unknown;
        }
        match term {
            Term::Unknown | Term::Plain(_) => term.clone(),
            Term::Joined(parts) => {
                let mut parts = parts.iter().map(inner);
                let text = parts.try_fold(String::new(), |text, part| {
                    Some(text + part.text()?).filter(|text| text.len() <= LONGEST)
                });
                text.map_or(Term::Unknown, |text| Term::Plain(text.into()))
            }
            Term::List(items) => Term::List(items.iter().map(inner).collect()),
            Term::Object(members) => {
                object(members.iter().map(|(name, it)| (name.clone(), inner(it))))
            }
            Term::Reference(names) => {
                let (start, rest) = match &**names {
                    // Copied, so that each use of a large value is paid for in steps.
                    [kind, name, rest @ ..] if kind == "var" => (self.variables.get(&**name), rest),
                    [kind, name, rest @ ..] if kind == "local" => (self.locals.get(name), rest),
                    [kind, rest @ ..] if kind == "each" || kind == "count" => (Some(repeat), rest),
                    _ => return Term::Unknown,
                };
                self.follow(start, rest, repeat, depth)
            }
        }
    }

    fn follow(&self, start: Option<&Term>, names: &[String], repeat: &Term, depth: u32) -> Term {
        match (start, names) {
            (Some(term), []) => self.evaluate(term, repeat, depth + 1),
            (Some(Term::Object(members)), [name, rest @ ..]) => {
                self.follow(members.get(name), rest, repeat, depth + 1)
            }
            (Some(term @ Term::Reference(_)), _) => {
                let term = self.evaluate(term, repeat, depth + 1);
                self.follow(Some(&term), names, repeat, depth + 1)
            }
            _ => Term::Unknown,
        }
    }
}

fn object(members: impl IntoIterator<Item = (String, Term)>) -> Term {
    Term::Object(BTreeMap::from_iter(members).into())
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
