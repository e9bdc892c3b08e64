//! The profile's lines that are still to be written.

use std::collections::HashMap;

use parking_lot::Mutex;
use tfrelay_profile::{Origin, Record};

#[derive(Default)]
pub struct ProfileBuffer {
    pub is_wanted: bool,
    lines: Mutex<Vec<u8>>,
    requests: Mutex<HashMap<blake3::Hash, u32>>,
    origins: Mutex<HashMap<Vec<String>, u32>>,
}

impl ProfileBuffer {
    pub fn new(is_wanted: bool) -> Self {
        Self {
            is_wanted,
            ..Self::default()
        }
    }

    pub fn append(&self, record: &Record) {
        if self.is_wanted {
            record.append_to(&mut self.lines.lock());
        }
    }

    /// A number, since even a hash would let a reader confirm a guessed value.
    pub fn number_request(&self, digest: blake3::Hash) -> u32 {
        let mut requests = self.requests.lock();
        let next = requests.len() as u32 + 1;
        *requests.entry(digest).or_insert(next)
    }

    /// Writes each list of blocks once.
    pub fn number_origin(&self, blocks: Vec<String>) -> u32 {
        let mut origins = self.origins.lock();
        let arguments = origins.len() as u32 + 1;
        *origins.entry(blocks).or_insert_with_key(|blocks| {
            let (address, blocks) = match &blocks[..] {
                [only] => (Some(only.clone()), Vec::new()),
                _ => (None, blocks.clone()),
            };
            self.append(&Record::Origin(Origin {
                arguments,
                address,
                blocks,
            }));
            arguments
        })
    }

    pub fn take(&self) -> Option<Vec<u8>> {
        Some(std::mem::take(&mut *self.lines.lock())).filter(|lines| !lines.is_empty())
    }
}
