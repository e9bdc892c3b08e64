//! Parses native syntax in one pass, without going back. It stops at the first error.

mod expression;
mod template;

use std::collections::HashSet;

use crate::lexer::Token::{Name, Newline, Symbol};
use crate::lexer::{Delimiter, Lexer, Token};
use crate::outline::{Operator, Outline};
use crate::tree::{Expression, NativeAttribute, NativeBlock, NativeBody};

/// Blocks, brackets and templates within each other. It bounds the recursion here and over a tree.
const MOST_DEPTH: usize = 128;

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
}
