//! Parses native syntax in one pass, without going back. It stops at the first error.

use std::borrow::Cow;
use std::collections::HashSet;

use super::lexer::Token::{Name, Newline, Symbol};
use super::lexer::{Delimiter, Lexer, Piece, Token};
use super::outline::{FunctionCall, Operator, Outline, Span, Traversal, Variable};
use super::tree::{Expression, NativeAttribute, NativeBlock, NativeBody};

/// Blocks, brackets and templates within each other. It bounds the recursion here and over a tree.
const MOST_DEPTH: usize = 128;
const BINARY: [&str; 13] = [
    "||", "&&", "==", "!=", "<", "<=", ">", ">=", "+", "-", "*", "/", "%",
];

/// An error is the offset at which the text stops making sense.
pub fn file<'a>(text: &'a str, outline: Option<&mut Outline<'a>>) -> Result<NativeBody<'a>, usize> {
    let mut parser = Parser::new(text);
    parser.outline = outline.is_some().then(Outline::default);
    parser.lexer.comments = outline.is_some().then(Vec::new);
    parser.advance();
    let section = parser.section(Token::End);
    if let Some(outline) = outline {
        *outline = parser.outline.unwrap_or_default();
        outline.comments = parser.lexer.comments.take().unwrap_or_default();
        outline.calls.sort_by_key(|call| call.span.start);
        outline.variables.sort_by_key(|it| it.scope.start);
    }
    section.ok_or(parser.lexer.offset())
}

pub fn expression(text: &str) -> Option<Expression<'_>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    let mut parser = Parser::new(text);
    parser.advance();
    parser.inside(Token::End, Parser::expression)
}

pub fn template(text: &str) -> Option<Expression<'_>> {
    Parser::new(text).template(Delimiter::EndOfText)
}

/// A method that returns `None` has met an error, and leaves the lexer there.
struct Parser<'a> {
    lexer: Lexer<'a>,
    /// The next token, which the lexer has just passed.
    token: Token<'a>,
    /// A line's end counts in a body and in an object, and is white space anywhere else.
    sees_newlines: bool,
    depth: usize,
    text: &'a str,
    /// The end of the last token that was taken, lines' ends aside.
    end: usize,
    outline: Option<Outline<'a>>,
}

/// The text beside an interpolation.
fn between<'a>(text: &mut Cow<'a, str>) -> Option<Expression<'a>> {
    (!text.is_empty()).then(|| Expression::Text(std::mem::take(text)))
}

/// A template directive that is still to be closed.
#[derive(PartialEq)]
enum Open<'a> {
    If,
    Else,
    For(Loop<'a>),
}

