//! Cuts native syntax into tokens, and templates into pieces.

use std::borrow::Cow;

use unicode_ident::{is_xid_continue, is_xid_start};

use super::outline::Span;

#[derive(Clone, Copy, PartialEq)]
pub enum Token<'a> {
    Name(&'a str),
    Number(&'a str),
    Symbol(&'a str),
    /// A template begins, which [`Lexer::piece`] reads.
    Template(Delimiter<'a>),
    /// Also a comment that runs to the end of its line.
    Newline,
    End,
    Invalid,
}

/// What ends a template.
#[derive(Clone, Copy, PartialEq)]
pub enum Delimiter<'a> {
    Quote,
    /// A heredoc's.
    Marker(&'a str),
    /// A string of the JSON syntax is a template from end to end.
    EndOfText,
}

pub enum Piece<'a> {
    Text(Cow<'a, str>),
    /// After `${`.
    Interpolation,
    /// After `%{`.
    Directive,
    End,
    Invalid,
}

pub struct Lexer<'a> {
    pub rest: &'a str,
    /// Only a line with nothing before the marker closes a heredoc.
    at_line_start: bool,
    length: usize,
    /// The offset of the last token.
    pub start: usize,
    /// Those passed so far, if they are wanted.
    pub comments: Option<Vec<Span>>,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            rest: text,
            at_line_start: false,
            length: text.len(),
            start: 0,
            comments: None,
        }
    }

    pub fn offset(&self) -> usize {
        self.length - self.rest.len()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    pub fn token(&mut self) -> Token<'a> {
        loop {
            self.start = self.offset();
            let length = match self.rest.as_bytes() {
                [] => return Token::End,
                [b' ' | b'\t', ..] => 1,
                [b'/', b'*', ..] => match self.rest[2..].find("*/") {
                    Some(inside) => inside + 4,
                    None => return Token::Invalid,
                },
                // A carriage return on its own doesn't end a comment.
                [b'#', ..] | [b'/', b'/', ..] => self.rest.find('\n').unwrap_or(self.rest.len()),
                _ => return self.visible_token(),
            };
            let skipped = self.take(length);
            if let Some(comments) = &mut self.comments
                && skipped.starts_with(['#', '/'])
            {
                comments.push(self.start..self.start + skipped.trim_end_matches('\r').len());
            }
        }
    }

    fn visible_token(&mut self) -> Token<'a> {
        if let Some(rest) = after_newline(self.rest) {
            self.rest = rest;
            return Token::Newline;
        }
        if let Some(marker) = self.heredoc_opening() {
            return Token::Template(Delimiter::Marker(marker));
        }
        let length = match self.rest.as_bytes() {
            [b'"', ..] => {
                self.take(1);
                return Token::Template(Delimiter::Quote);
            }
            [b'0'..=b'9', ..] => return Token::Number(self.take(number_length(self.rest))),
            [b'.', b'.', b'.', ..] => 3,
            [b'=' | b'!' | b'<' | b'>', b'=', ..]
            | [b'=', b'>', ..]
            | [b'&', b'&', ..]
            | [b'|', b'|', ..]
            | [b':', b':', ..]
            | [b'~', b'}', ..] => 2,
            [first, ..] if *first != b'_' && first.is_ascii_punctuation() => 1,
            _ => {
                return match name_length(self.rest) {
                    0 => Token::Invalid,
                    length => Token::Name(self.take(length)),
                };
            }
        };
        Token::Symbol(self.take(length))
    }

    fn heredoc_opening(&mut self) -> Option<&'a str> {
        let rest = self.rest.strip_prefix("<<")?;
        let rest = rest.strip_prefix('-').unwrap_or(rest);
        let (marker, rest) = rest.split_at(name_length(rest));
        self.rest = after_newline(rest).filter(|_| !marker.is_empty())?;
        self.at_line_start = true;
        Some(marker)
    }

    pub fn piece(&mut self, delimiter: Delimiter) -> Piece<'a> {
        let at_line_start = std::mem::take(&mut self.at_line_start);
        let quoted = delimiter == Delimiter::Quote;
        let is_special = |byte: u8| match byte {
            b'$' | b'%' | b'\r' | b'\n' => true,
            b'"' | b'\\' => quoted,
            _ => false,
        };
        let plain = self.rest.bytes().position(is_special);
        let (text, after) = self.rest.split_at(plain.unwrap_or(self.rest.len()));
        // With or without the `-`, any of Unicode's white space may stand around the marker. The
        // line's end is left, to end the attribute.
        if at_line_start
            && delimiter == Delimiter::Marker(text.trim())
            && after_newline(after).is_some()
        {
            self.rest = after;
            return Piece::End;
        }
        if !text.is_empty() {
            self.rest = after;
            return Piece::Text(text.into());
        }
        let (length, piece) = match (after.as_bytes(), delimiter) {
            ([], Delimiter::EndOfText) => (0, Piece::End),
            ([b'"', ..], _) => (1, Piece::End),
            ([b'\\', ..], _) => match escape(after) {
                Some((length, character)) => (length, Piece::Text(character.to_string().into())),
                None => (0, Piece::Invalid),
            },
            ([b'$', b'{', b'~', ..], _) => (3, Piece::Interpolation),
            ([b'$', b'{', ..], _) => (2, Piece::Interpolation),
            ([b'%', b'{', b'~', ..], _) => (3, Piece::Directive),
            ([b'%', b'{', ..], _) => (2, Piece::Directive),
            ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => {
                (3, Piece::Text(after[1..3].into()))
            }
            ([b'$' | b'%', ..], _)
            | ([b'\r', b'\n', ..], Delimiter::Marker(_))
            | (_, Delimiter::EndOfText) => (1, Piece::Text(after[..1].into())),
            ([b'\n', ..], Delimiter::Marker(_)) => {
                self.at_line_start = true;
                (1, Piece::Text("\n".into()))
            }
            _ => (0, Piece::Invalid),
        };
        self.take(length);
        piece
    }
}

fn after_newline(text: &str) -> Option<&str> {
    text.strip_prefix('\r').unwrap_or(text).strip_prefix('\n')
}

/// Core's tables are of an older Unicode. Outside a string it refuses any letter that they lack.
fn name_length(text: &str) -> usize {
    if !text.starts_with(|first| first == '_' || is_xid_start(first)) {
        return 0;
    }
    let end = text.find(|next| next != '-' && !is_xid_continue(next));
    end.unwrap_or(text.len())
}

/// As greedy as core: `1.2.3` is one token, and an invalid number. Only final dots are left.
fn number_length(text: &str) -> usize {
    let mut rest = text.as_bytes();
    loop {
        rest = match rest {
            [b'0'..=b'9' | b'.', rest @ ..]
            | [b'e' | b'E', b'0'..=b'9', rest @ ..]
            | [b'e' | b'E', b'+' | b'-', b'0'..=b'9', rest @ ..] => rest,
            _ => return text[..text.len() - rest.len()].trim_end_matches('.').len(),
        };
    }
}

/// The length and the meaning of the escape at the start of `text`.
fn escape(text: &str) -> Option<(usize, char)> {
    let length = match text.as_bytes().get(1)? {
        b'n' => return Some((2, '\n')),
        b'r' => return Some((2, '\r')),
        b't' => return Some((2, '\t')),
        b'"' => return Some((2, '"')),
        b'\\' => return Some((2, '\\')),
        b'u' => 6,
        b'U' => 10,
        _ => return None,
    };
    let digits = text.get(2..length).filter(|text| !text.starts_with('+'))?;
    let code = u32::from_str_radix(digits, 16).ok()?;
    Some((length, char::from_u32(code)?))
}
