//! The blocks and attributes of a file or a block, in either syntax.

use super::json::Json;
use super::tree::{NativeBlock, NativeBody};
use super::value::HclValue;

/// A word of the file's text, whose address tells its line.
#[derive(Clone, Copy)]
pub struct SourcePosition<'a>(pub(super) &'a str);

#[derive(Clone, Copy)]
pub enum HclBody<'a> {
    Native(&'a NativeBody<'a>),
    Json(&'a Json<'a>),
}

pub struct HclBlock<'a, const LABELS: usize> {
    /// As written: core normalises strings, but not labels.
    pub labels: [&'a str; LABELS],
    pub body: HclBody<'a>,
    pub place: SourcePosition<'a>,
    /// None in JSON.
    pub native: Option<&'a NativeBlock<'a>>,
}

impl<'a> HclBody<'a> {
    /// The blocks of this kind with this many labels. Core stops at any other number.
    pub fn blocks<const LABELS: usize>(self, kind: &str) -> Vec<HclBlock<'a, LABELS>> {
        match self {
            Self::Native(section) => (section.blocks.iter())
                .filter(|block| block.kind == kind && block.labels.len() == LABELS)
                .map(|block| HclBlock {
                    labels: std::array::from_fn(|index| &*block.labels[index]),
                    body: Self::Native(&block.section),
                    place: SourcePosition(block.kind),
                    native: Some(block),
                })
                .collect(),
            Self::Json(json) => json_blocks(json, kind),
        }
    }

    /// The bodies of the blocks of a kind that has no labels.
    pub fn sections(self, kind: &'a str) -> impl Iterator<Item = Self> {
        self.blocks::<0>(kind).into_iter().map(|block| block.body)
    }

    pub fn has_section(self, kind: &str) -> bool {
        !self.blocks::<0>(kind).is_empty()
    }

    /// The kind of each nested block. JSON doesn't tell those from attributes.
    pub fn block_kinds(self) -> impl Iterator<Item = &'a str> {
        let blocks = match self {
            Self::Native(section) => &section.blocks[..],
            Self::Json(_) => &[],
        };
        blocks.iter().map(|block| block.kind)
    }

    pub fn attribute(self, name: &str) -> Option<HclValue<'a>> {
        match self {
            Self::Native(section) => Some(HclValue::Native(&section.attribute(name)?.value)),
            Self::Json(json) => {
                let (_, value) = json.properties().find(|(key, _)| *key == name)?;
                Some(HclValue::Json(value))
            }
        }
    }

    pub fn attributes(self) -> Vec<(&'a str, HclValue<'a>)> {
        match self {
            Self::Native(section) => (section.attributes.iter())
                .map(|it| (it.name, HclValue::Native(&it.value)))
                .collect(),
            Self::Json(json) => json
                .properties()
                .filter(|(key, _)| *key != "//")
                .map(|(key, value)| (key, HclValue::Json(value)))
                .collect(),
        }
    }
}

/// In JSON each label is a level of objects, and an array repeats whatever level it stands at.
fn json_blocks<'a, const LABELS: usize>(body: &'a Json, kind: &str) -> Vec<HclBlock<'a, LABELS>> {
    let mut level = Vec::new();
    for (key, value) in body.properties().filter(|(key, _)| *key == kind) {
        level.push(([""; LABELS], key, value));
    }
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
        json.one_or_many().iter().map(move |body| HclBlock {
            labels,
            body: HclBody::Json(body),
            place: SourcePosition(key),
            native: None,
        })
    });
    blocks.collect()
}
