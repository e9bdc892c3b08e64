//! Remembers which protocol a package speaks.

use std::time::Duration;

use super::ProviderCache;
use super::entry::{Entry, NO_PATHS};
use super::key::{Kind, Slot};
use crate::wire::Protocol;

impl ProviderCache {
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
