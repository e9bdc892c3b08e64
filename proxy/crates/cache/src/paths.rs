//! Validators look at files, so a string that names an existing path ties an entry to that path.
//!
//! A key must not cost more than the call that it saves. So a run reads no file twice, reads little
//! of any path, and spends on paths only a part of the time that its calls take.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use blake3::{Hash, Hasher};
use parking_lot::Mutex;
use tfrelay_platform::ctime_is_reliable;
use tfrelay_wire::{Method, strings_in};

const PATH_LIMIT: usize = 4096;
/// A larger file or directory counts by its identity, which only this machine can match.
const CONTENT_LIMIT: u64 = 1 << 20;
/// A request that names a directory with more entries, at any depth, isn't cached.
const DIRECTORY_LIMIT: usize = 200;

// Costs are estimated, in nanoseconds, so that what is cached doesn't depend on the machine's load.
const ALLOWANCE: i64 = 20_000_000;
const COST_OF_ENTRY: i64 = 3_000;
const COST_OF_OPENING: i64 = 10_000;
const COST_OF_BYTE: i64 = 1;

/// Where a provider would look for a path.
pub struct Paths {
    pub directory: PathBuf,
    home: Option<PathBuf>,
    /// By the identity of the files.
    contents: Mutex<HashMap<Hash, Hash>>,
    /// What the run may still spend on directories and contents.
    credit: AtomicI64,
    clock: fn() -> SystemTime,
}

/// The paths that a request names, at one moment.
pub struct PathSnapshot {
    pub digest: Hash,
    texts: BTreeSet<String>,
}

/// A path, and all that is below it.
struct FileTree {
    root: PathBuf,
    /// In order of name.
    entries: Vec<(PathBuf, Metadata)>,
}

impl Paths {
    pub fn new(directory: &Path, home: Option<&Path>) -> Self {
        Self {
            directory: directory.into(),
            home: home.map(Into::into),
            contents: Mutex::default(),
            credit: ALLOWANCE.into(),
            clock: SystemTime::now,
        }
    }

    /// A call that took or saved this long pays for later keys.
    pub fn earn(&self, took: Duration) {
        let took = took.min(Duration::from_hours(1)).as_nanos() as i64;
        self.credit.fetch_add(took / 4, Relaxed);
    }

    /// None when the state of those paths can't be established, or not cheaply enough.
    pub fn snapshot(&self, method: &Method, request: &[u8]) -> Option<PathSnapshot> {
        // "/" is a URL's or an IAM path far more often than it is the disk.
        let plausible = |text: &str| {
            !matches!(text, "" | "/") && text.len() < PATH_LIMIT && !text.contains('\0')
        };
        let texts = strings_in(method.request, request, plausible).ok()?;
        let digest = self.digest(&texts, true)?;
        Some(PathSnapshot { digest, texts })
    }

    /// The call has been made by now, so this second look isn't refused, only charged.
    pub fn are_unchanged(&self, snapshot: &PathSnapshot) -> bool {
        self.digest(&snapshot.texts, false) == Some(snapshot.digest)
    }

    /// None unless `text` names a regular file.
    pub fn digest_file(&self, text: &str) -> Option<Hash> {
        let path = self.resolve(text);
        let metadata = path.metadata().ok().filter(Metadata::is_file)?;
        let tree = FileTree::of(path, metadata)?;
        Some(match tree.bytes() {
            ..=CONTENT_LIMIT => tree.content(),
            _ => tree.identity(),
        })
    }

