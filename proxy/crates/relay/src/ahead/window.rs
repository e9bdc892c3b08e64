//! How many reads to have in flight. Providers retry a throttled request by themselves, so a limit
//! of the API shows only as calls that get slower, unless the log shows the requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard, watch};
use tokio::time::Instant;

const FIRST: usize = 64;
const MOST: usize = 256;
/// A read is slow when it takes this much longer than twice the quickest of its type.
const SLACK: Duration = Duration::from_millis(300);
/// Throttled reads take ever longer, so waiting a whole one would halve the window too rarely.
const LONGEST_ROUND: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct ReadWindow {
    size: watch::Sender<WindowSize>,
    /// Aliases take turns.
    admitting: Mutex<()>,
    cores_turn: Arc<Mutex<()>>,
}

/// One read's room in a window, for as long as it lives.
pub struct WindowSlot(watch::Sender<WindowSize>);

impl ReadWindow {
    pub async fn admit(&self) -> WindowSlot {
        let (_turn, mut size) = (self.admitting.lock().await, self.size.subscribe());
        drop(size.wait_for(|it| it.in_flight < it.size).await);
        self.size.send_modify(|it| it.in_flight += 1);
        WindowSlot(self.size.clone())
    }

    /// A provider waits twice as long after each refusal, so a read whose retries keep meeting a busy
    /// API ends long after all the others. So while more are in flight than a shrunken window has
    /// room for, core's own reads go one at a time. They never stop, since those in flight may be
    /// waiting for something that core has yet to do.
    pub async fn turn_for_core(&self) -> Option<OwnedMutexGuard<()>> {
        let mut size = self.size.subscribe();
        tokio::select! {
            biased;
            _ = size.wait_for(|it| it.in_flight <= it.size) => None,
            turn = self.cores_turn.clone().lock_owned() => Some(turn),
        }
    }
}

impl WindowSlot {
    /// `took` is none for a read whose time says nothing, as pacing has the API's own word.
    pub fn finish(self, type_name: &str, took: Option<Duration>) {
        self.0.send_modify(|it| match took {
            Some(took) => it.note(type_name, took),
            None => it.size = MOST.min(it.size + 1),
        });
    }
}

impl Drop for WindowSlot {
    fn drop(&mut self) {
        self.0.send_modify(|it| it.in_flight -= 1);
    }
}

struct WindowSize {
    size: usize,
    in_flight: usize,
    quickest: HashMap<String, Duration>,
    shrunk: Option<Instant>,
    /// Reads in good time since it last grew.
    credit: usize,
}

impl Default for WindowSize {
    fn default() -> Self {
        Self {
            size: FIRST,
            in_flight: 0,
            quickest: HashMap::new(),
            shrunk: None,
            credit: 0,
        }
    }
}

impl WindowSize {
    /// It doubles with each round of reads in good time. A slow one halves it, once for a round,
    /// and from then on it grows by one a round.
    fn note(&mut self, type_name: &str, took: Duration) {
        let quickest = self.quickest.entry(type_name.into()).or_insert(took);
        *quickest = took.min(*quickest);
        let (now, round) = (Instant::now(), took.min(LONGEST_ROUND));
        if took <= *quickest * 2 + SLACK {
            self.credit += 1;
            if self.shrunk.is_none() || self.credit >= self.size {
                (self.size, self.credit) = (MOST.min(self.size + 1), 0);
            }
        } else if self.shrunk.is_none_or(|shrunk| now - shrunk >= round) {
            (self.size, self.credit, self.shrunk) = (self.size.div_ceil(2), 0, Some(now));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const READ: Duration = Duration::from_millis(100);

    #[tokio::test(start_paused = true)]
    async fn grows_while_reads_keep_their_pace_and_halves_once_a_round_when_they_do_not() {
        let mut window = WindowSize::default();
        (0..FIRST).for_each(|_| window.note("quick", READ));
        window.note("slow by nature", READ * 50);
        assert_eq!(window.size, 2 * FIRST + 1);
        (0..1000).for_each(|_| window.note("quick", READ));
        assert_eq!(window.size, MOST);
        (0..10).for_each(|_| window.note("quick", READ * 10));
        assert_eq!(window.size, MOST / 2);
        tokio::time::advance(LONGEST_ROUND).await;
        window.note("quick", READ * 100);
        (0..MOST / 4).for_each(|_| window.note("quick", READ));
        assert_eq!(window.size, MOST / 4 + 1);
    }
}
