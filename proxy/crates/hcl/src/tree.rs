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
    /// See [`crate::HclValue::applied`].
    Applied {
        name: &'a str,
        operands: Vec<Self>,
        is_computed: bool,
    },
    /// A quoted template whose parts are simply put one after another.
    Joined(Vec<Self>),
    Other(Vec<Self>),
}

impl<'a> Expression<'a> {
    pub fn is_computed(&self) -> bool {
        matches!(
            self,
            Self::Computed(_)
                | Self::Applied {
                    is_computed: true,
                    ..
                }
        )
    }

    pub fn compound(is_computed: bool, operands: Vec<Self>) -> Self {
        if is_computed {
            Self::Computed(operands)
        } else {
            Self::Other(operands)
        }
    }

    pub fn applied(name: &'a str, operands: Vec<Self>, is_computed: bool) -> Self {
        Self::Applied {
            name,
            operands,
            is_computed,
        }
    }

    /// Groups a chain by precedence, down to its arithmetic. `operators` stand between `operands`.
    pub fn operation(mut operands: Vec<Self>, operators: &[&'a str]) -> Self {
        let levels: [&[&str]; 4] = [&["||"], &["&&"], &["==", "!="], &["<", "<=", ">", ">="]];
        let loosest = levels
            .iter()
            .find_map(|level| Some((level, *operators.iter().find(|it| level.contains(it))?)));
        let Some((level, name)) = loosest else {
            return if operators.is_empty() {
                operands.remove(0)
            } else {
                Self::Other(operands)
            };
        };
        let mut rest = operands.into_iter();
        let group = |inner: &[&'a str]| {
            Self::operation(rest.by_ref().take(inner.len() + 1).collect(), inner)
        };
        let groups = Vec::from_iter(operators.split(|it| level.contains(it)).map(group));
        match level.len() == 1 || groups.len() == 2 {
            true => Self::applied(name, groups, false),
            false => Self::Other(groups),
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
