//! Lets throttled reads drain. A provider waits twice as long after each refusal, so a read whose
//! retries keep meeting a busy API ends long after all the others.

use tokio::sync::{Mutex, MutexGuard, watch};

#[derive(Default)]
pub struct Crowding {
    /// More reads are in flight than the window has room for, since it has shrunk.
    is_crowded: watch::Sender<bool>,
    turn: Mutex<()>,
}

impl Crowding {
    pub fn set(&self, is_crowded: bool) {
        self.is_crowded
            .send_if_modified(|was| std::mem::replace(was, is_crowded) != is_crowded);
    }

    /// Meanwhile core's own reads go one at a time. They never stop, since those in flight may be
    /// waiting for something that core has yet to do.
    pub async fn turn(&self) -> Option<MutexGuard<'_, ()>> {
        let mut is_crowded = self.is_crowded.subscribe();
        tokio::select! {
            biased;
            _ = is_crowded.wait_for(|is| !is) => None,
            turn = self.turn.lock() => Some(turn),
        }
    }
}
