//! A server's spare processes: started ahead of a run, never called, and handed out once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::{Host, Launch, Process};

struct Spare {
    launch: Launch,
    process: Process,
    started: Instant,
}

pub struct Spares {
    /// Oldest first. A spare that is dropped is killed.
    waiting: Mutex<VecDeque<Spare>>,
    limit: usize,
    lifetime: Duration,
}

impl Spares {
    pub fn new(limit: usize, lifetime: Duration) -> Self {
        Self {
            waiting: Mutex::default(),
            limit,
            lifetime,
        }
    }

    pub fn take(&self, launch: &Launch) -> Option<Process> {
        self.expire();
        let mut waiting = self.waiting.lock();
        let index = waiting.iter().position(|spare| spare.launch == *launch)?;
        waiting.remove(index).map(|spare| spare.process)
    }

    /// Brings the spares for `launch` up to `count`, at the cost of the oldest others.
    pub fn replenish(&self, launch: &Launch, count: usize, host: &Arc<Host>) {
        let mut waiting = self.waiting.lock();
        let present = waiting.iter().filter(|it| it.launch == *launch).count();
        for _ in present..count.min(self.limit) {
            if waiting.len() >= self.limit {
                let other = waiting.iter().position(|spare| spare.launch != *launch);
                waiting.remove(other.unwrap_or(0));
            }
            if let Ok(process) = Process::spawn(launch, host) {
                waiting.push_back(Spare {
                    launch: launch.clone(),
                    process,
                    started: Instant::now(),
                });
            }
        }
    }

    pub fn expire(&self) {
        let usable =
            |spare: &Spare| spare.started.elapsed() < self.lifetime && spare.process.is_sound();
        self.waiting.lock().retain(usable);
    }

    pub async fn stop(&self) {
        let spares = std::mem::take(&mut *self.waiting.lock());
        join_all(spares.iter().map(|spare| spare.process.stop())).await;
    }
}
