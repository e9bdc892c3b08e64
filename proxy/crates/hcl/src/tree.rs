//! What is kept of a file in native syntax.

use std::borrow::Cow;

use super::outline::Span;

#[derive(Default)]
pub struct NativeBody<'a> {
    pub attributes: Vec<NativeAttribute<'a>>,
    pub blocks: Vec<NativeBlock<'a>>,
}

impl<'a> NativeBody<'a> {
    pub fn attribute(&self, name: &str) -> Option<&NativeAttribute<'a>> {
        self.attributes.iter().find(|it| it.name == name)
    }
}

pub struct NativeAttribute<'a> {
    pub name: &'a str,
    pub(super) value: Expression<'a>,
    /// Of the value.
    pub span: Span,
    /// That of an operator with no bracket around it.
    pub depth: usize,
}

pub struct NativeBlock<'a> {
    /// A slice of the file's text, which is how its line is found.
    pub kind: &'a str,
    pub labels: Vec<Cow<'a, str>>,
    pub section: NativeBody<'a>,
    /// From its kind through the end of its last line.
    pub span: Span,
    /// Between its braces.
    pub inside: Span,
    /// It has the form `kind { name = value }` or `kind {}`.
    pub is_inline: bool,
}

/// Of an expression that needs evaluating only the operands are kept, side by side, so a tree is
/// no deeper than its brackets.
pub enum Expression<'a> {
    Null,
    Bool(bool),
    Number(f64),
    /// A quoted string without interpolations or directives.
    Text(Cow<'a, str>),
    /// Such as `aws_vpc.main[each.key].id`.
    Address {
        names: Box<[&'a str]>,
        keys: Box<[Self]>,
    },
    List(Vec<Self>),
    Object(Vec<(Self, Self)>),
    /// The result of a function call or a `for` expression, or a part of one.
    Computed(Vec<Self>),
    /// A call of `toset`.
    Set(Vec<Self>),
    /// A quoted template whose parts are simply put one after another.
    Joined(Vec<Self>),
    Other(Vec<Self>),
}

impl<'a> Expression<'a> {
    pub fn is_computed(&self) -> bool {
        matches!(self, Self::Computed(_) | Self::Set(_))
    }

    pub fn compound(is_computed: bool, operands: Vec<Self>) -> Self {
        if is_computed {
            Self::Computed(operands)
        } else {
            Self::Other(operands)
        }
    }

    /// In an address a keyword is a name, which the `null` provider depends on.
    pub fn names(&self) -> Option<&[&'a str]> {
        match self {
            Self::Address { names, .. } => Some(names),
            Self::Null => Some(&["null"]),
            Self::Bool(true) => Some(&["true"]),
            Self::Bool(false) => Some(&["false"]),
            _ => None,
        }
    }
}
