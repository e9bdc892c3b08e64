//! Works out a module's expressions, as far as literals say.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};

use super::literals::{Arguments, LONGEST, Term};
use super::module::Module;
use super::operators::is_empty;

/// Locals can refer to each other so that evaluating them takes for ever. What is left is unknown.
const MOST_STEPS: u32 = 2_000_000;
const MOST_DEPTH: u32 = 32;

/// One instance of a module, or all its instances at once.
pub struct ModuleScope<'a> {
    locals: &'a HashMap<String, Term>,
    variables: HashMap<&'a str, Term>,
    steps: &'a Cell<u32>,
    /// A variable's type may respell a value, as from `1` to `true`, so a template's text is a guess.
    pub guesses_templates: bool,
}

impl<'a> ModuleScope<'a> {
    /// A variable that is not among `variables` is unknown.
    pub fn root(
        module: &'a Module,
        variables: HashMap<&'a str, Term>,
        steps: &'a Cell<u32>,
    ) -> Self {
        Self {
            locals: &module.locals,
            variables,
            steps,
            guesses_templates: false,
        }
    }

    /// `repeat` is the call's `each` or `count`.
    pub fn called(&self, child: &'a Module, arguments: &Arguments, repeat: &Term) -> Self {
        let mut variables = HashMap::new();
        for (name, variable) in &child.variables {
            let given = self.value_of(arguments.get(name).unwrap_or(&variable.default), repeat);
            variables.insert(name.as_str(), variable.receive(given));
        }
        Self {
            locals: &child.locals,
            variables,
            ..*self
        }
    }

    pub fn value_of(&self, term: &Term, repeat: &Term) -> Term {
        self.evaluate(term, repeat, 0)
    }

    /// Whether a block with these arguments is sure to have no instance.
    pub fn is_off(&self, arguments: &Arguments) -> bool {
        let of = |name| Some(self.value_of(arguments.get(name)?, &Term::Unknown));
        match (of("count"), of("for_each")) {
            (Some(count), None) => count.text() == Some("0"),
            (None, Some(collection)) => is_empty(&collection),
            _ => false,
        }
    }

    fn evaluate(&self, term: &Term, repeat: &Term, depth: u32) -> Term {
        let inner = |term| self.evaluate(term, repeat, depth + 1);
        if depth > MOST_DEPTH || self.steps.replace(self.steps.get().saturating_add(1)) > MOST_STEPS
        {
            return Term::Unknown;
        }
        match term {
            Term::Unknown | Term::Null | Term::Plain(_) => term.clone(),
            Term::Applied(operator, operands) => {
                let operands = Vec::from_iter(operands.iter().map(inner));
                operator.apply(&operands).unwrap_or_default()
            }
            Term::Joined(_) if !self.guesses_templates => Term::Unknown,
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
            (Some(term @ (Term::Reference(_) | Term::Applied(..))), _) => {
                let term = self.evaluate(term, repeat, depth + 1);
                self.follow(Some(&term), names, repeat, depth + 1)
            }
            _ => Term::Unknown,
        }
    }
}

pub fn object(members: impl IntoIterator<Item = (String, Term)>) -> Term {
    Term::Object(BTreeMap::from_iter(members).into())
}
