//! Where things stand in a file of native syntax, for a program that edits it by splicing bytes.

use std::ops::Range;

/// Byte offsets into the parsed text.
pub type Span = Range<usize>;

/// A name and the attributes that directly follow it: `a.b.c` in `a.b.c[d].e`.
#[derive(Debug, PartialEq)]
pub struct Traversal<'a> {
    pub start: usize,
    /// Each with the offset of its end.
    pub names: Vec<(&'a str, usize)>,
    /// The names are followed by a key that refers to nothing, such as `[0]`.
    pub has_constant_key: bool,
    /// It is part of a key in an object's braces.
    pub is_in_key: bool,
}

impl Traversal<'_> {
    pub fn root(&self) -> &str {
        self.names[0].0
    }

    /// Of its first so many names.
    pub fn span(&self, names: usize) -> Span {
        self.start..self.names[names - 1].1
    }
}

#[derive(Debug, PartialEq)]
pub struct FunctionCall<'a> {
    /// With its namespace, as written.
    pub name: &'a str,
    pub span: Span,
}

/// A variable of a `for` expression or directive.
#[derive(Debug, PartialEq)]
pub struct Variable<'a> {
    pub name: &'a str,
    /// It leaves out the collection, which can't see the variable.
    pub scope: Span,
}

/// A unary or binary operator, or a conditional's `?`.
#[derive(Debug, PartialEq)]
pub struct Operator {
    pub span: Span,
    /// How many blocks, brackets and templates are around it.
    pub depth: usize,
}

/// Each list is in the order of the text.
#[derive(Default)]
pub struct Outline<'a> {
    pub(super) traversals: Vec<Traversal<'a>>,
    pub(super) calls: Vec<FunctionCall<'a>>,
    pub(super) variables: Vec<Variable<'a>>,
    pub(super) operators: Vec<Operator>,
    pub(super) comments: Vec<Span>,
}

impl<'a> Outline<'a> {
    pub fn traversals(&self, span: &Span) -> &[Traversal<'a>] {
        within(&self.traversals, span, |it| it.start)
    }

    pub fn calls(&self, span: &Span) -> &[FunctionCall<'a>] {
        within(&self.calls, span, |it| it.span.start)
    }

    pub fn variables(&self, span: &Span) -> &[Variable<'a>] {
        within(&self.variables, span, |it| it.scope.start)
    }

    pub fn operators(&self, span: &Span) -> &[Operator] {
        within(&self.operators, span, |it| it.span.start)
    }

    /// Without their lines' ends.
    pub fn comments(&self, span: &Span) -> &[Span] {
        within(&self.comments, span, |it| it.start)
    }

    /// Whether `name` is a `for` variable at this offset of an expression.
    pub fn binds(&self, expression: &Span, name: &str, offset: usize) -> bool {
        let mut variables = self.variables(expression).iter();
        variables.any(|it| it.name == name && it.scope.contains(&offset))
    }
}

fn within<'a, T>(items: &'a [T], span: &Span, start: impl Fn(&T) -> usize) -> &'a [T] {
    let [first, end] = [span.start, span.end].map(|at| items.partition_point(|it| start(it) < at));
    &items[first..end]
}
