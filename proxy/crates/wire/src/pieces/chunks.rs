//! Which elements of a set go into which piece.

use std::collections::BTreeSet;

use super::mask::Key;
use crate::value::Value;

/// How many elements a chunk owns, on average. Below these, the calls' own cost takes over.
pub const OBJECTS: usize = 8;
const PRIMITIVES: usize = 32;

pub struct Chunk {
    /// For each form, the places of the elements that are sent, in order.
    pub picks: Vec<Vec<usize>>,
    /// The places, in the first form, that this chunk answers for. The others are only context.
    pub owned: Vec<usize>,
    /// Its answers are checked, and then dropped.
    pub is_trial: bool,
}

impl Chunk {
    /// The same places of each form.
    pub fn of_places(keys: &[Vec<Key>], owned: Vec<usize>, mut places: BTreeSet<usize>) -> Self {
        // To the framework, no blocks are a null set, and a modifier may treat that differently.
        let lowest = places.first().copied().unwrap_or_default();
        if keys.iter().any(|keys| (1..=lowest).contains(&keys.len())) {
            places.insert(0);
        }
        let picks = |keys: &Vec<Key>| places.range(..keys.len()).copied().collect();
        Self {
            picks: keys.iter().map(picks).collect(),
            owned,
            is_trial: false,
        }
    }
}

pub fn count(elements: &[Value]) -> usize {
    let are_primitive = elements.iter().all(|element| element.node_count() == 1);
    let size = if are_primitive { PRIMITIVES } else { OBJECTS };
    elements.len().div_ceil(size)
}

/// Linear hashing: an element's chunk depends on no other element, and one more chunk divides just
/// one of the others. So an edit leaves most pieces as the cache knows them.
pub fn by_key(key: &Key, count: usize) -> usize {
    let [a, b, c, d, ..] = *key.as_bytes();
    let round = count.next_power_of_two();
    match u32::from_le_bytes([a, b, c, d]) as usize % round {
        chunk if chunk < count => chunk,
        chunk => chunk - round / 2,
    }
}

/// For a request with one form.
pub fn by_content(elements: &[Value], keys: &[Vec<Key>]) -> Vec<Chunk> {
    let count = count(elements);
    let mut owned = vec![Vec::new(); count];
    for (place, key) in keys[0].iter().enumerate() {
        owned[by_key(key, count)].push(place);
    }
    let chunk = |owned: Vec<usize>| {
        let places = owned.iter().copied().collect();
        Chunk::of_places(keys, owned, places)
    };
    owned.retain(|owned| !owned.is_empty());
    owned.into_iter().map(chunk).collect()
}
