//! An unpacked provider package: its executable, and the hash by which the lock file knows it.

use crate::address::ProviderAddress;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aho_corasick::AhoCorasick;
use base64::Engine;
use sha2::{Digest, Sha256};

const SEARCH_BLOCK: u64 = 256 << 10;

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
pub struct Listing {
    root: PathBuf,
    /// Relative to the root, in Go's order.
    files: Vec<PathBuf>,
    /// Changes whenever any file does: no program can set a ctime.
    pub identity: blake3::Hash,
    pub bytes: u64,
    /// A write within one tick of the file system's clock leaves the ctime as it is.
    pub settled: bool,
}

impl Listing {
    pub fn read(package: &Path) -> io::Result<Self> {
        let root = fs_err::canonicalize(package)?;
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(&root).min_depth(1) {
            let entry = entry?;
            if !entry.file_type().is_dir() {
                files.push(
                    entry
                        .path()
                        .strip_prefix(&root)
                        .map_err(io::Error::other)?
                        .to_owned(),
                );
            }
        }
        files.sort_by(|a, b| a.as_os_str().as_bytes().cmp(b.as_os_str().as_bytes()));

        let now = SystemTime::now();
        let (mut identity, mut bytes, mut settled) = (blake3::Hasher::new(), 0, true);
        for file in &files {
            let (name, stat) = (
                file.as_os_str().as_bytes(),
                fs_err::metadata(root.join(file))?,
            );
            if !stat.is_file() || name.contains(&b'\n') {
                return Err(io::Error::other(format!(
                    "{} can't be hashed",
                    file.display()
                )));
            }
            identity.update(name).update(&[0]);
            let times = [
                stat.mtime(),
                stat.mtime_nsec(),
                stat.ctime(),
                stat.ctime_nsec(),
            ];
            for number in [stat.dev(), stat.ino(), stat.size()]
                .into_iter()
                .chain(times.map(|time| time as u64))
            {
                identity.update(&number.to_le_bytes());
            }
            let tick = Duration::from_millis(if stat.ctime_nsec() == 0 { 2000 } else { 20 });
            settled &= UNIX_EPOCH
                + Duration::new(stat.ctime().max(0) as u64, stat.ctime_nsec() as u32)
                + tick
                < now;
            bytes += stat.size();
        }
        Ok(Self {
            root,
            files,
            identity: identity.finalize(),
            bytes,
            settled,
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
        self.check_unchanged()?;
        let encoded = base64::engine::general_purpose::STANDARD.encode(summary.finalize());
        Ok(PackageHash(format!("h1:{encoded}")))
    }

    /// Tells for each text whether some file holds it, in one pass. Fails if a file has changed
    /// since the listing, or once `give_up` says so.
    pub fn search(&self, texts: &[&str], give_up: impl Fn() -> bool) -> io::Result<Vec<bool>> {
        let mut found = vec![false; texts.len()];
        let overlap = texts.iter().map(|text| text.len()).max().unwrap_or(0);
        let mut finder = None;
        for file in &self.files {
            let (mut file, mut block) = (fs_err::File::open(self.root.join(file))?, Vec::new());
            while found.contains(&false)
                && file.file_mut().take(SEARCH_BLOCK).read_to_end(&mut block)? > 0
            {
                if give_up() {
                    return Err(io::ErrorKind::Interrupted.into());
                }
                find(texts, &block, &mut found, &mut finder)?;
                block.drain(..block.len().saturating_sub(overlap));
            }
        }
        self.check_unchanged().map(|()| found)
    }

    fn check_unchanged(&self) -> io::Result<()> {
        match Self::read(&self.root)?.identity == self.identity {
            true => Ok(()),
            false => Err(io::Error::other("the package changed while it was read")),
        }
    }

    /// The name of the file that core would run for the provider of this address.
    pub fn executable(&self, address: &ProviderAddress) -> Option<&Path> {
        let prefix = format!("terraform-provider-{}", address.short_name());
        let mut top_level = self
            .files
            .iter()
            .filter(|file| file.components().count() == 1);
        let found = top_level.find(|file| {
            let rest = file.as_os_str().as_bytes().strip_prefix(prefix.as_bytes());
            matches!(rest, Some([] | [b'_' | b'.', ..]))
        });
        found.map(PathBuf::as_path)
    }
}

/// `finder` looks for the texts that are still missing, so it is made anew after each find.
fn find(
    texts: &[&str],
    block: &[u8],
    found: &mut [bool],
    finder: &mut Option<AhoCorasick>,
) -> io::Result<()> {
    let missing: Vec<_> = (0..texts.len()).filter(|at| !found[*at]).collect();
    let current = match finder.take() {
        Some(current) => current,
        // Only this kind of match gets the vectorised search.
        None => AhoCorasick::builder()
            .match_kind(aho_corasick::MatchKind::LeftmostFirst)
            .build(missing.iter().map(|at| texts[*at]))
            .map_err(io::Error::other)?,
    };
    if !current.is_match(block) {
        *finder = Some(current);
        return Ok(());
    }
    // One text may lie within another.
    let all = AhoCorasick::new(missing.iter().map(|at| texts[*at])).map_err(io::Error::other)?;
    for text in all.find_overlapping_iter(block) {
        found[missing[text.pattern()]] = true;
    }
    Ok(())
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
                if file.file_mut().take(BLOCK).read_to_end(&mut block)? == 0
                    || filled.send(block).is_err()
                {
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
        let hash = Listing::read(package.path()).unwrap().hash().unwrap();
        assert_eq!(hash.0, "h1:1m+szREq4iRpOmmErTgMy0cilYnlMEMsxCIZw6EPvuo=");
    }

    #[test]
    fn an_edit_that_keeps_size_and_mtime_changes_the_identity() {
        let package = package(&[("file", "one")]);
        let path = package.path().join("file");
        let mut listings = std::iter::repeat_with(|| Listing::read(package.path()).unwrap());
        let before = listings.find(|listing| listing.settled).unwrap();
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
    fn finds_texts_within_each_other_across_blocks_and_in_any_file() {
        let padding = ".".repeat(SEARCH_BLOCK as usize - 3);
        let package = package(&[("a", &format!("{padding}xAWS_REGIONxEND")), ("b/c", "LAST")]);
        let listing = Listing::read(package.path()).unwrap();
        let texts = ["AWS_REGION", "REGION", "AWS", "LAST", "ENDLAST", "aws"];
        let found = listing.search(&texts, || false).unwrap();
        assert_eq!(found, [true, true, true, true, false, false]);
        assert!(listing.search(&texts, || true).is_err());
        std::fs::write(package.path().join("a"), "").unwrap();
        assert!(listing.search(&texts, || false).is_err());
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
        let listing = Listing::read(package.path()).unwrap();
        assert_eq!(
            listing.executable(&"host/name/a".into()),
            Some(Path::new("terraform-provider-a_v1"))
        );
        assert_eq!(listing.executable(&"host/name/b".into()), None);
    }
}
