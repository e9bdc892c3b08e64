//! Joins log entries into batches, flushed by size, by time and at the end.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

const BATCH_BYTES: usize = 64 << 10;
const BATCH_DELAY: Duration = Duration::from_millis(50);

/// The queue is short, so a slow reader slows the provider down, as it would without the relay.
pub fn batches() -> (mpsc::Sender<String>, Batches) {
    let (sender, entries) = mpsc::channel(16);
    (sender, Batches(entries))
}

pub struct Batches(mpsc::Receiver<String>);

impl Batches {
    /// None when every sender is gone.
    pub async fn next(&mut self) -> Option<Vec<u8>> {
        let mut batch = self.0.recv().await?.into_bytes();
        let deadline = Instant::now() + BATCH_DELAY;
        while batch.len() < BATCH_BYTES
            && let Ok(Some(entry)) = timeout_at(deadline, self.0.recv()).await
        {
            batch.extend(entry.bytes());
        }
        Some(batch)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn flushes_by_time_by_size_and_at_the_end() {
        let (sender, mut batches) = batches();
        let start = Instant::now();
        sender.send("a\n".into()).await.unwrap();
        sender.send("b\n".into()).await.unwrap();
        assert_eq!(batches.next().await.unwrap(), b"a\nb\n");
        assert_eq!(start.elapsed(), BATCH_DELAY);

        sender.send("c".repeat(BATCH_BYTES)).await.unwrap();
        sender.send("d\n".into()).await.unwrap();
        drop(sender);
        assert_eq!(batches.next().await.unwrap().len(), BATCH_BYTES);
        assert_eq!(batches.next().await.unwrap(), b"d\n");
        assert_eq!(batches.next().await, None);
        assert_eq!(start.elapsed(), BATCH_DELAY);
    }
}
