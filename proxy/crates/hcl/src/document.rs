//! A parsed file.

use super::body::{HclBody, SourcePosition};
use super::json::Json;
use super::outline::Outline;
use super::parser;
use super::tree::NativeBody;

/// It gives only a line, and never quotes the file.
#[derive(Debug, PartialEq)]
pub struct SyntaxError {
    pub file: String,
    pub line: usize,
}

/// Without a byte order mark. Each byte that is not UTF-8 is replaced, as in core's JSON reader.
pub fn decode(bytes: &[u8]) -> String {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().map(|_| char::REPLACEMENT_CHARACTER));
    }
    text
}

pub struct HclFile<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
    tree: Root<'a>,
    outline: Outline<'a>,
}

enum Root<'a> {
    Native(NativeBody<'a>),
    Json(Json<'a>),
}

impl<'a> HclFile<'a> {
    /// The name's ending decides the syntax.
    pub fn parse(name: &str, text: &'a str) -> Result<Self, SyntaxError> {
        Self::read(name, text, false)
    }

    /// Also keeps an [`Outline`], which takes more time and memory.
    pub fn parse_for_editing(name: &str, text: &'a str) -> Result<Self, SyntaxError> {
        Self::read(name, text, true)
    }

    fn read(name: &str, text: &'a str, with_outline: bool) -> Result<Self, SyntaxError> {
        let mut outline = Outline::default();
        let tree = if name.ends_with(".json") {
            // serde_json bounds its own recursion, at 128 levels.
            let json = serde_json::from_str(text);
            json.map(Root::Json).map_err(|error| error.line())
        } else {
            let parsed = parser::file(text, with_outline.then_some(&mut outline));
            parsed.map(Root::Native).map_err(|offset| {
                // A line's end that came too early belongs to the line that it ends.
                text[..offset].lines().count().max(1)
            })
        };
        let file = name.to_owned();
        Ok(Self {
            tree: tree.map_err(|line| SyntaxError { file, line })?,
            line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
            text,
            outline,
        })
    }

    /// Empty for JSON, and unless the file was parsed for editing.
    pub fn outline(&self) -> &Outline<'a> {
        &self.outline
    }

    pub fn line_at(&self, offset: usize) -> u32 {
        self.line_ends.partition_point(|end| *end < offset) as u32 + 1
    }

    pub fn body(&self) -> HclBody<'_> {
        match &self.tree {
            Root::Native(section) => HclBody::Native(section),
            Root::Json(json) => HclBody::Json(json),
        }
    }

    /// Zero when it is not known.
    pub fn line(&self, SourcePosition(word): SourcePosition) -> u32 {
        let offset = word.as_ptr().addr().checked_sub(self.text.as_ptr().addr());
        match offset.filter(|offset| *offset < self.text.len()) {
            Some(offset) => self.line_at(offset),
            None => 0,
        }
    }
}
