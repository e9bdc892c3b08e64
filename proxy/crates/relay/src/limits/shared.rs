//! A `--shared-limit`'s count across runs. Each run has one call at a time in line, so they take turns.

use std::sync::Arc;
use std::time::Duration;

use blake3::Hash;
use serde::{Deserialize, Serialize};
use tfrelay_cache::Ledger;
use tokio::time::sleep;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::rule::Bound;

/// A place that isn't renewed for so many seconds is a dead run's.
const LEASE: f64 = 4.0;
const RENEWAL: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_millis(15);
/// A wrong document can't put more calls in line.
const MOST_AHEAD: f64 = 256.0;

#[derive(Default, Serialize, Deserialize)]
struct WaitingLine {
    changed: f64,
    /// For a rate: when the next call may start.
    next: f64,
    /// For a count: each call with its last renewal. The first are in flight, and the others wait.
    places: Vec<(u64, f64)>,
}

impl WaitingLine {
    fn reserve(&mut self, interval: f64, now: f64) -> f64 {
        let set_back = (std::mem::replace(&mut self.changed, now) - now).max(0.0);
        let wait = (self.next - set_back - now).clamp(0.0, interval * MOST_AHEAD);
        self.next = now + wait + interval;
        wait
    }

    /// Returns how many are before it.
    fn renew(&mut self, id: u64, now: f64) -> usize {
        self.places
            .retain(|(other, renewed)| *other == id || (now - renewed).abs() < LEASE);
        let position = self.places.iter().position(|(other, _)| *other == id);
        match position {
            Some(position) => self.places[position].1 = now,
            None => self.places.push((id, now)),
        }
        position.unwrap_or(self.places.len() - 1)
    }
}

/// A call in flight keeps its place until the guard is dropped.
pub async fn admit(ledger: &Arc<Ledger>, name: Hash, bound: Bound) -> Option<DropGuard> {
    let most = match bound {
        Bound::InFlight(most) => most,
        Bound::Interval(interval) => {
            let reserve = |line: &mut WaitingLine, now| line.reserve(interval.as_secs_f64(), now);
            let wait = ledger.update(name, reserve).await;
            sleep(Duration::try_from_secs_f64(wait).unwrap_or_default()).await;
            return None;
        }
    };
    let (admitted, ended) = (CancellationToken::new(), CancellationToken::new());
    let guard = ended.clone().drop_guard();
    let holding = hold_place(ledger.clone(), name, most, admitted.clone(), ended);
    ledger.tasks.spawn(holding);
    admitted.cancelled().await;
    Some(guard)
}

async fn hold_place(
    ledger: Arc<Ledger>,
    name: Hash,
    most: usize,
    admitted: CancellationToken,
    ended: CancellationToken,
) {
    let id = getrandom::u64().unwrap_or_default();
    while !ended.is_cancelled() {
        let renew = |line: &mut WaitingLine, now| line.renew(id, now);
        if ledger.update(name, renew).await < most {
            admitted.cancel();
        }
        let pause = match admitted.is_cancelled() {
            true => RENEWAL,
            false => POLL,
        };
        ended.run_until_cancelled(sleep(pause)).await;
    }
    let leave = |line: &mut WaitingLine, _| line.places.retain(|(other, _)| *other != id);
    ledger.update(name, leave).await;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dead_run_loses_its_place_and_a_wrong_clock_adds_no_wait() {
        let mut line = WaitingLine::default();
        assert_eq!(
            [
                line.renew(1, 100.0),
                line.renew(2, 101.0),
                line.renew(2, 104.5)
            ],
            [0, 1, 0]
        );
        assert_eq!(line.renew(3, 7.0), 0);
        assert_eq!(
            [1e9, 1e9, 5.0].map(|now| line.reserve(2.0, now)),
            [0.0, 2.0, 4.0]
        );
    }
}
