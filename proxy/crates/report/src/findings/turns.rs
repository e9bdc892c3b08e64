//! Tells calls that are served one at a time from calls that are merely slow.

use tfrelay_profile::Call;

use crate::measure::{provider_span, provider_us, span};
use crate::sums::covered;
use crate::units::{MILLISECOND, ratio};

/// Fewer can end at even steps by chance.
const ENOUGH: usize = 8;

/// The time for each, if these calls of one type took turns. Several were at the provider
/// together, yet they ended at even steps, each about as long as the quickest took in all. Calls
/// that run side by side end far closer together than any of them takes.
pub fn step_us(calls: &[&Call]) -> Option<u64> {
    if calls.len() < ENOUGH {
        return None;
    }
    let mut ends = Vec::from_iter(calls.iter().map(|call| span(call).end));
    ends.sort_unstable();
    let mut steps = Vec::from_iter(ends.windows(2).map(|pair| pair[1] - pair[0]));
    steps.sort_unstable();
    let step = steps[steps.len() / 2];
    let even = steps.iter().filter(|it| it.abs_diff(step) <= step / 2);
    let is_even = step >= 10 * MILLISECOND && even.count() * 5 >= steps.len() * 4;
    let times = calls.iter().map(|call| provider_us(call));
    // The first may also have had to connect or to log in.
    let quickest = ratio(times.clone().min()?, step);
    let together = ratio(
        times.sum(),
        covered(calls.iter().map(|it| provider_span(it))),
    );
    (is_even && (0.5..=3.0).contains(&quickest) && together >= 2.5 * quickest.max(1.0))
        .then_some(step)
}
