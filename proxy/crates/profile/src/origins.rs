//! What a profile says of the instances that its calls served.

use serde::{Deserialize, Serialize};

/// Of the calls whose `arguments` have this number.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub arguments: u32,
    /// The block, if there is just one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// Failing that, the blocks that remain possible.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<String>,
}

/// Addresses of blocks. Of a block in neither list, it isn't known whether it has instances.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Instances {
    pub some: Vec<String>,
    pub none: Vec<String>,
}

impl Instances {
    /// So that no line of the profile gets too long.
    pub fn in_parts(&self) -> impl Iterator<Item = Self> {
        let some = self.some.chunks(1000).map(|some| Self {
            some: some.into(),
            none: Vec::new(),
        });
        some.chain(self.none.chunks(1000).map(|none| Self {
            some: Vec::new(),
            none: none.into(),
        }))
    }
}

/// An instance's block: `module.a.t.b` for `module.a["x]"].t.b[0]`.
pub fn without_keys(address: &str) -> String {
    let mut block = String::with_capacity(address.len());
    let (mut in_key, mut quoted) = (false, false);
    let mut characters = address.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if quoted => drop(characters.next()),
            '"' => quoted = !quoted,
            '[' | ']' if !quoted => in_key = character == '[',
            _ if !in_key => block.push(character),
            _ => {}
        }
    }
    block
}
