//! An entry, and its sealed form: the format's mark, a nonce, and XChaCha20-Poly1305 over the rest.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use blake3::Hash;
use bytes::{Buf, BufMut, Bytes};
use chacha20poly1305::XChaCha20Poly1305;
use chacha20poly1305::aead::{Aead, KeyInit, Payload};

use super::keyring::EntryKey;

/// Of a stored read.
pub const LONGEST_REUSE: Duration = Duration::from_hours(24);
/// The last byte is the format's version.
const MARK: &[u8] = b"tfrelay\x01";
const NONCE: usize = 24;
/// The largest schema, and room to spare.
pub const SEALED_LIMIT: u64 = 80 << 20;
/// Machines that share a cache disagree a little about the time.
const CLOCK_SKEW: Duration = Duration::from_secs(300);

pub const NO_PATHS: Hash = Hash::from_bytes([0; 32]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    Schema,
    Validation,
    Plan,
}

impl EntryKind {
    /// The clock and the network can't be part of a key, so entries expire.
    pub fn lifetime(self) -> Duration {
        Duration::from_hours(match self {
            Self::Schema => 7 * 24,
            Self::Validation => 24,
            Self::Plan => 1,
        })
    }
}

/// Where a call's answer is kept. The state of the paths is inside the entry, not in its name, so
/// that a miss can say that a file changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AnswerKey {
    pub entry: EntryKey,
    pub paths: Hash,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CacheEntry {
    pub created: SystemTime,
    /// How long the provider took.
    pub took: Duration,
    /// The state of the files that the request names.
    pub paths: Hash,
    pub message: Bytes,
}

impl CacheEntry {
    pub fn new(message: Bytes, took: Duration, paths: Hash) -> Self {
        Self {
            created: SystemTime::now(),
            took,
            paths,
            message,
        }
    }

    pub fn is_fresh(&self, lifetime: Duration) -> bool {
        match self.created.elapsed() {
            Ok(age) => age < lifetime,
            Err(ahead) => ahead.duration() < CLOCK_SKEW,
        }
    }

    pub fn seal(&self, key: &EntryKey) -> Option<Vec<u8>> {
        let mut plain = Vec::new();
        plain.put_u64(self.created.duration_since(UNIX_EPOCH).ok()?.as_secs());
        plain.put_u64(self.took.as_micros() as u64);
        plain.put_slice(self.paths.as_bytes());
        plain.put_slice(&lz4_flex::compress_prepend_size(&self.message));

        let mut nonce = [0; NONCE];
        getrandom::fill(&mut nonce).ok()?;
        let sealed = cipher(key).encrypt(&nonce.into(), marked(&plain)).ok()?;
        Some([MARK, &nonce, &sealed].concat())
    }

    /// None for anything that was not sealed under this very key, in this format.
    pub fn open(key: &EntryKey, sealed: &[u8]) -> Option<Self> {
        let (nonce, sealed) = sealed.strip_prefix(MARK)?.split_first_chunk::<NONCE>()?;
        let plain = cipher(key).decrypt(&(*nonce).into(), marked(sealed)).ok()?;
        let mut plain = plain.as_slice();
        let created = UNIX_EPOCH.checked_add(Duration::from_secs(plain.try_get_u64().ok()?))?;
        let took = Duration::from_micros(plain.try_get_u64().ok()?);
        let (paths, compressed) = plain.split_first_chunk()?;
        if u64::from(u32::from_le_bytes(*compressed.first_chunk()?)) > SEALED_LIMIT {
            return None;
        }
        Some(Self {
            created,
            took,
            paths: Hash::from_bytes(*paths),
            message: lz4_flex::decompress_size_prepended(compressed).ok()?.into(),
        })
    }
}

/// The format's mark is authenticated along with the message.
fn marked(msg: &[u8]) -> Payload<'_, 'static> {
    Payload { msg, aad: MARK }
}

fn cipher(key: &EntryKey) -> XChaCha20Poly1305 {
    XChaCha20Poly1305::new(&(*key.seal.as_bytes()).into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::keyring::Keyring;

    fn entry(message: &[u8]) -> CacheEntry {
        let created = UNIX_EPOCH + Duration::from_secs(1_700_000_000);
        CacheEntry {
            created,
            ..CacheEntry::new(
                message.to_vec().into(),
                Duration::from_micros(5),
                blake3::hash(b"p"),
            )
        }
    }

    fn key(secret: &str, request: &str) -> EntryKey {
        Keyring::from_secret(secret.as_bytes()).key(&[request.as_bytes()])
    }

    proptest! {
        #![proptest_config(tfrelay_wire::testing::seeded())]

        #[test]
        fn opens_whole_or_not_at_all(message in any::<Vec<u8>>(), at in any::<prop::sample::Index>(), bit in 0u8..8) {
            let key = key("secret", "request");
            let mut sealed = entry(&message).seal(&key).unwrap();
            prop_assert_eq!(CacheEntry::open(&key, &sealed), Some(entry(&message)));
            let at = at.index(sealed.len());
            prop_assert_eq!(CacheEntry::open(&key, &sealed[..at]), None);
            sealed[at] ^= 1u8 << bit;
            prop_assert_eq!(CacheEntry::open(&key, &sealed), None);
        }
    }

    #[test]
    fn opening_takes_both_the_secret_and_the_request() {
        let sealed = entry(b"value").seal(&key("secret", "request")).unwrap();
        assert!(!sealed.windows(5).any(|bytes| bytes == b"value"));
        assert_eq!(CacheEntry::open(&key("other", "request"), &sealed), None);
        assert_eq!(CacheEntry::open(&key("secret", "other"), &sealed), None);
    }

    #[test]
    fn an_entry_from_the_far_future_is_not_fresh() {
        let hour = Duration::from_secs(3600);
        let made = |created| {
            CacheEntry {
                created,
                ..entry(b"")
            }
            .is_fresh(hour)
        };
        let now = SystemTime::now();
        assert_eq!(
            [now - hour / 2, now - hour * 2, now + hour / 60, now + hour].map(made),
            [true, false, true, false]
        );
    }
}
