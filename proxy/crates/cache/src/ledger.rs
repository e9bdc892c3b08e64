//! Small documents that runs change together, each change at once or not at all. They are kept in the
//! Redis of `--remote-cache`, or else in the cache directory, or else in this run's memory. A place that
//! fails or stalls is passed over for a while, so a change always ends, and soon.

use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use blake3::Hash;
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tfrelay_platform::create_private_directory;
use tfrelay_profile::RemoteState;
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::task::TaskTracker;

use super::disk::{ENTRIES, open_own};
use super::remote::Redis;
use super::store::Store;

const TIMEOUT: Duration = Duration::from_secs(1);
/// In timeouts, so that a place that stays down costs a small share of a run.
const PASSED_OVER_FOR: u32 = 30;
const MOST_BYTES: u64 = 1 << 20;

/// Makes the new text of a document from the old, and the time in seconds by its place's clock.
type Change<'a> = &'a mut (dyn FnMut(&[u8], f64) -> Vec<u8> + Send);

/// Why a change didn't reach all the runs that it was meant for. The texts follow an option's name.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
pub enum Unshared {
    #[error("holds only on this machine, because Redis {0}")]
    Redis(RemoteState),
    #[error(
        "holds only on this machine, because Redis refuses it (check the credentials, and that GET, TIME and EVAL are allowed)"
    )]
    RedisCommand,
    #[error("holds only on this machine, because --remote-cache-read-only is set")]
    ReadOnly,
    #[error("holds only within this run, because the cache directory can't be used")]
    Disk,
}

struct Outage {
    timeout: Duration,
    stalled: Unshared,
    until: Mutex<Option<(Instant, Unshared)>>,
}

impl Outage {
    fn after(timeout: Duration, stalled: Unshared) -> Self {
        let until = Mutex::default();
        Self {
            timeout,
            stalled,
            until,
        }
    }

    async fn unless_down(
        &self,
        work: impl Future<Output = Result<(), Unshared>>,
    ) -> Result<(), Unshared> {
        if let Some((_, problem)) = self.until.lock().filter(|it| Instant::now() < it.0) {
            return Err(problem);
        }
        // A place that fails at once costs little to try again.
        let (problem, pause) = match timeout(self.timeout, work).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(problem)) => (problem, TIMEOUT),
            Err(_) => (self.stalled, self.timeout * PASSED_OVER_FOR),
        };
        *self.until.lock() = Some((Instant::now() + pause, problem));
        Err(problem)
    }
}