    fn digest(&self, texts: &BTreeSet<String>, thrifty: bool) -> Option<Hash> {
        let may_spend = || (!thrifty || self.credit.load(Relaxed) > 0).then_some(());
        let mut hasher = Hasher::new();
        for text in texts {
            let path = self.resolve(text);
            let found = match path.metadata() {
                Ok(metadata) => {
                    if metadata.is_dir() {
                        may_spend()?;
                    }
                    let tree = FileTree::of(path, metadata);
                    let entries = tree.as_ref().map(|tree| tree.entries.len() - 1);
                    self.spend(entries.unwrap_or(DIRECTORY_LIMIT) as u64, COST_OF_ENTRY);
                    self.digest_tree(&tree?, may_spend)?
                }
                Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                    blake3::hash(b"denied")
                }
                Err(_) => continue,
            };
            hasher.update(blake3::hash(text.as_bytes()).as_bytes());
            hasher.update(found.as_bytes());
        }
        Some(hasher.finalize())
    }

    fn digest_tree(&self, tree: &FileTree, may_spend: impl Fn() -> Option<()>) -> Option<Hash> {
        let now = (self.clock)();
        let is_reliable = tree.files().all(|file| ctime_is_reliable(file, now));
        let identity = is_reliable.then(|| tree.identity());
        if tree.bytes() > CONTENT_LIMIT {
            return identity;
        }
        if let Some(known) = identity.and_then(|id| self.contents.lock().get(&id).copied()) {
            return Some(known);
        }
        may_spend()?;
        self.spend(tree.entries.len() as u64, COST_OF_OPENING);
        self.spend(tree.bytes(), COST_OF_BYTE);
        let content = tree.content();
        self.contents.lock().extend(identity.zip(Some(content)));
        Some(content)
    }

    fn spend(&self, count: u64, cost: i64) {
        self.credit.fetch_sub(count as i64 * cost, Relaxed);
    }

    fn resolve(&self, text: &str) -> PathBuf {
        let local = text.strip_prefix("file://").unwrap_or(text);
        match (&self.home, text.strip_prefix("~/")) {
            (Some(home), Some(rest)) => home.join(rest),
            _ => self.directory.join(local),
        }
    }
}

impl FileTree {
    fn of(root: PathBuf, metadata: Metadata) -> Option<Self> {
        let is_directory = metadata.is_dir();
        let mut entries = vec![(root.clone(), metadata)];
        if is_directory {
            let walk = walkdir::WalkDir::new(&root).min_depth(1).follow_links(true);
            let below = walk.into_iter().take(DIRECTORY_LIMIT + 1);
            let below = below.collect::<Result<Vec<_>, _>>().ok()?;
            if below.len() > DIRECTORY_LIMIT {
                return None;
            }
            for path in below.into_iter().map(walkdir::DirEntry::into_path) {
                let metadata = path.metadata().ok()?;
                entries.push((path, metadata));
            }
            entries.sort_by(|(a, _), (b, _)| a.as_os_str().cmp(b.as_os_str()));
        }
        Some(Self { root, entries })
    }

    fn files(&self) -> impl Iterator<Item = &Metadata> {
        let all = self.entries.iter().map(|(_, metadata)| metadata);
        all.filter(|metadata| metadata.is_file())
    }

    fn bytes(&self) -> u64 {
        self.files().map(Metadata::len).fold(0, u64::saturating_add)
    }

    /// Changes whenever a file does: no program can set a ctime.
    fn identity(&self) -> Hash {
        self.digest(|_, file, hasher| {
            let times = [file.ctime(), file.ctime_nsec()].map(|time| time as u64);
            for number in [file.dev(), file.ino(), file.len()].iter().chain(&times) {
                hasher.update(&number.to_le_bytes());
            }
        })
    }

    fn content(&self) -> Hash {
        self.digest(|path, file, hasher| {
            let mut content = Hasher::new();
            // It is read no further than its size, since it may grow for ever.
            let read = std::fs::File::open(path)
                .and_then(|opened| content.update_reader(opened.take(file.len())).map(drop));
            hasher.update(content.finalize().as_bytes());
            hasher.update(&[read.is_ok().into()]);
        })
    }

    /// Names and modes, and what `add_file` takes of each regular file. Others may never end.
    fn digest(&self, add_file: impl Fn(&Path, &Metadata, &mut Hasher)) -> Hash {
        let mut hasher = Hasher::new();
        for (path, metadata) in &self.entries {
            let name = path.as_os_str().as_bytes();
            hasher.update(name.get(self.root.as_os_str().len()..).unwrap_or(name));
            hasher.update(&[0]).update(&metadata.mode().to_le_bytes());
            if metadata.is_file() {
                add_file(path, metadata, &mut hasher);
            }
        }
        hasher.finalize()
    }
}

#[cfg(test)]
mod tests;
