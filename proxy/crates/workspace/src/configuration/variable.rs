//! An input variable, and what becomes of a value that is given to it.

use std::collections::BTreeMap;

use tfrelay_hcl::{HclBody, HclValue};

use super::literals::{Term, term};

/// The key of a member that stands for any number of unknown ones.
pub const MORE_MEMBERS: &str = "\0";

#[derive(Default)]
pub struct Variable {
    pub default: Term,
    kind: TypeKind,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum TypeKind {
    /// Or it has no type.
    #[default]
    Primitive,
    Structured,
    /// Core may add attributes to each object in it, but for the outer one of a map.
    WithOptional {
        is_map: bool,
    },
}

impl Variable {
    /// Adds a block by the rules of override files.
    pub fn add(&mut self, body: HclBody) {
        if let Some(value) = body.attribute("default") {
            self.default = term(value, 0);
        }
        if let Some(value) = body.attribute("type") {
            let name = value.path().unwrap_or_default();
            self.kind = match name.first().map(String::as_str) {
                Some("string" | "number" | "bool") => TypeKind::Primitive,
                _ if is_without_optional(value) => TypeKind::Structured,
                _ => TypeKind::WithOptional {
                    is_map: value.applied().is_some_and(|(name, _)| name == "map"),
                },
            };
        }
    }

    /// Whether core takes `-var` and `TF_VAR_` for a string, rather than for an expression.
    pub fn takes_plain_text(&self) -> bool {
        self.kind == TypeKind::Primitive
    }

    /// Its value within the module, given one that needs no evaluating.
    pub fn receive(&self, given: Term) -> Term {
        match (given, self.kind) {
            (Term::Applied(..), _) => Term::Unknown,
            // Without `nullable`, the default takes a null's place.
            (Term::Null, _) if !matches!(self.default, Term::Null) => Term::Unknown,
            (Term::Object(members), TypeKind::WithOptional { is_map: true }) => {
                Term::Object(each_opened(&members).into())
            }
            (given, TypeKind::WithOptional { .. }) => opened(&given),
            (given, _) => given,
        }
    }
}

fn is_without_optional(value: HclValue) -> bool {
    let parts = match (value.applied(), value.entries(), value.items()) {
        (Some(("optional", _)), ..) => return false,
        (Some((_, parts)), ..) | (.., Some(parts)) => parts,
        (_, Some(entries), _) => entries.into_iter().map(|(_, part)| part).collect(),
        _ => return value.path().is_some(),
    };
    parts.into_iter().all(is_without_optional)
}

fn opened(term: &Term) -> Term {
    match term {
        Term::List(items) => Term::List(items.iter().map(opened).collect()),
        Term::Object(members) => {
            let mut members = each_opened(members);
            members.insert(MORE_MEMBERS.into(), Term::Unknown);
            Term::Object(members.into())
        }
        Term::Applied(..) => Term::Unknown,
        term => term.clone(),
    }
}

fn each_opened(members: &BTreeMap<String, Term>) -> BTreeMap<String, Term> {
    let member = |(name, term): (&String, &Term)| match term {
        // A null attribute gets its default too.
        Term::Null => (name.clone(), Term::Unknown),
        term => (name.clone(), opened(term)),
    };
    members.iter().map(member).collect()
}
