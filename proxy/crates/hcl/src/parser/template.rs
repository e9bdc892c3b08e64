//! Quoted strings and heredocs, with their interpolations and directives.

use std::borrow::Cow;

use super::Parser;
use super::expression::Loop;
use crate::lexer::Token::Symbol;
use crate::lexer::{Delimiter, Piece};
use crate::tree::Expression;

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

impl<'a> Parser<'a> {
    /// The lexer stands at the template's first piece.
    pub(super) fn template(&mut self, delimiter: Delimiter) -> Option<Expression<'a>> {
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
