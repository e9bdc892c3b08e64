//! Divides a set for planning, so that each element is planned as it would be in the whole.
//!
//! The framework relates a set's three forms in three ways, and a chunk keeps all of them:
//!
//! - Plan modifiers get the configured and prior elements at the same *place* as the proposed one,
//!   related or not. So a chunk is the same places of each form.
//! - Defaults, unknowns and providers' own code find an element's other forms by *content*. So the
//!   places of those come along, as context whose answers are dropped.
//! - Computed attributes become unknown if *anything* has changed. So one change is in every chunk.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::chunks::{self, Chunk};
use super::large_sets::LargeSet;
use super::mask::Key;
use super::{CONFIGURED, PRIOR, PROPOSED};
use crate::value::Value;

/// The elements in a chunk that is there to check the others.
const SAMPLE: usize = 8;

/// None if the forms can't be paired for certain. `computes` says that the resource has a computed
/// attribute anywhere.
pub fn divide(set: &LargeSet, computes: bool) -> Option<Vec<Chunk>> {
    let pairing = Pairing::new(set)?;
    let sure_change = match computes {
        true => pairing.sure_change()?,
        false => BTreeSet::new(),
    };
    let chunk = |owned: Vec<usize>, mut places: BTreeSet<usize>| {
        places.extend(pairing.context(&owned).chain(sure_change.iter().copied()));
        Chunk::of_places(&set.keys, owned, places)
    };
    let dealt = pairing.deal().into_iter();
    let mut chunks: Vec<_> = dealt.map(|(owned, gone)| chunk(owned, gone)).collect();

    // Pieces of one size would agree on an attribute that counts the elements.
    let size = |chunk: &Chunk| chunk.picks[PROPOSED].len();
    if chunks.iter().all(|chunk| size(chunk) == size(&chunks[0])) {
        let places = pairing.widened(&chunks[0], 0);
        chunks[0] = chunk(std::mem::take(&mut chunks[0].owned), places);
    }
    // Some elements are planned twice, to show that their answers don't depend on their context.
    if set.mask.hides_any() {
        for added in pairing.outermost_added() {
            let home = chunks.iter().find(|chunk| chunk.owned.contains(&added))?;
            chunks.push(chunk(home.owned.clone(), pairing.widened(home, added)));
        }
        chunks.push(chunk(pairing.sample(), BTreeSet::new()));
    }
    chunks.extend(pairing.edit_alone(&sure_change));
    Some(chunks)
}

struct Pairing<'a> {
    set: &'a LargeSet,
    /// For each form.
    places: Vec<HashMap<Key, Vec<usize>>>,
    /// The places of proposed elements with no prior form. An edited element is one of these.
    added: Vec<usize>,
    /// The places of prior elements with no proposed form. It is one of these too.
    removed: Vec<usize>,
    /// How many elements have another place than they had.
    moved: usize,
}

impl<'a> Pairing<'a> {
    fn new(set: &'a LargeSet) -> Option<Self> {
        let index = |keys: &Vec<Key>| {
            let mut places = HashMap::<_, Vec<_>>::new();
            for (place, key) in keys.iter().enumerate() {
                places.entry(*key).or_default().push(place);
            }
            places
        };
        let places: Vec<_> = set.keys.iter().map(index).collect();
        let lacking = |from: usize, other: usize| -> Vec<usize> {
            let lacks = |place: &usize| !places[other].contains_key(&set.keys[from][*place]);
            (0..set.keys[from].len()).filter(lacks).collect()
        };
        if set.forms[CONFIGURED].is_some() {
            let is_derived = set.keys[CONFIGURED].len() == set.keys[PROPOSED].len()
                && lacking(PROPOSED, CONFIGURED).is_empty();
            // The framework looks the outer element up in the configuration, and must find it in
            // every piece or in none.
            let is_found_alike = !set.is_in_set || set.forms[CONFIGURED] == set.forms[PROPOSED];
            if !is_derived || !is_found_alike {
                return None;
            }
        }
        let has_moved = |(place, key): &(usize, &Key)| {
            places[PRIOR].contains_key(*key) && set.keys[PRIOR].get(*place) != Some(*key)
        };
        let proposed = set.keys[PROPOSED].iter().enumerate();
        Some(Self {
            set,
            added: lacking(PROPOSED, PRIOR),
            removed: lacking(PRIOR, PROPOSED),
            moved: proposed.filter(has_moved).count(),
            places,
        })
    }

    fn places_of(&self, form: usize, key: &Key) -> &[usize] {
        self.places[form].get(key).map_or(&[], Vec::as_slice)
    }

    /// Where these proposed elements are, in any form.
    fn relatives(&self, proposed: &[usize]) -> BTreeSet<usize> {
        let places = [PROPOSED, CONFIGURED, PRIOR].map(|form| self.in_form(form, proposed));
        places.into_iter().flatten().collect()
    }

    fn in_form(&self, form: usize, proposed: &[usize]) -> BTreeSet<usize> {
        let keys = proposed.iter().map(|place| self.set.keys[PROPOSED][*place]);
        let keys: HashSet<_> = keys.collect();
        let places = keys.iter().flat_map(|key| self.places_of(form, key));
        places.copied().collect()
    }

    /// Only the provider knows which of the removed elements an added one is an edit of.
    fn context(&self, owned: &[usize]) -> impl Iterator<Item = usize> {
        let is_added = |place| self.added.binary_search(place).is_ok();
        let removed = owned.iter().any(is_added).then_some(&self.removed);
        let removed = removed.into_iter().flatten().copied();
        self.relatives(owned).into_iter().chain(removed)
    }

