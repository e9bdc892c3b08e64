//! Reads and writes one provider's entries on the disk and in the remote store.

use std::time::Duration;

use tokio::task::spawn_blocking;

use super::ProviderCache;
use super::entry::Entry;
use super::key::{Kind, Slot};
use crate::profile::MissReason;

/// A running provider gets this long before the remote store is asked as well, so that no round
/// trip is paid for an answer that the provider gives faster.
pub const HEAD_START: Duration = Duration::from_millis(25);

impl ProviderCache {
    /// The error says what was wrong with an entry that was there.
    pub(super) async fn read_local(
        &self,
        kind: Kind,
        slot: Slot,
    ) -> Result<Entry, Option<MissReason>> {
        let store = self.cache.store.clone();
        let read = spawn_blocking(move || {
            let sealed = store
                .disk
                .as_ref()
                .and_then(|disk| disk.read(&slot.key.name))
                .ok_or(None)?;
            accept(kind, slot, &sealed).map_err(Some)
        });
        read.await.unwrap_or(Err(None))
    }

    pub(super) async fn read_remote(&self, kind: Kind, slot: Slot, racing: bool) -> Option<Entry> {
        let remote = self.cache.remote.as_ref()?;
        let sealed = if racing {
            tokio::time::sleep(HEAD_START).await;
            remote.read(&slot.key.name).await?
        } else {
            remote.wait_for(&slot.key.name).await?
        };
        let store = self.cache.store.clone();
        let opened = spawn_blocking(move || {
            let entry = accept(kind, slot, &sealed).ok()?;
            store.disk.as_ref()?.write(&slot.key.name, &sealed);
            Some(entry)
        });
        opened.await.ok()?.inspect(|entry| remote.saved(entry.took))
    }

    pub(super) fn write(&self, slot: Slot, entry: Entry, share: bool) {
        let cache = self.cache.clone();
        self.cache.writes.spawn_blocking(move || {
            let sealed = cache.store.write(&slot.key, &entry);
            if let Some(remote) = cache.remote.as_ref().filter(|_| share && sealed.is_some()) {
                remote.update(&slot.key.name, sealed);
            }
        });
    }

    pub(super) async fn evict(&self, slot: Slot) {
        let cache = &self.cache;
        cache.store.memory.invalidate(&slot).await;
        cache
            .store
            .disk
            .iter()
            .for_each(|disk| disk.remove(&slot.key.name));
        cache
            .remote
            .iter()
            .for_each(|remote| remote.update(&slot.key.name, None));
    }
}

fn accept(kind: Kind, slot: Slot, sealed: &[u8]) -> Result<Entry, MissReason> {
    match Entry::open(&slot.key, sealed) {
        None => Err(MissReason::Damaged),
        Some(entry) if entry.paths != slot.paths => Err(MissReason::Paths),
        Some(entry) if !entry.is_fresh(kind.lifetime()) => Err(MissReason::Expired),
        Some(entry) => Ok(entry),
    }
}
