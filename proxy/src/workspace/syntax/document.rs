//! A parsed file.

use super::body::{HclBody, SourcePosition};
use super::json::Json;
use super::parser;
use super::tree::NativeBody;
use crate::workspace::reasons::DirectReason;

pub struct HclFile<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
    tree: Root<'a>,
}

enum Root<'a> {
    Native(NativeBody<'a>),
    Json(Json<'a>),
}

impl<'a> HclFile<'a> {
    /// The name's ending decides the syntax. An error gives only a line, and never quotes the file.
    pub fn parse(name: &str, text: &'a str) -> Result<Self, DirectReason> {
        let tree = if name.ends_with(".json") {
            // serde_json bounds its own recursion, at 128 levels.
            let json = serde_json::from_str(text);
            json.map(Root::Json).map_err(|error| error.line())
        } else {
            parser::file(text).map(Root::Native).map_err(|offset| {
                // A line's end that came too early belongs to the line that it ends.
                text[..offset].lines().count().max(1)
            })
        };
        let file = name.to_owned();
        Ok(Self {
            tree: tree.map_err(|line| DirectReason::Syntax { file, line })?,
            line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
            text,
        })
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
            Some(offset) => self.line_ends.partition_point(|end| *end < offset) as u32 + 1,
            None => 0,
        }
    }
}
