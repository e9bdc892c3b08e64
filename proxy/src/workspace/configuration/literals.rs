//! What a module's blocks say in so many words, by which calls are told apart. It holds values, so
//! it is neither printed nor sent anywhere.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::workspace::syntax::{Body, Document, Literal, Value};

/// Longer texts and collections count as unknown.
pub const LONGEST: usize = 4096;
const MOST_DEPTH: u32 = 8;

#[derive(Clone, Default)]
pub enum Term {
    #[default]
    Unknown,
    /// A string, a number or a boolean.
    Plain(Arc<str>),
    /// Such as `each.value.name`.
    Reference(Arc<[String]>),
    /// Such as `"db-${each.key}"`.
    Joined(Arc<[Term]>),
    /// Also a set.
    List(Arc<[Term]>),
    Object(Arc<BTreeMap<String, Term>>),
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

#[derive(Clone, Default)]
pub struct Call {
    pub file: String,
    pub line: u32,
    pub arguments: Arguments,
}

#[derive(Clone, Default)]
pub struct Literals {
    /// Each variable's default.
    pub variables: HashMap<String, Term>,
    pub locals: HashMap<String, Term>,
    /// By address within the module.
    pub resources: HashMap<String, Arguments>,
    pub calls: HashMap<String, Call>,
}

impl Literals {
    /// As in an override file, an attribute that comes again replaces the earlier one.
    pub fn add_file(&mut self, document: &Document, file: &str) {
        let body = document.body();
        for block in body.blocks::<1>("variable") {
            let default = self.variables.entry(block.labels[0].into()).or_default();
            if let Some(value) = block.body.attribute("default") {
                *default = term(value, 0);
            }
        }
        self.locals
            .extend(body.sections("locals").flat_map(arguments));
        for block in body.blocks::<1>("module") {
            let call = self.calls.entry(block.labels[0].into());
            let call = call.or_insert_with(|| Call {
                file: file.into(),
                line: document.line(block.place),
                ..Call::default()
            });
            call.arguments.extend(arguments(block.body));
        }
    }

    pub fn add_resource(&mut self, address: &str, body: Body) {
        let known = self.resources.entry(address.into()).or_default();
        known.extend(arguments(body));
    }
}

fn arguments(body: Body) -> impl Iterator<Item = (String, Term)> {
    let attributes = body.attributes().into_iter();
    let attributes = attributes.map(|(name, value)| (name, term(value, 0)));
    let dynamic = body.blocks::<1>("dynamic").into_iter();
    let nested = dynamic
        .map(|block| block.labels[0])
        .chain(body.block_kinds());
    let all = attributes.chain(nested.map(|name| (name, Term::Unknown)));
    all.map(|(name, term)| (name.into(), term))
}

fn term(value: Value, depth: u32) -> Term {
    let inner = |value| term(value, depth + 1);
    let collection = || {
        if let Some(items) = value.items() {
            let list = || Term::List(items.iter().copied().map(inner).collect());
            return (items.len() <= LONGEST).then(list);
        }
        if let Some(parts) = value.joined() {
            return Some(Term::Joined(parts.map(inner).collect()));
        }
        if let Some(operand) = value.set_source() {
            return Some(inner(operand));
        }
        let entries = value.entries().filter(|it| it.len() <= LONGEST)?;
        // In JSON a nested block looks like an object, and this key is no name in it.
        let name = |key: Value| Some(key.key().filter(|key| key != "dynamic")?.into_owned());
        let entries = entries.into_iter();
        let entries = entries.map(|(key, value)| Some((name(key)?, inner(value))));
        Some(Term::Object(
            entries.collect::<Option<BTreeMap<_, _>>>()?.into(),
        ))
    };
    match value.literal() {
        Some(Literal::Bool(value)) => Term::Plain(value.to_string().into()),
        Some(Literal::Number(number)) => Term::Plain(number.to_string().into()),
        Some(Literal::Text(text)) if text.len() <= LONGEST => Term::Plain(text.into()),
        // A variable may put its default in the place of a null.
        Some(_) => Term::Unknown,
        None if depth > MOST_DEPTH => Term::Unknown,
        None => match value.reference() {
            Some(names) => Term::Reference(names.into()),
            None => collection().unwrap_or_default(),
        },
    }
}
