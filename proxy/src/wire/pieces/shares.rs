//! Which elements of a set go into which piece.

use std::collections::BTreeSet;

use super::mask::Key;
use super::sites::Site;

/// How many elements a share owns, on average. Below these, the calls' own cost takes over.
pub const OBJECTS: usize = 8;
const PRIMITIVES: usize = 32;

pub struct Share {
    /// For each form, the places of the elements that are sent, in order.
    pub picks: Vec<Vec<usize>>,
    /// The places, in the first form, that this share answers for. The others are only company.
    pub owned: Vec<usize>,
    /// Its answers are checked, and then dropped.
    pub is_trial: bool,
}

impl Share {
    /// The same places of each form.
    pub fn of_places(site: &Site, owned: Vec<usize>, mut places: BTreeSet<usize>) -> Self {
        // To the framework, no blocks are a null set, and a modifier may treat that differently.
        let lowest = places.first().copied().unwrap_or_default();
        if (site.keys.iter()).any(|keys| (1..=lowest).contains(&keys.len())) {
            places.insert(0);
        }
        let picks = |keys: &Vec<Key>| places.range(..keys.len()).copied().collect();
        Self {
            picks: site.keys.iter().map(picks).collect(),
            owned,
            is_trial: false,
        }
    }
}

pub fn count(site: &Site) -> usize {
    let elements = site.elements(0);
    let are_primitive = elements.iter().all(|element| element.weight() == 1);
    let size = if are_primitive { PRIMITIVES } else { OBJECTS };
    elements.len().div_ceil(size)
}

/// Linear hashing: an element's share depends on no other element, and one more share divides just
/// one of the others. So an edit leaves most pieces as the cache knows them.
pub fn by_key(key: &Key, count: usize) -> usize {
    let [a, b, c, d, ..] = *key.as_bytes();
    let round = count.next_power_of_two();
    match u32::from_le_bytes([a, b, c, d]) as usize % round {
        share if share < count => share,
        share => share - round / 2,
    }
}

/// For a request with one form.
pub fn by_content(site: &Site) -> Vec<Share> {
    let count = count(site);
    let mut owned = vec![Vec::new(); count];
    for (place, key) in site.keys[0].iter().enumerate() {
        owned[by_key(key, count)].push(place);
    }
    let share = |owned: Vec<usize>| {
        let places = owned.iter().copied().collect();
        Share::of_places(site, owned, places)
    };
    owned.retain(|owned| !owned.is_empty());
    owned.into_iter().map(share).collect()
}
