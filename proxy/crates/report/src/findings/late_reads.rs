//! Guesses that an API throttles, for a provider whose log shows no requests. Its retries then show
//! only as reads that take much longer than others of their type.

use tfrelay_profile::{Call, ProviderAddress};

use super::{ReadLimit, grouped};
use crate::measure::{Measured, covered_work_us, work_us};
use crate::units::{SECOND, counted};

/// Fewer may just be objects that are larger than the rest.
const MANY: u64 = 10;

/// Of the provider that lost the most. Data sources don't count, as their queries differ.
pub fn throttling(run: &Measured) -> Option<ReadLimit> {
    let calls = run.recording.calls.iter().chain(&run.recording.own_calls);
    let mut by_provider = grouped(calls, |call| {
        let is_answered = call.process.is_some() && call.status == 0;
        (call.method == "ReadResource" && is_answered).then_some(call.provider.as_str())
    });
    by_provider.retain(|provider, _| !run.services.iter().any(|it| it.provider == *provider));
    let guesses = by_provider.into_iter().filter_map(guess);
    Some(guesses.max_by_key(|(lost_us, _)| *lost_us)?.1)
}

/// With the time that the late reads lost.
fn guess((provider, mut reads): (&str, Vec<&Call>)) -> Option<(u64, ReadLimit)> {
    reads.sort_by_key(|call| (&call.type_name, provider_us(call)));
    let (mut late, mut lost_us, mut needed_us, mut total_us) = (0, 0, 0, 0);
    for of_type in reads.chunk_by(|a, b| a.type_name == b.type_name) {
        // Not the very quickest, which may have found its object gone.
        let usual = provider_us(of_type[of_type.len() / 10]);
        for took in of_type.iter().map(|call| provider_us(call)) {
            needed_us += usual;
            total_us += took;
            if took > 2 * usual + SECOND {
                late += 1;
                lost_us += took - usual;
            }
        }
    }
    if late < MANY || lost_us < total_us / 3 {
        return None;
    }
    // The reads in flight that would have done the same work in the same time, with no retry.
    let served = (needed_us / covered_work_us(&reads)).max(1);
    let evidence = format!(
        "The API seems to throttle: {} took far longer than others of their type, as when a \
         provider retries refused requests.",
        counted(late, "read"),
    );
    let advice = format!(
        "Have fewer requests refused, with --limit {}={served} or less. To gain much time, ask for \
         a higher rate limit or split the root module. A higher -parallelism won't help.",
        ProviderAddress::from(provider).short_name(),
    );
    Some((lost_us, (evidence, advice)))
}

/// Without the wait for a `--limit`.
fn provider_us(call: &Call) -> u64 {
    work_us(call) - call.limited_us
}
