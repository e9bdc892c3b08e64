//! How long a run may still wait for the remote store. Waits that overlap count once.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

struct BudgetState {
    left: Duration,
    most: Duration,
    waiters: usize,
    /// When `left` was last brought up to date.
    since: Instant,
}

pub struct WaitBudget(Mutex<BudgetState>);

impl WaitBudget {
    pub fn new(left: Duration) -> Self {
        Self(Mutex::new(BudgetState {
            left,
            most: left,
            waiters: 0,
            since: Instant::now(),
        }))
    }

    /// None if the budget runs out first.
    pub async fn spend<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        struct Waiting<'a>(&'a WaitBudget);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.update(|state| state.waiters -= 1);
            }
        }
        let left = self.update(|state| state.waiters += 1);
        let _waiting = Waiting(self);
        tokio::time::timeout(left, work).await.ok()
    }

    /// A hit pays back the time that it saved, up to the first amount.
    pub fn refund(&self, saved: Duration) {
        self.update(|state| state.left = state.left.saturating_add(saved).min(state.most));
    }

    fn update(&self, change: impl FnOnce(&mut BudgetState)) -> Duration {
        let mut state = self.0.lock();
        let now = Instant::now();
        if state.waiters > 0 {
            state.left = state.left.saturating_sub(now - state.since);
        }
        state.since = now;
        change(&mut state);
        state.left
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_waiting_counts_and_overlaps_count_once() {
        let (budget, step) = (
            WaitBudget::new(Duration::from_millis(1000)),
            Duration::from_millis(400),
        );
        assert_eq!(
            tokio::join!(budget.spend(sleep(step)), budget.spend(sleep(step))),
            (Some(()), Some(()))
        );
        sleep(step * 10).await;
        assert_eq!(budget.spend(sleep(step)).await, Some(()));
        let start = Instant::now();
        assert_eq!(budget.spend(sleep(step)).await, None);
        assert_eq!(start.elapsed(), step / 2);
    }
}