    /// Places that make any chunk differ from its prior form, if the whole set does. None if that
    /// depends on the provider's defaults.
    fn sure_change(&self) -> Option<BTreeSet<usize>> {
        let (proposed, prior) = (self.set.elements(PROPOSED), self.set.elements(PRIOR));
        if prior.is_empty() || proposed == prior {
            return Some(BTreeSet::new());
        }
        let is_new = |place: &usize| {
            let priors = self.places_of(PRIOR, &self.set.keys[PROPOSED][*place]);
            (priors.iter()).all(|other| contradicts(&proposed[*place], &prior[*other]))
        };
        match (0..proposed.len()).find(is_new) {
            Some(place) => Some(self.relatives(&[place])),
            None => Some([*self.removed.first()?].into()),
        }
    }

    /// Each chunk's own elements, and the removed ones that it is to show the provider.
    fn deal(&self) -> Vec<(Vec<usize>, BTreeSet<usize>)> {
        let (keys, count) = (&self.set.keys, chunks::count(self.set.elements(PROPOSED)));
        // Once many have moved, the cache knows few pieces, and neighbours need the least context.
        let is_shifted = self.moved > count;
        let home = |form: usize, key: &Key| match is_shifted {
            true => self.places_of(form, key)[0] * count / keys[form].len(),
            false => chunks::by_key(key, count),
        };
        let mut dealt = vec![(Vec::new(), BTreeSet::new()); count + 1];
        for (place, key) in keys[PROPOSED].iter().enumerate() {
            // So much context is sent just once.
            let is_apart =
                self.removed.len() > chunks::OBJECTS && self.places_of(PRIOR, key).is_empty();
            let chunk = if is_apart { count } else { home(PROPOSED, key) };
            dealt[chunk].0.push(place);
        }
        for place in self.removed.iter().filter(|_| self.added.is_empty()) {
            dealt[home(PRIOR, &keys[PRIOR][*place])].1.insert(*place);
        }
        dealt.retain(|(owned, removed)| !owned.is_empty() || !removed.is_empty());
        dealt
    }

    /// The chunk's places, and those of the nearest elements that it lacks on each side of a proposed
    /// one. The configuration may have another order, and so other neighbours.
    fn widened(&self, chunk: &Chunk, place: usize) -> BTreeSet<usize> {
        let (keys, mut places) = (&self.set.keys, BTreeSet::from_iter(chunk.picks.concat()));
        let held =
            HashSet::<_>::from_iter(chunk.picks[PROPOSED].iter().map(|at| keys[PROPOSED][*at]));
        for form in [PROPOSED, CONFIGURED] {
            let own = self.places_of(form, &keys[PROPOSED][place]).first();
            let (before, after) = keys[form].split_at(own.copied().unwrap_or_default());
            let lacks = |key: &&Key| !held.contains(*key);
            let nearest = [before.iter().rfind(lacks), after.iter().find(lacks)];
            for key in nearest.into_iter().flatten() {
                places.extend(self.places_of(PROPOSED, key));
            }
        }
        places
    }

    /// In a set that has a prior form, these may be the only elements that get new values.
    fn outermost_added(&self) -> BTreeSet<usize> {
        let ends = self.added.first().into_iter().chain(self.added.last());
        let has_prior = !self.set.keys[PRIOR].is_empty();
        ends.copied().filter(|_| has_prior).collect()
    }

    /// Elements from all over the set, and mostly the same ones after an edit.
    fn sample(&self) -> Vec<usize> {
        let keys = &self.set.keys[PROPOSED];
        let may_be_an_edit =
            |place| !self.removed.is_empty() && self.added.binary_search(&place).is_ok();
        let mut places: Vec<_> = (0..keys.len()).filter(|p| !may_be_an_edit(*p)).collect();
        places.sort_by_key(|place| &keys[*place].as_bytes()[16..]);
        places.truncate(SAMPLE);
        self.in_form(PROPOSED, &places).into_iter().collect()
    }

    /// Among moved elements, a chunk seems to add some and remove others. A provider may act on
    /// that, or else find that the edited set means the same as the prior one. So one chunk has the
    /// edit and nothing else that differs.
    fn edit_alone(&self, sure_change: &BTreeSet<usize>) -> Option<Chunk> {
        let (added, removed) = (self.added.len(), self.removed.len());
        let has_both = added > 0 && removed > 0;
        if self.moved == 0 || (has_both && added > removed + chunks::OBJECTS) {
            return None;
        }
        // A few stand for all of an edit that only adds, or only removes.
        let most = if has_both { usize::MAX } else { SAMPLE };
        let mut chosen = self.sample();
        chosen.extend(self.added.iter().take(most));
        chosen.extend(sure_change.range(..self.set.keys[PROPOSED].len()));
        let mut picks = [PROPOSED, CONFIGURED, PRIOR].map(|form| self.in_form(form, &chosen));
        picks[PRIOR].extend(self.removed.iter().take(most));
        Some(Chunk {
            owned: picks[PROPOSED].iter().copied().collect(),
            picks: picks.map(Vec::from_iter).into(),
            is_trial: true,
        })
    }
}

/// Whether no default can make the proposed element equal to the prior one.
fn contradicts(proposed: &Value, prior: &Value) -> bool {
    match (proposed, prior) {
        (Value::Null, _) => false,
        (Value::Object(proposed), Value::Object(prior)) => {
            (proposed.values().zip(prior.values())).any(|(new, old)| contradicts(new, old))
        }
        (Value::List(_) | Value::Set(_) | Value::Map(_), _) => {
            proposed.parts().count() != prior.parts().count()
        }
        _ => proposed != prior,
    }
}
