//! Entries as files. A file appears whole or not at all, and runs take no lock to read or write.

use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

use blake3::Hash;
use tfrelay_platform::create_private_directory;

use super::entry::SEALED_LIMIT;

/// Another format gets another directory.
pub const ENTRIES: &str = "entries-v1";
/// Below that, the answers for `--reuse-reads`.
pub const READS: &str = "reads";
pub const PARTIAL_PREFIX: &str = ".tfrelay-partial";
const TAG: &str =
    "Signature: 8a477f597d28d172789f06886806bc55\n# tfrelay's cache. Backups can skip it.\n";
const BLOCK: u64 = 4096;
const GENERATION: &str = "generation";

/// Changes whenever entries are evicted or cleared, so that every server can forget them too.
/// None while the directory can't be written.
pub type Generation = Option<[u8; 16]>;

pub struct Disk {
    directory: PathBuf,
    /// Tells this key's entries from another's, and says nothing else about the key.
    key_mark: Hash,
    prepared: OnceLock<()>,
    /// Until the end of the run whose first write replaced that key's mark.
    found_another_key: AtomicBool,
    written: AtomicU64,
    failed: AtomicBool,
}

impl Disk {
    pub fn new(directory: &Path, key_mark: Hash) -> Self {
        Self {
            directory: directory.into(),
            key_mark,
            prepared: OnceLock::new(),
            found_another_key: AtomicBool::new(false),
            written: AtomicU64::new(0),
            failed: AtomicBool::new(false),
        }
    }

    pub fn read(&self, name: &Hash) -> Option<Vec<u8>> {
        let path = self.path(name);
        let metadata = path.metadata().ok().filter(std::fs::Metadata::is_file)?;
        let length = metadata.len().min(SEALED_LIMIT);
        let file = std::fs::File::open(path).ok()?;
        let mut sealed = Vec::with_capacity(length as usize);
        (&file).take(length).read_to_end(&mut sealed).ok()?;
        // Eviction goes by this time.
        let _ = file.set_modified(SystemTime::now());
        Some(sealed)
    }

    /// There is no fsync: an entry torn by a crash fails to open, and is a miss.
    pub fn write(&self, name: &Hash, sealed: &[u8]) {
        self.prepare_once();
        let result = write_whole(&self.path(name), sealed);
        self.count(&result, sealed);
        self.failed.store(result.is_err(), Relaxed);
    }

    /// For a stored read, whose modification time says when it expires.
    pub fn write_expiring(&self, path: &Path, sealed: &[u8], expires: SystemTime) {
        self.prepare_once();
        self.count(&write_dated(path, sealed, Some(expires)), sealed);
    }

    fn count(&self, result: &io::Result<()>, sealed: &[u8]) {
        if result.is_ok() {
            let bytes = (sealed.len() as u64).next_multiple_of(BLOCK);
            self.written.fetch_add(bytes, Relaxed);
        }
    }

    pub fn prepare_once(&self) {
        self.prepared.get_or_init(|| drop(self.prepare()));
    }

    pub fn remove(&self, name: &Hash) {
        let _ = std::fs::remove_file(self.path(name));
    }

    /// Returns the bytes written since the last run ended.
    pub fn end_run(&self) -> u64 {
        self.found_another_key.store(false, Relaxed);
        self.written.swap(0, Relaxed)
    }

    pub fn is_unwritable(&self) -> bool {
        self.failed.load(Relaxed)
    }

    pub fn was_written_under_another_key(&self) -> bool {
        self.found_another_key.load(Relaxed)
    }

    /// Reads a file, before any write replaces it.
    pub fn check_mark(&self) {
        let ours = self.key_mark.to_hex();
        if std::fs::read(self.mark_path()).is_ok_and(|mark| mark != ours.as_bytes()) {
            self.found_another_key.store(true, Relaxed);
        }
    }

    fn prepare(&self) -> io::Result<()> {
        self.check_mark();
        let entries = self.directory.join(ENTRIES);
        create_private_directory(&entries)?;
        // A directory that holds other things too must stay in its owner's backups.
        let ours = |entry: std::fs::DirEntry| {
            let name = entry.file_name().to_string_lossy().into_owned();
            [ENTRIES, "profiles", "CACHEDIR.TAG"].contains(&name.as_str())
                || name.starts_with(PARTIAL_PREFIX)
        };
        let tag = match self.directory.read_dir()?.flatten().all(ours) {
            true => self.directory.join("CACHEDIR.TAG"),
            false => entries.join("CACHEDIR.TAG"),
        };
        if !tag.exists() {
            write_whole(&tag, TAG.as_bytes())?;
        }
        write_whole(&self.mark_path(), self.key_mark.to_hex().as_bytes())
    }

    fn mark_path(&self) -> PathBuf {
        self.directory.join(ENTRIES).join("key-mark")
    }

    fn path(&self, name: &Hash) -> PathBuf {
        self.directory.join(ENTRIES).join(name.to_hex().as_str())
    }
}

/// Begins a generation if there is none.
pub fn generation(directory: &Path) -> Generation {
    let path = directory.join(ENTRIES).join(GENERATION);
    let read = || {
        path.is_file().then_some(())?;
        std::fs::read(&path).ok()?.try_into().ok()
    };
    read().or_else(|| {
        let mut random = [0; 16];
        getrandom::fill(&mut random).ok()?;
        write_whole(&path, &random).ok().map(|()| random)
    })
}

/// Comes after the entries have gone, so that no run reads one into the next generation.
pub fn end_generation(directory: &Path) {
    let _ = std::fs::remove_file(directory.join(ENTRIES).join(GENERATION));
}

/// Opens or makes one of the small files beside the entries.
pub fn open_own(directory: &Path, name: &str) -> io::Result<std::fs::File> {
    std::fs::File::options()
        .read(true)
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .custom_flags(libc::O_NOFOLLOW)
        .open(directory.join(ENTRIES).join(name))
}

fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_dated(path, bytes, None)
}

fn write_dated(path: &Path, bytes: &[u8], modified: Option<SystemTime>) -> io::Result<()> {
    let directory = path.parent().unwrap_or(path);
    // `cache clear` or the user may have removed it since.
    create_private_directory(directory)?;
    let mut file = tempfile::Builder::new()
        .prefix(PARTIAL_PREFIX)
        .tempfile_in(directory)?;
    file.write_all(bytes)?;
    modified.map_or(Ok(()), |time| file.as_file().set_modified(time))?;
    file.persist(path).map(drop).map_err(|error| error.error)
}
