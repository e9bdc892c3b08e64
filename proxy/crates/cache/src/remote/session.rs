//! One run's use of the store. After its first fault the run does without.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use blake3::Hash;
use tfrelay_profile::{RemoteCache, RemoteState};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::address::RemoteAddress;
use super::bucket::BucketClient;
use super::budget::WaitBudget;
use super::redis::Redis;

const PARALLEL_UPLOADS: usize = 8;

enum RemoteBackend {
    Redis(Box<Redis>),
    Bucket(Arc<BucketClient>),
}

impl RemoteBackend {
    async fn read(&self, name: &Hash) -> Result<Option<Vec<u8>>, RemoteState> {
        match self {
            Self::Redis(redis) => redis.read(&path(name)).await,
            Self::Bucket(bucket) => bucket.read(&path(name)).await,
        }
    }

    async fn update(&self, name: &Hash, sealed: Option<Vec<u8>>) -> Result<(), RemoteState> {
        match self {
            Self::Redis(redis) => redis.update(&path(name), sealed).await,
            Self::Bucket(bucket) => bucket.update(&path(name), sealed).await,
        }
    }

    /// Returns once a credential process is running, or once none is.
    async fn until_credentials_are_pending(&self, pending: bool) {
        match self {
            Self::Redis(_) => std::future::pending().await,
            Self::Bucket(bucket) => {
                let mut running = bucket.credential_processes.subscribe();
                let _ = running.wait_for(|count| (*count > 0) == pending).await;
            }
        }
    }
}

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum RemoteWarning {
    #[error("the remote cache {0}, so this run did without it")]
    GivenUp(RemoteState),
    #[error("the remote cache {0}, so nothing more was stored in it")]
    UploadsStopped(RemoteState),
}

pub struct RemoteReport {
    pub record: RemoteCache,
    pub warning: Option<RemoteWarning>,
}

pub struct RemoteSession {
    backend: RemoteBackend,
    read_only: bool,
    /// Tells this secret's entries from another's, and says nothing else about the secret.
    mark: Hash,
    budget: WaitBudget,
    given_up: CancellationToken,
    /// A store that refuses writes may still serve reads.
    uploads_over: CancellationToken,
    fault: OnceLock<RemoteWarning>,
    asked: AtomicBool,
    found: AtomicBool,
    uploaded: AtomicBool,
    uploads: TaskTracker,
    upload_turns: Semaphore,
}

impl RemoteSession {
    /// `bucket` keeps a bucket's client for later runs.
    pub fn new(
        address: &RemoteAddress,
        read_only: bool,
        mark: Hash,
        bucket: &OnceLock<Arc<BucketClient>>,
    ) -> Arc<Self> {
        let given_up = CancellationToken::new();
        let client = || BucketClient::new(address).into();
        Arc::new(Self {
            backend: match address.is_redis() {
                true => RemoteBackend::Redis(Redis::new(address).into()),
                false => RemoteBackend::Bucket(bucket.get_or_init(client).clone()),
            },
            read_only,
            mark,
            budget: WaitBudget::new(address.timeout()),
            uploads_over: given_up.child_token(),
            given_up,
            fault: OnceLock::new(),
            asked: false.into(),
            found: false.into(),
            uploaded: false.into(),
            uploads: TaskTracker::new(),
            upload_turns: Semaphore::new(PARALLEL_UPLOADS),
        })
    }

    /// For a caller that waits for nothing else meanwhile.
    pub async fn wait_for(&self, name: &Hash) -> Option<Vec<u8>> {
        let read = self.within_budget(self.read(name)).await;
        if read.is_none() {
            self.give_up(RemoteState::TooSlow);
        }
        read.flatten()
    }

    /// Without a deadline, for a caller that races it against the provider.
    pub async fn read(&self, name: &Hash) -> Option<Vec<u8>> {
        let reading = self.given_up.run_until_cancelled(self.backend.read(name));
        let read = reading.await?.inspect_err(|state| self.give_up(*state));
        self.asked.store(true, Relaxed);
        read.ok()?.inspect(|_| self.found.store(true, Relaxed))
    }

