//! Operations, terms and what follows them.

use super::Parser;
use crate::lexer::Token::{self, Name, Newline, Symbol};
use crate::outline::{FunctionCall, Span, Traversal, Variable};
use crate::tree::Expression;

const BINARY: [&str; 13] = [
    "||", "&&", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%",
];

/// A `for`'s variables, and where their scope starts.
#[derive(PartialEq)]
pub(super) struct Loop<'a>([Option<&'a str>; 2], usize);

impl<'a> Parser<'a> {
    pub(super) fn expression(&mut self) -> Option<Expression<'a>> {
        let mut last = self.operation()?;
        let mut operands = Vec::new();
        let mut is_computed = false;
        while self.eat_operator(&["?"]) {
            let chosen = self.deeper(Self::expression)?;
            self.expect(Symbol(":"))?;
            is_computed |= chosen.is_computed();
            operands.extend([last, chosen]);
            last = self.operation()?;
        }
        if operands.is_empty() {
            return Some(last);
        }
        is_computed |= last.is_computed();
        operands.push(last);
        Some(Expression::applied("?", operands, is_computed))
    }

    fn operation(&mut self) -> Option<Expression<'a>> {
        let mut last = self.operand()?;
        let (mut operands, mut operators) = (Vec::new(), Vec::new());
        while let Symbol(operator) = self.peek()
            && self.eat_operator(&BINARY)
        {
            operators.push(operator);
            operands.push(last);
            last = self.operand()?;
        }
        if operands.is_empty() {
            return Some(last);
        }
        operands.push(last);
        Some(Expression::operation(operands, &operators))
    }

    fn operand(&mut self) -> Option<Expression<'a>> {
        let negative = self.eat_operator(&["-"]);
        let negated = !negative && self.eat_operator(&["!"]);
        let mut more_signs = false;
        while self.eat_operator(&["-", "!"]) {
            more_signs = true;
        }
        let term = self.term()?;
        Some(match (self.steps(term)?, negative, more_signs) {
            (operand, false, false) if negated => Expression::applied("!", vec![operand], false),
            (operand, false, false) => operand,
            (Expression::Number(number), true, false) => Expression::Number(-number),
            (operand, ..) => Expression::Other(vec![operand]),
        })
    }

    /// The attributes, indexes and splats after a term.
    fn steps(&mut self, term: Expression<'a>) -> Option<Expression<'a>> {
        if !matches!(self.peek(), Symbol("." | "[")) {
            return Some(term);
        }
        let mut names = term.names().unwrap_or_default().to_vec();
        let mut keys = Vec::new();
        // Core refuses a `.*` among the attributes that follow another.
        let (mut in_splat, mut has_splat) = (false, false);
        // The term's traversal goes on for as long as names follow.
        let is_named = matches!(term, Expression::Address { .. });
        let mut open = self.traversals().checked_sub(1).filter(|_| is_named);
        loop {
            let (traversals, counts) = (self.traversals(), (names.len(), keys.len()));
            if self.eat(Symbol("[")) {
                in_splat = false;
                if self.eat(Symbol("*")) {
                    has_splat = true;
                    self.expect(Symbol("]"))?;
                } else {
                    keys.push(self.inside(Symbol("]"), Self::expression)?);
                }
            } else if self.eat(Symbol(".")) {
                match self.peek() {
                    Name(name) => names.push(name),
                    Token::Number(index) if !index.contains('.') => {
                        keys.push(Expression::Number(index.parse().ok()?));
                    }
                    Symbol("*") if !in_splat => (in_splat, has_splat) = (true, true),
                    _ => return None,
                }
                self.advance();
            } else if term.names().is_some() {
                // A splat has another value than the address before it.
                keys.extend(has_splat.then(|| Expression::Other(Vec::new())));
                let (names, keys) = (names.into(), keys.into());
                return Some(Expression::Address { names, keys });
            } else {
                let is_computed = term.is_computed();
                keys.push(term);
                return Some(Expression::compound(is_computed, keys));
            }
            if let (Some(index), Some(outline)) = (open.take(), &mut self.outline) {
                let is_constant = keys.len() > counts.1 && outline.traversals.len() == traversals;
                outline.traversals[index].has_constant_key = is_constant;
                if let Some(name) = names.get(counts.0) {
                    outline.traversals[index].names.push((name, self.end));
                    open = Some(index);
                }
            }
        }
    }

    fn term(&mut self) -> Option<Expression<'a>> {
        match self.peek() {
            Token::Number(digits) => {
                self.advance();
                digits.parse().ok().map(Expression::Number)
            }
            Name(name) => {
                let span = self.lexer.start..self.lexer.offset();
                self.advance();
                Some(match (name, self.peek()) {
                    (_, Symbol("(" | "::")) => self.call(span)?,
                    ("null", _) => Expression::Null,
                    ("true" | "false", _) => Expression::Bool(name == "true"),
                    _ => self.address(name, span),
                })
            }
            Token::Template(delimiter) => self.template(delimiter),
            _ if self.eat(Symbol("(")) => {
                let inner = self.inside(Symbol(")"), Self::expression)?;
                let is_computed = inner.is_computed();
                Some(Expression::applied("(", vec![inner], is_computed))
            }
            _ if self.eat(Symbol("[")) => self.inside(Symbol("]"), Self::list),
            _ if self.eat(Symbol("{")) => self.inside(Symbol("}"), Self::object),
            _ => None,
        }
    }

    fn address(&mut self, name: &'a str, span: Span) -> Expression<'a> {
        self.note(|outline| {
            outline.traversals.push(Traversal {
                start: span.start,
                names: vec![(name, span.end)],
                has_constant_key: false,
                is_in_key: false,
            });
        });
        Expression::Address {
            names: [name].into(),
            keys: [].into(),
        }
    }

    fn call(&mut self, first_name: Span) -> Option<Expression<'a>> {
        while self.eat(Symbol("::")) {
            self.name()?;
        }
        let name = &self.text[first_name.start..self.end];
        self.expect(Symbol("("))?;
        let mut is_spread = false;
        let arguments = self.inside(Symbol(")"), |parser| {
            let mut arguments = Vec::new();
            while parser.peek() != Symbol(")") {
                arguments.push(parser.expression()?);
                is_spread = parser.eat(Symbol("..."));
                if is_spread || !parser.eat(Symbol(",")) {
                    break;
                }
            }
            Some(arguments)
        })?;
        let span = first_name.start..self.end;
        self.note(|outline| outline.calls.push(FunctionCall { name, span }));
        Some(match is_spread {
            true => Expression::Computed(arguments),
            false => Expression::applied(name, arguments, true),
        })
    }

    fn list(&mut self) -> Option<Expression<'a>> {
        if self.eat(Name("for")) {
            return self.comprehension(false);
        }
        let mut items = Vec::new();
        while self.peek() != Symbol("]") {
            items.push(self.expression()?);
            if !self.eat(Symbol(",")) {
                break;
            }
        }
        Some(Expression::List(items))
    }

    fn object(&mut self) -> Option<Expression<'a>> {
        if self.eat(Name("for")) {
            return self.comprehension(true);
        }
        self.sees_newlines = true;
        let mut entries = Vec::new();
        while self.token != Symbol("}") {
            let (first, key) = (self.traversals(), self.expression()?);
            self.note(|outline| match &key {
                // A bare name stands for itself.
                Expression::Address { names, keys } if names.len() == 1 && keys.is_empty() => {
                    outline.traversals.truncate(first);
                }
                _ => (outline.traversals[first..].iter_mut()).for_each(|it| it.is_in_key = true),
            });
            (self.eat(Symbol("=")) || self.eat(Symbol(":"))).then_some(())?;
            entries.push((key, self.expression()?));
            if !self.eat(Symbol(",")) && self.token != Newline {
                break;
            }
            self.skip_newlines();
        }
        Some(Expression::Object(entries))
    }

    /// What follows `for` in an expression or a directive, through the collection.
    pub(super) fn iteration(&mut self) -> Option<(Loop<'a>, Expression<'a>)> {
        let mut names = [Some(self.name()?), None];
        if self.eat(Symbol(",")) {
            names[1] = Some(self.name()?);
        }
        self.expect(Name("in"))?;
        let collection = self.expression()?;
        Some((Loop(names, self.end), collection))
    }

    pub(super) fn close(&mut self, Loop(names, start): Loop<'a>) {
        let scope = start..self.end;
        for name in names.into_iter().flatten() {
            let scope = scope.clone();
            self.note(|outline| outline.variables.push(Variable { name, scope }));
        }
    }

    fn comprehension(&mut self, has_keys: bool) -> Option<Expression<'a>> {
        let (variables, collection) = self.iteration()?;
        let mut operands = vec![collection];
        self.expect(Symbol(":"))?;
        operands.push(self.expression()?);
        if has_keys {
            self.expect(Symbol("=>"))?;
            operands.push(self.expression()?);
            self.eat(Symbol("..."));
        }
        let has_condition = self.eat(Name("if"));
        if has_condition {
            operands.push(self.expression()?);
        }
        // Whoever reads the condition must not take a loop's variable for one of the module's names.
        let mut names = variables.0.iter().flatten();
        let hides = names.any(|name| ["var", "local", "each", "count"].contains(name));
        self.close(variables);
        let name = if has_condition && !hides {
            "for if"
        } else {
            "for"
        };
        Some(Expression::applied(name, operands, true))
    }
}
