//! What `--split-sets` did in a run.

use std::collections::BTreeMap;

use serde::Serialize;
use tfrelay_profile::Fallback;

use super::recording::Recording;

/// The calls about one set that fared alike.
#[derive(Serialize)]
pub struct SplitSet {
    pub type_name: String,
    /// Several if the calls had several, joined by commas.
    pub set: String,
    /// Of the largest.
    pub elements: u64,
    pub calls: u64,
    pub pieces: u64,
    /// Why the calls went whole, if they did.
    pub fallback: Option<Fallback>,
}

pub fn of(recording: &Recording) -> Vec<SplitSet> {
    let mut rows = BTreeMap::new();
    for call in recording.calls.iter().chain(&recording.own_calls) {
        let Some(split) = &call.split else { continue };
        let mut names = Vec::from_iter(split.sets.iter().map(|set| set.attribute.as_str()));
        names.dedup();
        let set = names.join(", ");
        let row = rows.entry((&call.type_name, set.clone(), split.fallback));
        let row = row.or_insert_with(|| SplitSet {
            type_name: call.type_name.clone(),
            set,
            elements: 0,
            calls: 0,
            pieces: 0,
            fallback: split.fallback,
        });
        let sizes = split.sets.iter().map(|set| set.elements);
        row.elements = sizes.fold(row.elements, u64::max);
        row.calls += 1;
        row.pieces += u64::from(split.pieces);
    }
    rows.into_values().collect()
}
