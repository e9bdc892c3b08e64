//! Groups records, and adds up times that overlap.

use std::collections::BTreeMap;
use std::ops::Range;

/// The wall time during which at least one of the spans ran.
pub fn covered(spans: impl IntoIterator<Item = Range<u64>>) -> u64 {
    let mut spans: Vec<_> = spans.into_iter().collect();
    spans.sort_unstable_by_key(|span| span.start);
    let (mut total, mut reached) = (0, 0);
    for span in spans {
        total += span.end.saturating_sub(span.start.max(reached));
        reached = reached.max(span.end);
    }
    total
}

/// The items that have a key, by that key.
pub fn grouped<'a, T, K: Ord>(
    items: impl IntoIterator<Item = &'a T>,
    key: impl Fn(&'a T) -> Option<K>,
) -> BTreeMap<K, Vec<&'a T>> {
    let mut groups: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for item in items {
        if let Some(key) = key(item) {
            groups.entry(key).or_default().push(item);
        }
    }
    groups
}
