//! An unpacked provider package: its executable, and the hash by which the lock file knows it.

use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::SystemTime;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};
use tfrelay_platform::ctime_is_reliable;
use tfrelay_profile::ProviderAddress;

/// Go's directory hash, as the lock file writes it: `h1:` and base64.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PackageHash(pub String);

impl PackageHash {
    /// Core checks nothing when the lock file has no hash. A `zh:` hash is of an archive, and never
    /// matches.
    pub fn is_allowed_by(&self, hashes: &[String]) -> bool {
        hashes.is_empty() || hashes.contains(&self.0)
    }
}

/// The files of a package at one moment.
pub struct PackageListing {
    root: PathBuf,
    /// Relative to the root, in Go's order.
    files: Vec<PathBuf>,
    /// Changes whenever any file does: no program can set a ctime.
    pub identity: blake3::Hash,
    pub bytes: u64,
    /// Whether any later write is sure to change the identity.
    pub is_reliable: bool,
}

impl PackageListing {
    pub fn read(package: &Path, now: SystemTime) -> io::Result<Self> {
        let root = fs_err::canonicalize(package)?;
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(&root).min_depth(1) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                let relative = entry.path().strip_prefix(&root);
                files.push(relative.map_err(io::Error::other)?.to_owned());
            }
        }
        files.sort_by(|a, b| a.as_os_str().as_bytes().cmp(b.as_os_str().as_bytes()));

        let (mut identity, mut bytes, mut is_reliable) = (blake3::Hasher::new(), 0, true);
        for file in &files {
            let name = file.as_os_str().as_bytes();
            let stat = fs_err::metadata(root.join(file))?;
            if !stat.is_file() || name.contains(&b'\n') {
                let problem = format!("{} can't be hashed", file.display());
                return Err(io::Error::other(problem));
            }
            identity.update(name).update(&[0]);
            for number in [stat.dev(), stat.ino(), stat.size()] {
                identity.update(&number.to_le_bytes());
            }
            identity.update(&stat.mtime().to_le_bytes());
            identity.update(&stat.mtime_nsec().to_le_bytes());
            identity.update(&stat.ctime().to_le_bytes());
            identity.update(&stat.ctime_nsec().to_le_bytes());
            is_reliable &= ctime_is_reliable(&stat, now);
            bytes += stat.size();
        }
        Ok(Self {
            root,
            files,
            identity: identity.finalize(),
            bytes,
            is_reliable,
        })
    }

    /// Reads every file, and fails if one changes meanwhile.
    pub fn hash(&self) -> io::Result<PackageHash> {
        let mut summary = Sha256::new();
        for file in &self.files {
            summary.update(hex::encode(hash_file(&self.root.join(file))?));
            summary.update(b"  ");
            summary.update(file.as_os_str().as_bytes());
            summary.update(b"\n");
        }
        if Self::read(&self.root, SystemTime::now())?.identity != self.identity {
            return Err(io::Error::other("the package changed while it was read"));
        }
        let encoded = BASE64_STANDARD.encode(summary.finalize());
        Ok(PackageHash(format!("h1:{encoded}")))
    }

    /// The name of the file that core would run for the provider of this address.
    pub fn executable(&self, address: &ProviderAddress) -> Option<&Path> {
        let prefix = format!("terraform-provider-{}", address.short_name());
        self.files.iter().map(PathBuf::as_path).find(|file| {
            let rest = file.as_os_str().as_bytes().strip_prefix(prefix.as_bytes());
            file.components().count() == 1 && matches!(rest, Some([] | [b'_' | b'.', ..]))
        })
    }
}

/// Reads on a second thread: with SHA instructions, copying a gigabyte takes a fair part of the
/// time that hashing it does.
fn hash_file(path: &Path) -> io::Result<[u8; 32]> {
    const BLOCK: u64 = 1 << 20;
    let mut file = fs_err::File::open(path)?;
    let (filled, to_hash) = mpsc::channel::<Vec<u8>>();
    let (emptied, to_fill) = mpsc::channel();
    for _ in 0..4 {
        let _ = emptied.send(Vec::with_capacity(BLOCK as usize));
    }
    std::thread::scope(|scope| {
        let reader = scope.spawn(move || {
            for mut block in to_fill {
                block.clear();
                let length = file.file_mut().take(BLOCK).read_to_end(&mut block)?;
                if length == 0 || filled.send(block).is_err() {
                    break;
                }
            }
            io::Result::Ok(())
        });
        let mut hasher = Sha256::new();
        for block in to_hash {
            hasher.update(&block);
            let _ = emptied.send(block);
        }
        reader
            .join()
            .map_err(|_| io::Error::other("reading failed"))??;
        Ok(hasher.finalize().into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn package(files: &[(&str, &str)]) -> tempfile::TempDir {
        let directory = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = directory.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        directory
    }

    #[test]
    fn hashes_as_go_does() {
        // From sha256sum over the files in byte order, where "a.txt" comes before "a/b".
        let package = package(&[("a/b", "one"), ("a.txt", "two")]);
        let hash = PackageListing::read(package.path(), SystemTime::now())
            .unwrap()
            .hash()
            .unwrap();
        assert_eq!(hash.0, "h1:1m+szREq4iRpOmmErTgMy0cilYnlMEMsxCIZw6EPvuo=");
    }

    #[test]
    fn an_edit_that_keeps_size_and_mtime_changes_the_identity() {
        let package = package(&[("file", "one")]);
        let path = package.path().join("file");
        let mut listings = std::iter::repeat_with(|| {
            PackageListing::read(package.path(), SystemTime::now()).unwrap()
        });
        let before = listings.find(|listing| listing.is_reliable).unwrap();
        let modified = path.metadata().unwrap().modified().unwrap();
        std::fs::write(&path, "two").unwrap();
        std::fs::File::open(&path)
            .unwrap()
            .set_modified(modified)
            .unwrap();
        assert_ne!(listings.next().unwrap().identity, before.identity);
        assert!(before.hash().is_err());
    }

    #[test]
    fn picks_the_executable_as_core_does() {
        let names = [
            "terraform-provider-a-b",
            "terraform-provider-a.d/x",
            "terraform-provider-a_v1",
            "terraform-provider-a_v2",
        ];
        let package = package(&names.map(|name| (name, "")));
        let listing = PackageListing::read(package.path(), SystemTime::now()).unwrap();
        assert_eq!(
            listing.executable(&"host/name/a".into()),
            Some(Path::new("terraform-provider-a_v1"))
        );
        assert_eq!(listing.executable(&"host/name/b".into()), None);
    }
}
