//! Reads and writes one provider's entries on the disk and in the remote store.

use std::time::Duration;

use tokio::task::spawn_blocking;

use super::ProviderCache;
use super::entry::{Entry, NO_PATHS};
use super::key::{Kind, Slot};
use crate::profile::MissReason;
use crate::wire::Protocol;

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

    fn protocol_slot(&self, umask: u32) -> Slot {
        let environment = self.cache.environment(false).digest;
        // The entry also vouches that the provider's socket is closed to other users.
        let others_may_write = [u8::from(umask & 0o002 == 0)];
        let key = self.cache.store.keyring.key(&[
            b"protocol",
            &others_may_write,
            self.package.as_bytes(),
            environment.as_bytes(),
        ]);
        Slot {
            key,
            paths: NO_PATHS,
        }
    }

    /// Core must be told the protocol before it starts, and only a started provider says it.
    pub async fn protocol(&self, umask: u32) -> Option<Protocol> {
        let slot = self.protocol_slot(umask);
        let entry = match self.read_local(Kind::Schema, slot).await {
            Ok(entry) => entry,
            Err(_) => self.read_remote(Kind::Schema, slot, false).await?,
        };
        Protocol::from_number((*entry.message.first()?).into())
    }

    pub fn remember_protocol(&self, umask: u32, protocol: Protocol, start_took: Duration) {
        self.write(
            self.protocol_slot(umask),
            Entry::new(vec![protocol as u8].into(), start_took, NO_PATHS),
            true,
        );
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