/// A `for`'s variables, and where their scope starts.
#[derive(PartialEq)]
struct Loop<'a>([Option<&'a str>; 2], usize);

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self {
            lexer: Lexer::new(text),
            token: Token::Invalid,
            sees_newlines: true,
            depth: 0,
            text,
            end: 0,
            outline: None,
        }
    }

    fn advance(&mut self) {
        if self.token != Newline {
            self.end = self.lexer.offset();
        }
        self.token = self.lexer.token();
    }

    /// The offset of the next token.
    fn start(&mut self) -> usize {
        self.peek();
        self.lexer.start
    }

    fn note(&mut self, write: impl FnOnce(&mut Outline<'a>)) {
        self.outline.as_mut().map(write);
    }

    fn traversals(&self) -> usize {
        self.outline.as_ref().map_or(0, |it| it.traversals.len())
    }

    fn eat_operator(&mut self, symbols: &[&str]) -> bool {
        let found = matches!(self.peek(), Symbol(symbol) if symbols.contains(&symbol));
        if found {
            let (span, depth) = (self.lexer.start..self.lexer.offset(), self.depth);
            self.note(|outline| outline.operators.push(Operator { span, depth }));
            self.advance();
        }
        found
    }

    fn skip_newlines(&mut self) {
        while self.token == Newline {
            self.advance();
        }
    }

    fn peek(&mut self) -> Token<'a> {
        if !self.sees_newlines {
            self.skip_newlines();
        }
        self.token
    }

    fn eat(&mut self, token: Token) -> bool {
        let found = self.peek() == token;
        if found {
            self.advance();
        }
        found
    }

    fn expect(&mut self, token: Token) -> Option<()> {
        self.eat(token).then_some(())
    }

    fn name(&mut self) -> Option<&'a str> {
        let Name(name) = self.peek() else {
            return None;
        };
        self.advance();
        Some(name)
    }

    fn deeper<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.depth == MOST_DEPTH {
            return None;
        }
        let sees_newlines = self.sees_newlines;
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        self.sees_newlines = sees_newlines;
        parsed
    }

    /// Parses across lines, through `closer`.
    fn inside<T>(
        &mut self,
        closer: Token,
        parse: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        self.deeper(|parser| {
            parser.sees_newlines = false;
            let parsed = parse(parser)?;
            parser.expect(closer)?;
            Some(parsed)
        })
    }

    fn section(&mut self, closer: Token) -> Option<NativeBody<'a>> {
        let mut section = NativeBody::default();
        let mut names = HashSet::new();
        loop {
            self.skip_newlines();
            if self.eat(closer) {
                return Some(section);
            }
            let (start, name) = (self.start(), self.name()?);
            if self.eat(Symbol("=")) {
                names.insert(name).then_some(())?;
                section.attributes.push(self.attribute(name)?);
            } else {
                section.blocks.push(self.block(name, start)?);
            }
            matches!(self.token, Newline | Token::End).then_some(())?;
        }
    }

    fn attribute(&mut self, name: &'a str) -> Option<NativeAttribute<'a>> {
        let (start, value) = (self.start(), self.expression()?);
        Some(NativeAttribute {
            name,
            value,
            span: start..self.end,
            depth: self.depth,
        })
    }

    fn block(&mut self, kind: &'a str, start: usize) -> Option<NativeBlock<'a>> {
        let mut labels = Vec::new();
        while !self.eat(Symbol("{")) {
            labels.push(match self.token {
                Token::Template(Delimiter::Quote) => match self.template(Delimiter::Quote)? {
                    Expression::Text(label) => label,
                    _ => return None,
                },
                _ => self.name()?.into(),
            });
        }
        let (opening, is_inline) = (self.end, self.token != Newline);
        let section = self.deeper(|parser| {
            let Some(name) = parser.name() else {
                return parser.section(Symbol("}"));
            };
            // A block on one line holds one attribute.
            parser.expect(Symbol("="))?;
            let attributes = vec![parser.attribute(name)?];
            parser.expect(Symbol("}"))?;
            let blocks = Vec::new();
            Some(NativeBody { attributes, blocks })
        })?;
        Some(NativeBlock {
            kind,
            labels,
            section,
            span: start..self.lexer.offset(),
            inside: opening..self.end - 1,
            is_inline,
        })
    }

    fn expression(&mut self) -> Option<Expression<'a>> {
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
    fn iteration(&mut self) -> Option<(Loop<'a>, Expression<'a>)> {
        let mut names = [Some(self.name()?), None];
        if self.eat(Symbol(",")) {
            names[1] = Some(self.name()?);
        }
        self.expect(Name("in"))?;
        let collection = self.expression()?;
        Some((Loop(names, self.end), collection))
    }

    fn close(&mut self, Loop(names, start): Loop<'a>) {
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

    /// The lexer stands at the template's first piece.
    fn template(&mut self, delimiter: Delimiter) -> Option<Expression<'a>> {
        let mut text = Cow::Borrowed("");
        let mut operands = Vec::new();
        let source = self.lexer.rest;
        let mut open = Vec::new();
        let (mut pieces, mut is_plain) = (0, delimiter == Delimiter::Quote);
        loop {
            match self.lexer.piece(delimiter) {
                Piece::Text(more) if text.is_empty() => text = more,
                Piece::Text(more) if delimiter == Delimiter::Quote => text.to_mut().push_str(&more),
                Piece::Text(_) => {}
                Piece::Interpolation => {
                    operands.extend(between(&mut text));
                    operands.push(self.sequence(Self::expression)?);
                }
                Piece::Directive => {
                    is_plain = false;
                    operands.extend(self.sequence(|parser| parser.directive(&mut open))?);
                }
                Piece::End if open.is_empty() => break,
                Piece::End | Piece::Invalid => return None,
            }
            pieces += 1;
        }
        self.advance();
        Some(match &operands[..] {
            [] if delimiter == Delimiter::Quote => Expression::Text(text),
            [only] if pieces == 1 => {
                let is_computed = only.is_computed();
                Expression::applied("(", operands, is_computed)
            }
            _ => {
                operands.extend(between(&mut text));
                // A `~` beside an interpolation strips white space from the text.
                let source = &source[..source.len() - self.lexer.rest.len()];
                match is_plain && !source.contains("{~") && !source.contains("~}") {
                    true => Expression::Joined(operands),
                    false => Expression::Other(operands),
                }
            }
        })
    }

    /// Parses the inside of `${ }` or `%{ }`, and leaves the lexer at the next piece.
    fn sequence<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.advance();
        self.deeper(|parser| {
            parser.sees_newlines = false;
            parse(parser).filter(|_| matches!(parser.peek(), Symbol("}" | "~}")))
        })
    }

    /// Gives the directive's expression, if it has one.
    fn directive(&mut self, open: &mut Vec<Open<'a>>) -> Option<Option<Expression<'a>>> {
        match self.name()? {
            "if" => {
                open.push(Open::If);
                return self.expression().map(Some);
            }
            "for" => {
                let (variables, collection) = self.iteration()?;
                open.push(Open::For(variables));
                return Some(Some(collection));
            }
            "else" if open.pop()? == Open::If => open.push(Open::Else),
            "endif" if !matches!(open.pop()?, Open::For(_)) => {}
            "endfor" => match open.pop()? {
                Open::For(variables) => self.close(variables),
                _ => return None,
            },
            _ => return None,
        }
        Some(None)
    }
}
