//! One view of HCL's native and JSON syntaxes. Nothing is evaluated.
//!
//! Both parsers bound their own recursion: hcl-edit at 64 levels, serde_json at 128.

mod json;
mod references;
mod value;

use hcl_edit::Span;
use hcl_edit::structure;

use self::json::Json;
pub use self::references::References;
pub use self::value::Value;
use super::DirectReason;

pub struct Document<'a> {
    text: &'a str,
    line_ends: Vec<usize>,
    tree: Tree<'a>,
}

enum Tree<'a> {
    Native(structure::Body),
    Json(Json<'a>),
}

impl<'a> Document<'a> {
    /// The name's ending decides the syntax. A parser's own message quotes the file, so only its
    /// line is kept.
    pub fn parse(name: &str, text: &'a str) -> Result<Self, DirectReason> {
        let tree = if name.ends_with(".json") {
            let json = serde_json::from_str(text);
            json.map(Tree::Json).map_err(|error| error.line())
        } else {
            let body = hcl_edit::parser::parse_body(text);
            body.map(Tree::Native)
                .map_err(|error| error.location().line())
        };
        let file = name.to_owned();
        Ok(Self {
            tree: tree.map_err(|line| DirectReason::Syntax { file, line })?,
            line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect(),
            text,
        })
    }

    pub fn body(&self) -> Body<'_> {
        match &self.tree {
            Tree::Native(body) => Body::Native(body),
            Tree::Json(json) => Body::Json(json),
        }
    }

    /// Zero when it is not known.
    pub fn line(&self, place: Place) -> u32 {
        let offset = match place {
            Place::Offset(offset) => offset,
            Place::Key(key) => key.as_ptr().addr().checked_sub(self.text.as_ptr().addr()),
        };
        match offset.filter(|offset| *offset < self.text.len()) {
            Some(offset) => self.line_ends.partition_point(|end| *end < offset) as u32 + 1,
            None => 0,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Place<'a> {
    Offset(Option<usize>),
    Key(&'a str),
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Native(&'a structure::Body),
    Json(&'a Json<'a>),
}

pub struct Block<'a, const LABELS: usize> {
    pub labels: [&'a str; LABELS],
    pub body: Body<'a>,
    pub place: Place<'a>,
}

impl<'a> Body<'a> {
    /// The blocks of this kind with this many labels. Core stops at any other number.
    pub fn blocks<const LABELS: usize>(self, kind: &'a str) -> Vec<Block<'a, LABELS>> {
        match self {
            Self::Native(body) => body
                .get_blocks(kind)
                .filter(|block| block.labels.len() == LABELS)
                .map(|block| Block {
                    labels: std::array::from_fn(|index| block.labels[index].as_str()),
                    body: Self::Native(&block.body),
                    place: Place::Offset(block.ident.span().map(|span| span.start)),
                })
                .collect(),
            Self::Json(json) => json_blocks(json, kind),
        }
    }

    /// The bodies of the blocks of a kind that has no labels.
    pub fn sections(self, kind: &'a str) -> impl Iterator<Item = Self> {
        self.blocks::<0>(kind).into_iter().map(|block| block.body)
    }

    pub fn attribute(self, name: &str) -> Option<Value<'a>> {
        match self {
            Self::Native(body) => Some(Value::Native(&body.get_attribute(name)?.value)),
            Self::Json(json) => {
                let (_, value) = json.properties().find(|(key, _)| *key == name)?;
                Some(Value::Json(value))
            }
        }
    }

    pub fn attributes(self) -> Vec<(&'a str, Value<'a>)> {
        match self {
            Self::Native(body) => body
                .attributes()
                .map(|attribute| (attribute.key.as_str(), Value::Native(&attribute.value)))
                .collect(),
            Self::Json(json) => json
                .properties()
                .filter(|(key, _)| *key != "//")
                .map(|(key, value)| (key, Value::Json(value)))
                .collect(),
        }
    }
}

/// In JSON each label is a level of objects, and an array repeats whatever level it stands at.
fn json_blocks<'a, const LABELS: usize>(body: &'a Json, kind: &str) -> Vec<Block<'a, LABELS>> {
    let of_kind = body.properties().filter(|(key, _)| *key == kind);
    let mut level: Vec<_> = of_kind
        .map(|(key, value)| ([""; LABELS], key, value))
        .collect();
    for index in 0..LABELS {
        let mut next = Vec::new();
        for (mut labels, _, json) in level {
            for (key, value) in json.properties() {
                labels[index] = key;
                next.push((labels, key, value));
            }
        }
        level = next;
    }
    let blocks = level.into_iter().flat_map(|(labels, key, json)| {
        json.one_or_many().iter().map(move |body| Block {
            labels,
            body: Body::Json(body),
            place: Place::Key(key),
        })
    });
    blocks.collect()
}
