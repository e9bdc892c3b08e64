//! Validators look at files, so a string that names an existing path ties an entry to that path.

use std::fs::Metadata;
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use blake3::{Hash, Hasher};

use crate::wire::{Method, strings_in};

const PATH_LIMIT: usize = 4096;
/// A larger file counts by its identity, which only this machine can match.
const CONTENT_LIMIT: u64 = 1 << 20;
/// A request that names a directory with more entries, at any depth, isn't cached.
const DIRECTORY_LIMIT: usize = 200;

/// Where a provider would look for a path.
#[derive(Clone)]
pub struct Paths {
    pub directory: PathBuf,
    pub home: Option<PathBuf>,
}

impl Paths {
    /// None when the state of those paths can't be established.
    pub fn digest(&self, method: &Method, request: &[u8]) -> Option<Hash> {
        // "/" is a URL's or an IAM path far more often than it is the disk.
        let plausible = |text: &str| {
            !matches!(text, "" | "/") && text.len() < PATH_LIMIT && !text.contains('\0')
        };
        let mut hasher = Hasher::new();
        for text in strings_in(method.request, request, plausible).ok()? {
            let path = self.resolve(&text);
            let found = match path.metadata() {
                Ok(metadata) if metadata.is_dir() => digest_directory(&path)?,
                Ok(metadata) => digest_leaf(&path, &metadata),
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    blake3::hash(b"denied")
                }
                Err(_) => continue,
            };
            hasher
                .update(blake3::hash(text.as_bytes()).as_bytes())
                .update(found.as_bytes());
        }
        Some(hasher.finalize())
    }

    /// None unless `text` names a regular file.
    pub fn digest_file(&self, text: &str) -> Option<Hash> {
        let path = self.resolve(text);
        Some(digest_leaf(
            &path,
            &path.metadata().ok().filter(Metadata::is_file)?,
        ))
    }

    fn resolve(&self, text: &str) -> PathBuf {
        match (&self.home, text.strip_prefix("~/")) {
            (Some(home), Some(rest)) => home.join(rest),
            _ => self
                .directory
                .join(text.strip_prefix("file://").unwrap_or(text)),
        }
    }
}

fn digest_leaf(path: &Path, metadata: &Metadata) -> Hash {
    let mut hasher = Hasher::new();
    hasher.update(&metadata.mode().to_le_bytes());
    // Only a regular file is opened, and read no further than its size: others may never end.
    if metadata.is_file() && metadata.len() <= CONTENT_LIMIT {
        let read = std::fs::File::open(path)
            .and_then(|file| hasher.update_reader(file.take(metadata.len())).map(drop));
        hasher.update(&[read.is_ok().into()]);
    } else if metadata.is_file() {
        for number in [
            metadata.ino() as i64,
            metadata.len() as i64,
            metadata.ctime(),
            metadata.ctime_nsec(),
        ] {
            hasher.update(&number.to_le_bytes());
        }
    }
    hasher.finalize()
}

fn digest_directory(directory: &Path) -> Option<Hash> {
    let walk = walkdir::WalkDir::new(directory)
        .follow_links(true)
        .into_iter();
    let mut entries = walk
        .take(DIRECTORY_LIMIT + 2)
        .collect::<Result<Vec<_>, _>>()
        .ok()?;
    // The first is the directory itself.
    if entries.len() > DIRECTORY_LIMIT + 1 {
        return None;
    }
    entries.sort_by(|a, b| a.path().cmp(b.path()));
    let mut hasher = Hasher::new();
    for entry in entries {
        hasher
            .update(
                entry
                    .path()
                    .strip_prefix(directory)
                    .ok()?
                    .as_os_str()
                    .as_bytes(),
            )
            .update(&[0]);
        hasher.update(digest_leaf(entry.path(), &entry.path().metadata().ok()?).as_bytes());
    }
    Some(hasher.finalize())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::Protocol;
    use crate::wire::testing::{object, validation};

    fn digest(root: &Path, text: &str) -> Option<Hash> {
        let method =
            Method::find(Protocol::Six, "/tfplugin6.Provider/ValidateResourceConfig").unwrap();
        let paths = Paths {
            directory: root.into(),
            home: Some(root.into()),
        };
        paths.digest(method, &validation("a", &object([("file", text.into())])))
    }

    #[test]
    fn follows_a_file_that_appears_changes_and_goes() {
        for text in ["é d/key", "~/é d/key", "file://é d/key", "é d"] {
            let root = tempfile::tempdir().unwrap();
            let file = root.path().join("é d/key");
            std::fs::create_dir(file.parent().unwrap()).unwrap();
            let absent = digest(root.path(), text).unwrap();
            let [one, two, again] = ["one", "two", "one"].map(|content| {
                std::fs::write(&file, content).unwrap();
                digest(root.path(), text).unwrap()
            });
            std::fs::remove_file(&file).unwrap();
            assert!(absent != one && one != two && one == again, "{text}");
            assert_eq!(digest(root.path(), text), Some(absent));
        }
    }

    #[test]
    fn follows_a_file_too_large_to_read() {
        let root = tempfile::tempdir().unwrap();
        let file = std::fs::File::create(root.path().join("large")).unwrap();
        file.set_len(CONTENT_LIMIT + 1).unwrap();
        let before = digest(root.path(), "large");
        assert_eq!(digest(root.path(), "large"), before);
        file.set_len(CONTENT_LIMIT + 2).unwrap();
        assert_ne!(digest(root.path(), "large"), before);
    }

    #[test]
    fn a_large_directory_is_not_cached_and_a_device_is_not_read() {
        let root = tempfile::tempdir().unwrap();
        for number in 0..DIRECTORY_LIMIT {
            std::fs::write(root.path().join(number.to_string()), "").unwrap();
        }
        assert!(digest(root.path(), ".").is_some());
        std::fs::write(root.path().join("one more"), "").unwrap();
        assert_eq!(digest(root.path(), "."), None);
        assert!(digest(root.path(), "/dev/zero").is_some());
    }
}