pub struct Ledger {
    store: Option<Arc<Store>>,
    /// None if the user has named none.
    redis: Option<Result<Redis, Unshared>>,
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
        let address = settings.and_then(|it| it.remote.as_ref());
        let address = address.filter(|it| it.is_redis());
        let redis = settings
            .zip(address)
            .map(|(settings, address)| match settings.secret {
                None => Err(Unshared::Redis(RemoteState::NoSecret)),
                _ if settings.remote_read_only => Err(Unshared::ReadOnly),
                _ => Ok(Redis::new(address)),
            });
        let patience = address.map_or(TIMEOUT, |it| it.timeout().max(TIMEOUT));
        Arc::new(Self {
            redis,
            redis_outage: Outage::after(patience, Unshared::Redis(RemoteState::TooSlow)),
            disk_outage: Outage::after(TIMEOUT, Unshared::Disk),
            store,
            memory: Mutex::default(),
            began: Instant::now(),
            tasks: TaskTracker::new(),
        })
    }

    /// A keyed hash, so that it says nothing of an account.
    pub fn name(&self, parts: &[&[u8]]) -> Hash {
        let parts = [&[&b"ledger 2"[..]], parts].concat();
        match &self.store {
            Some(store) => store.keyring.digest(&parts),
            None => blake3::hash(&parts.join(&0)),
        }
    }

    /// `change` may run more than once, and the last time counts. A document that can't be read is
    /// begun anew. The time may jump either way between changes.
    pub async fn update<T, R>(
        &self,
        name: Hash,
        change: impl Fn(&mut T, f64) -> R + Sync,
    ) -> (R, Option<Unshared>)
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
        let in_redis = match &self.redis {
            Some(Ok(redis)) => Some(
                self.redis_outage
                    .unless_down(in_redis(redis, name, change))
                    .await,
            ),
            Some(Err(problem)) => Some(Err(*problem)),
            None => None,
        };
        let on_disk = match in_redis {
            Some(Ok(())) => Ok(()),
            _ => {
                let on_disk = async { self.on_disk(name, change).await.ok_or(Unshared::Disk) };
                self.disk_outage.unless_down(on_disk).await
            }
        };
        let mut memory = self.memory.lock();
        let own = memory.entry(name).or_default();
        if on_disk.is_err() {
            change(own, self.began.elapsed().as_secs_f64());
        }
        *own = latest;
        (result, on_disk.err().or(in_redis.and_then(Result::err)))
    }

    /// Tries a change, for `doctor`.
    pub async fn problem(&self) -> Option<Unshared> {
        let flip = |trial: &mut bool, _| *trial = !*trial;
        self.update(self.name(&[b"trial"]), flip).await.1
    }

    /// The file is named like an entry, so that it is pruned and cleared like one.
    async fn on_disk(&self, name: Hash, change: Change<'_>) -> Option<()> {
        let (file, old) = loop {
            let store = self.store.clone()?;
            match spawn_blocking(move || read_locked(&store, name))
                .await
                .ok()?
            {
                Err(TryLockError::WouldBlock) => sleep(Duration::from_millis(1)).await,
                locked => break locked.ok()?,
            }
        };
        let new = change(&old, UNIX_EPOCH.elapsed().ok()?.as_secs_f64());
        let write = move || {
            file.write_all_at(&new, 0)?;
            file.set_len(new.len() as u64)?;
            // Closing isn't enough: a provider that is just being started has a copy of the descriptor.
            file.unlock()
        };
        spawn_blocking(write).await.ok()?.ok()
    }

    pub async fn finish(&self) {
        self.tasks.close();
        let _ = timeout(TIMEOUT, self.tasks.wait()).await;
    }
}

async fn in_redis(redis: &Redis, name: Hash, change: Change<'_>) -> Result<(), Unshared> {
    let (path, mut may_reconnect) = (format!("ledger/{name}"), true);
    loop {
        let swapped = match redis.read_with_time(&path).await {
            Ok((old, now)) => redis.swap(&path, &old, &change(&old, now)).await,
            Err(state) => Err(state),
        };
        match swapped {
            Ok(true) => return Ok(()),
            Ok(false) => {}
            Err(RemoteState::Unreachable) if std::mem::take(&mut may_reconnect) => {
                redis.disconnect()
            }
            Err(RemoteState::Failed | RemoteState::Denied) => return Err(Unshared::RedisCommand),
            Err(state) => return Err(Unshared::Redis(state)),
        }
    }
}

fn read_locked(store: &Store, name: Hash) -> Result<(File, Vec<u8>), TryLockError> {
    let (directory, name) = (&store.settings.directory, name.to_hex());
    let disk = store
        .disk
        .as_ref()
        .ok_or(TryLockError::Error(ErrorKind::NotFound.into()))?;
    disk.prepare_once();
    // The directory may have been deleted since.
    let file = open_own(directory, &name).or_else(|_| {
        create_private_directory(&directory.join(ENTRIES))?;
        open_own(directory, &name)
    });
    let (file, mut text) = (file.map_err(TryLockError::Error)?, Vec::new());
    file.try_lock()?;
    let read = (&file).take(MOST_BYTES).read_to_end(&mut text);
    read.map(|_| (file, text)).map_err(TryLockError::Error)
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;
    use crate::{StoreSettings, testing};

    #[tokio::test(start_paused = true)]
    async fn a_place_that_takes_longer_than_its_timeout_is_passed_over_for_a_while() {
        let outage = Outage::after(Duration::from_secs(5), Unshared::Disk);
        let taking = |seconds| {
            outage
                .unless_down(async move {
                    sleep(Duration::from_secs(seconds)).await;
                    Ok(())
                })
                .map(|outcome| outcome.is_ok())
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
