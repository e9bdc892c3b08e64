//! What a module's blocks say in so many words, by which calls are told apart and empty blocks known. It holds values, so
//! it is neither printed nor sent anywhere.

use std::collections::BTreeMap;
use std::sync::Arc;

use tfrelay_hcl::{HclBody, HclValue, Literal};

use super::operators::Operator;

/// Longer texts and collections count as unknown.
pub const LONGEST: usize = 4096;
const MOST_DEPTH: u32 = 8;

#[derive(Clone, Default)]
pub enum Term {
    #[default]
    Unknown,
    Null,
    /// A string, a number or a boolean.
    Plain(Arc<str>),
    /// Such as `each.value.name`.
    Reference(Arc<[String]>),
    /// Such as `"db-${each.key}"`.
    Joined(Arc<[Term]>),
    /// Also a set.
    List(Arc<[Term]>),
    Object(Arc<BTreeMap<String, Term>>),
    Applied(Operator, Arc<[Term]>),
}

impl Term {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Plain(text) => Some(text),
            _ => None,
        }
    }
}

/// A block's attributes. Its nested blocks are there too, as unknown.
pub type Arguments = BTreeMap<String, Term>;

pub fn arguments(body: HclBody) -> Arguments {
    let mut arguments = Arguments::new();
    for (name, value) in body.attributes() {
        arguments.insert(name.into(), term(value, 0));
    }
    let dynamic = body.blocks::<1>("dynamic").into_iter();
    let nested = dynamic.map(|it| it.labels[0]).chain(body.block_kinds());
    arguments.extend(nested.map(|name| (name.into(), Term::Unknown)));
    arguments
}

pub fn term(value: HclValue, depth: u32) -> Term {
    match value.literal() {
        Some(Literal::Bool(value)) => Term::Plain(value.to_string().into()),
        Some(Literal::Number(number)) => Term::Plain(number.to_string().into()),
        Some(Literal::Text(text)) if text.len() <= LONGEST => Term::Plain(text.into()),
        Some(Literal::Null) => Term::Null,
        Some(_) => Term::Unknown,
        None if depth > MOST_DEPTH => Term::Unknown,
        None => compound(value, depth).unwrap_or_default(),
    }
}

fn compound(value: HclValue, depth: u32) -> Option<Term> {
    let inner = |value| term(value, depth + 1);
    if let Some(names) = value.reference() {
        Some(Term::Reference(names.into()))
    } else if let Some(items) = value.items() {
        (items.len() <= LONGEST).then(|| Term::List(items.into_iter().map(inner).collect()))
    } else if let Some(parts) = value.joined() {
        Some(Term::Joined(parts.map(inner).collect()))
    } else if let Some((name, operands)) = value.applied() {
        let operator = Operator::named(name)?;
        Some(Term::Applied(
            operator,
            operands.into_iter().map(inner).collect(),
        ))
    } else {
        let mut members = BTreeMap::new();
        for (key, value) in value.entries().filter(|it| it.len() <= LONGEST)? {
            // In JSON a nested block looks like an object, and this key is no name in it.
            let name = key.key().filter(|key| key != "dynamic")?;
            members.insert(name.into_owned(), inner(value));
        }
        Some(Term::Object(members.into()))
    }
}
