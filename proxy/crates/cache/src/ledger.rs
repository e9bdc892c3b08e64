//! Small documents that runs change together, each change at once or not at all. They are kept in the
//! Redis of `--remote-cache`, or else in the cache directory, or else in this run's memory. A place that
//! fails or stalls is passed over for a while, so a change always ends, and soon.

use std::collections::HashMap;
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use blake3::Hash;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::disk::open_own;
use super::remote::Redis;
use super::store::Store;

const TIMEOUT: Duration = Duration::from_secs(1);
/// In timeouts, so that a place that stays down costs a small share of a run.
const PASSED_OVER_FOR: u32 = 30;
const MOST_BYTES: u64 = 1 << 20;

/// Makes the new text of a document from the old, and the time in seconds by its place's clock.
type Change<'a> = &'a mut (dyn FnMut(&[u8], f64) -> Vec<u8> + Send);

struct Outage {
    timeout: Duration,
    until: Mutex<Option<Instant>>,
}

impl Outage {
    fn after(timeout: Duration) -> Self {
        Self {
            timeout,
            until: Mutex::default(),
        }
    }

    async fn unless_down(&self, work: impl Future<Output = Option<()>>) -> bool {
        if self
            .until
            .lock()
            .is_some_and(|until| Instant::now() < until)
        {
            return false;
        }
        let is_done = matches!(timeout(self.timeout, work).await, Ok(Some(())));
        if !is_done {
            *self.until.lock() = Some(Instant::now() + self.timeout * PASSED_OVER_FOR);
        }
        is_done
    }
}

pub struct Ledger {
    store: Option<Arc<Store>>,
    redis: Option<Redis>,
    redis_outage: Outage,
    disk_outage: Outage,
    /// Each document as this run last left it.
    memory: Mutex<HashMap<Hash, Vec<u8>>>,
    began: Instant,
    /// Changes that nobody waits for, and that the run's end should.
    pub tasks: TaskTracker,
}

impl Ledger {
    pub fn new(store: Option<Arc<Store>>) -> Arc<Self> {
        let settings = store.as_ref().map(|store| &store.settings);
        let writable = settings.filter(|it| it.secret.is_some() && !it.remote_read_only);
        let address = writable
            .and_then(|it| it.remote.as_ref())
            .filter(|it| it.is_redis());
        Arc::new(Self {
            redis: address.map(Redis::new),
            redis_outage: Outage::after(address.map_or(TIMEOUT, |it| it.timeout().max(TIMEOUT))),
            disk_outage: Outage::after(TIMEOUT),
            store,
            memory: Mutex::default(),
            began: Instant::now(),
            tasks: TaskTracker::new(),
        })
    }

    /// A keyed hash, so that it says nothing of an account.
    pub fn name(&self, parts: &[&[u8]]) -> Hash {
        let parts = [&[&b"ledger 1"[..]], parts].concat();
        match &self.store {
            Some(store) => store.keyring.digest(&parts),
            None => blake3::hash(&parts.join(&0)),
        }
    }

    /// `change` may run more than once, and the last time counts. A document that can't be read is
    /// begun anew. The time may jump either way between changes.
    pub async fn update<T, R>(&self, name: Hash, change: impl Fn(&mut T, f64) -> R + Sync) -> R
    where
        T: Default + Serialize + DeserializeOwned,
        R: Default + Send,
    {
        let (mut result, mut latest) = (R::default(), Vec::new());
        let change: Change = &mut |text, now| {
            let mut document = serde_json::from_slice(text).unwrap_or_default();
            result = change(&mut document, now);
            latest = serde_json::to_vec(&document).unwrap_or_default();
            latest.clone()
        };
        let is_shared = self
            .redis_outage
            .unless_down(self.in_redis(name, change))
            .await
            || self
                .disk_outage
                .unless_down(self.on_disk(name, change))
                .await;
        let mut memory = self.memory.lock();
        let own = memory.entry(name).or_default();
        if !is_shared {
            change(own, self.began.elapsed().as_secs_f64());
        }
        *own = latest;
        result
    }

    async fn in_redis(&self, name: Hash, change: Change<'_>) -> Option<()> {
        let (redis, path) = (self.redis.as_ref()?, format!("ledger/{name}"));
        loop {
            let (old, now) = redis.read_with_time(&path).await.ok()?;
            if redis.swap(&path, &old, &change(&old, now)).await.ok()? {
                return Some(());
            }
        }
    }

    /// The file is named like an entry, so that it is pruned and cleared like one.
    async fn on_disk(&self, name: Hash, change: Change<'_>) -> Option<()> {
        let store = self.store.as_ref()?;
        store.disk.as_ref()?.prepare_once();
        let file = open_own(&store.settings.directory, &name.to_hex()).ok()?;
        while let Err(error) = file.try_lock() {
            matches!(error, std::fs::TryLockError::WouldBlock).then_some(())?;
            sleep(Duration::from_millis(1)).await;
        }
        let mut old = Vec::new();
        (&file).take(MOST_BYTES).read_to_end(&mut old).ok()?;
        let new = change(&old, UNIX_EPOCH.elapsed().ok()?.as_secs_f64());
        file.write_all_at(&new, 0)
            .and_then(|()| file.set_len(new.len() as u64))
            .ok()?;
        // Closing isn't enough: a provider that is just being started has a copy of the descriptor.
        file.unlock().ok()
    }

    pub async fn finish(&self) {
        self.tasks.close();
        let _ = timeout(TIMEOUT, self.tasks.wait()).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{StoreSettings, testing};

    #[tokio::test(start_paused = true)]
    async fn a_place_that_takes_longer_than_its_timeout_is_passed_over_for_a_while() {
        let outage = Outage::after(Duration::from_secs(5));
        let taking = |seconds| {
            outage.unless_down(async move {
                sleep(Duration::from_secs(seconds)).await;
                Some(())
            })
        };
        assert!(taking(4).await);
        assert!(!taking(6).await);
        sleep(Duration::from_secs(149)).await;
        assert!(!taking(0).await);
        sleep(Duration::from_secs(2)).await;
        assert!(taking(0).await);
    }

    #[tokio::test(start_paused = true)]
    async fn a_redis_that_stalls_gets_the_timeout_of_its_url_and_a_second_at_least() {
        let stalled = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let directory = tempfile::tempdir().unwrap();
        for (timeout, seconds) in [("7s", 7), ("50ms", 1)] {
            let url = format!(
                "redis://{}?timeout={timeout}",
                stalled.local_addr().unwrap()
            );
            let settings = StoreSettings {
                remote: Some(url.parse().unwrap()),
                ..testing::store(directory.path()).settings.clone()
            };
            let ledger = Ledger::new(Some(Store::open(settings, 1 << 20).unwrap()));
            let began = Instant::now();
            ledger.update(ledger.name(&[]), |_: &mut u8, _| ()).await;
            assert_eq!(began.elapsed().as_secs(), seconds);
        }
    }
}