    pub fn saved(&self, time: Duration) {
        self.budget.refund(time);
    }

    /// Writes in the background. None deletes the entry.
    pub fn update(self: &Arc<Self>, name: &Hash, sealed: Option<Vec<u8>>) {
        if self.read_only || self.uploads_over.is_cancelled() {
            return;
        }
        self.uploaded.store(true, Relaxed);
        let (remote, name) = (self.clone(), *name);
        self.uploads.spawn(async move {
            let upload = async {
                let _turn = remote.upload_turns.acquire().await;
                remote.backend.update(&name, sealed).await
            };
            if let Some(Err(state)) = remote.uploads_over.run_until_cancelled(upload).await {
                let was_read = remote.asked.load(Relaxed);
                let state = match state {
                    RemoteState::Denied if was_read => RemoteState::WriteDenied,
                    state => state,
                };
                let _ = remote.fault.set(RemoteWarning::UploadsStopped(state));
                remote.uploads_over.cancel();
            }
        });
    }

    /// Waits for uploads while the budget lasts.
    pub async fn finish(&self) -> RemoteReport {
        self.uploads.close();
        if !self.given_up.is_cancelled() && self.within_budget(self.uploads.wait()).await.is_none()
        {
            self.give_up(RemoteState::TooSlow);
        }
        let (warning, asked) = (self.fault.get().copied(), self.asked.load(Relaxed));
        let state = match warning {
            Some(RemoteWarning::GivenUp(state) | RemoteWarning::UploadsStopped(state)) => state,
            None if !asked && !self.uploaded.load(Relaxed) => RemoteState::NotAsked,
            None if self.found.load(Relaxed) => RemoteState::Fine,
            None => match self.within_budget(self.has_another_mark()).await {
                Some(true) => RemoteState::OtherSecret,
                _ => RemoteState::Fine,
            },
        };
        self.given_up.cancel();
        let read_only = self.read_only;
        let record = RemoteCache { state, read_only };
        RemoteReport { record, warning }
    }

    /// Names under another secret can't be guessed, so the last run that found nothing and filled
    /// the store leaves its mark under a name that all know.
    async fn has_another_mark(&self) -> bool {
        let (name, ours) = (blake3::hash(b"mark"), self.mark.as_bytes());
        let found = self.backend.read(&name).await.ok().flatten();
        if self.uploaded.load(Relaxed) && found.as_deref() != Some(ours) {
            let _ = self.backend.update(&name, Some(ours.into())).await;
        }
        found.is_some_and(|mark| mark != ours)
    }

    /// None if the budget runs out first. A credential process has a deadline of its own, and its
    /// time isn't the store's.
    async fn within_budget<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                done = self.budget.spend(&mut work) => return done,
                () = self.backend.until_credentials_are_pending(true) => {}
            }
            tokio::select! {
                done = &mut work => return Some(done),
                () = self.backend.until_credentials_are_pending(false) => {}
            }
        }
    }

    fn give_up(&self, state: RemoteState) {
        let _ = self.fault.set(RemoteWarning::GivenUp(state));
        self.given_up.cancel();
    }
}

fn path(name: &Hash) -> String {
    format!("tfrelay-v1/{name}")
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn the_time_of_a_credential_process_is_not_the_stores() {
        let (address, bucket) = ("s3://unused".parse().unwrap(), OnceLock::new());
        let session = RemoteSession::new(&address, false, blake3::hash(b""), &bucket);
        let processes = bucket.get().unwrap().credential_processes.clone();
        let long = Duration::from_secs(3);
        let logging_in = async {
            processes.send_replace(1);
            sleep(long).await;
            processes.send_replace(0);
            sleep(long / 10).await;
        };
        assert_eq!(session.within_budget(logging_in).await, Some(()));
        assert_eq!(session.within_budget(sleep(long)).await, None);
    }
}
