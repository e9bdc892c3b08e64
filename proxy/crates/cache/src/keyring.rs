//! The master key, from which every entry's name and sealing key derive. It is never in the cache.

use std::io::{self, Write};
use std::path::Path;

use blake3::Hash;
use tfrelay_platform::create_private_directory;

#[derive(Clone)]
pub struct Keyring([u8; 32]);

/// What finds an entry, and what opens it. Neither can be had without the request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryKey {
    pub name: Hash,
    pub seal: Hash,
}

impl Keyring {
    pub fn from_secret(secret: &[u8]) -> Self {
        Self(blake3::derive_key("tfrelay cache, format 1", secret))
    }

    /// Makes the file on first use. When runs race, the first one's key stands. An empty file,
    /// such as a full disk or a CI cache leaves, opens no entry and is replaced.
    pub fn from_file(path: &Path) -> io::Result<Self> {
        let is_blank = fs_err::read(path).is_ok_and(|secret| secret.trim_ascii().is_empty());
        if is_blank || !path.exists() {
            let directory = path.parent().unwrap_or(path);
            create_private_directory(directory)?;
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(hex::encode(Self::random()?.0).as_bytes())?;
            file.as_file().sync_all()?;
            let _ = match is_blank {
                true => file.persist(path),
                false => file.persist_noclobber(path),
            };
        }
        match fs_err::read(path)?.trim_ascii() {
            [] => Err(io::Error::other(format!("{} is empty", path.display()))),
            secret => Ok(Self::from_secret(secret)),
        }
    }

    pub fn random() -> io::Result<Self> {
        let mut key = [0; 32];
        getrandom::fill(&mut key).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(Self(key))
    }

    /// Parts are kept apart by their lengths.
    pub fn digest(&self, parts: &[&[u8]]) -> Hash {
        let mut hasher = blake3::Hasher::new_keyed(&self.0);
        for part in parts {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        hasher.finalize()
    }

    pub fn key(&self, parts: &[&[u8]]) -> EntryKey {
        let digest = self.digest(parts);
        let derive = |purpose: &[u8]| blake3::keyed_hash(digest.as_bytes(), purpose);
        let (name, seal) = (derive(b"name"), derive(b"seal"));
        EntryKey { name, seal }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_key_file_is_replaced_by_a_lasting_key() {
        for content in ["", "\r\n"] {
            let directory = tempfile::tempdir().unwrap();
            let path = directory.path().join("key");
            std::fs::write(&path, content).unwrap();
            let [first, second] = [(); 2].map(|()| Keyring::from_file(&path).unwrap().0);
            assert_eq!(first, second);
            assert_ne!(first, Keyring::from_secret(b"").0);
        }
    }
}
