//! One file for each rewrite. A safe one keeps the plan, the order of changes and the recorded
//! dependencies, for any values.

mod conditions;
mod dependents;
mod fan_out;
mod for_each;
mod ordering;
mod purity;

pub use self::conditions::UNSAFE_DIFFERENCES;
use crate::draft::Draft;

/// Those that move text go first, since the last has nothing to do in text that has moved.
pub fn apply(draft: &mut Draft) {
    for_each::rewrite(draft);
    conditions::rewrite(draft);
    fan_out::rewrite(draft);
}
