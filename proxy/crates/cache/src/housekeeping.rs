//! Keeps the cache within its size. Only files with tfrelay's own names, in its own subdirectory,
//! are ever deleted.

use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::disk::{ENTRIES, PARTIAL_PREFIX, READS, end_generation, open_own};
use super::entry::{EntryKind, LONGEST_REUSE};

/// No write takes this long, so an older partial file is a killed run's.
const ABANDONED: Duration = Duration::from_mins(10);
/// Killed runs leave the running total short, so it is counted afresh this often.
const RECOUNT_SECONDS: u64 = 24 * 3600;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DiskUsage {
    pub entries: u64,
    pub bytes: u64,
}

impl DiskUsage {
    fn add(&mut self, file: &OwnFile) {
        self.entries += u64::from(!file.partial);
        self.bytes += file.bytes;
    }
}

struct OwnFile {
    path: PathBuf,
    bytes: u64,
    unused_for: Duration,
    modified: SystemTime,
    partial: bool,
}

pub fn usage(directory: &Path) -> io::Result<DiskUsage> {
    let (mut usage, entries) = (DiskUsage::default(), directory.join(ENTRIES));
    for files in [own_files(&entries)?, own_files(&entries.join(READS))?] {
        files.iter().for_each(|file| usage.add(file));
    }
    Ok(usage)
}

/// Removes what has expired, then the least recently used beyond `limit`. Returns what went.
pub fn prune(directory: &Path, limit: u64) -> io::Result<DiskUsage> {
    let (mut kept, mut removed) = (0, prune_reads(directory, false)?);
    let mut files = own_files(&directory.join(ENTRIES))?;
    files.extend(own_files(&directory.join(ENTRIES).join(READS))?);
    // An entry that could never fit goes first, and takes no others with it.
    files.sort_by_key(|file| (file.bytes > limit, file.unused_for));
    for file in files {
        let stale = match file.partial {
            true => file.unused_for > ABANDONED,
            false => file.unused_for > EntryKind::Schema.lifetime(),
        };
        kept += if stale { 0 } else { file.bytes };
        if stale || kept > limit || limit == 0 {
            match fs_err::remove_file(&file.path) {
                Ok(()) => removed.add(&file),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(removed)
}

/// Removes the stored reads that have expired, or all.
pub fn prune_reads(directory: &Path, all: bool) -> io::Result<DiskUsage> {
    let (mut removed, now) = (DiskUsage::default(), SystemTime::now());
    for file in own_files(&directory.join(ENTRIES).join(READS))? {
        let has_expired = match file.partial {
            true => file.unused_for > ABANDONED,
            // A later time than any run sets comes from a wrong clock.
            false => !(now..now + LONGEST_REUSE + ABANDONED).contains(&file.modified),
        };
        if (all || has_expired) && fs_err::remove_file(&file.path).is_ok() {
            removed.add(&file);
        }
    }
    Ok(removed)
}

/// Whether any read is stored for `--reuse-reads`.
pub fn has_reads(directory: &Path) -> bool {
    let reads = directory.join(ENTRIES).join(READS).read_dir();
    reads.is_ok_and(|mut reads| reads.next().is_some())
}

/// Removes every entry, from the memory of servers too.
pub fn clear(directory: &Path) -> io::Result<DiskUsage> {
    let removed = prune(directory, 0);
    end_generation(directory);
    removed
}

/// Adds a run's writes to a running total, so that few runs have to list the directory.
pub(super) fn account(directory: &Path, written: u64, limit: u64) -> io::Result<()> {
    let mut ledger = open_own(directory, "usage")?;
    // A stopped process may hold the lock, and must not hold up this one.
    let pause = |_: &_| std::thread::sleep(Duration::from_millis(5));
    let locked = (0..20).any(|_| ledger.try_lock().inspect_err(pause).is_ok());
    let mut bytes = [[0; 8]; 2];
    let known = locked && ledger.read_exact(bytes.as_flattened_mut()).is_ok();
    let [total, mut counted] = bytes.map(u64::from_le_bytes);
    let mut total = total.saturating_add(written);

    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    if !known || total > limit || now.abs_diff(counted) > RECOUNT_SECONDS {
        // With a tenth to spare, the next runs need not prune again.
        let over = usage(directory)?.bytes > limit;
        prune(directory, if over { limit - limit / 10 } else { limit })?;
        (total, counted) = (usage(directory)?.bytes, now);
    }
    ledger.write_all_at([total, counted].map(u64::to_le_bytes).as_flattened(), 0)
}

fn own_files(directory: &Path) -> io::Result<Vec<OwnFile>> {
    let entries = match fs_err::read_dir(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let now = SystemTime::now();
    let own = |entry: fs_err::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let partial = name.starts_with(PARTIAL_PREFIX);
        // This doesn't follow links.
        let metadata = entry.metadata().ok().filter(std::fs::Metadata::is_file)?;
        let modified = metadata.modified().ok();
        // A stored read's modification time is still to come, so it counts from when it was written.
        let written = UNIX_EPOCH + Duration::from_secs(metadata.ctime().try_into().unwrap_or(0));
        let used = modified.filter(|used| *used <= now).unwrap_or(written);
        let unused_for = now.duration_since(used).ok();
        (partial || blake3::Hash::from_hex(&name).is_ok()).then(|| OwnFile {
            path: entry.path(),
            bytes: metadata.len().max(metadata.blocks() * 512),
            modified: modified.unwrap_or(UNIX_EPOCH),
            unused_for: unused_for.unwrap_or_default(),
            partial,
        })
    };
    Ok(entries.flatten().filter_map(own).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::Disk;

    const SIZE: usize = 64 << 10;

    /// CacheEntry 0 is the newest, and each further one an hour older.
    fn filled(directory: &Path, count: u8) -> (Disk, Vec<blake3::Hash>) {
        let disk = Disk::new(directory, blake3::hash(b""));
        let names: Vec<_> = (0..count).map(|number| blake3::hash(&[number])).collect();
        for (age, name) in (1..).zip(&names) {
            disk.write(name, &[1; SIZE]);
            let file =
                std::fs::File::open(directory.join(ENTRIES).join(name.to_hex().as_str())).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_hours(age))
                .unwrap();
        }
        (disk, names)
    }

    #[test]
    fn evicts_the_least_recently_used() {
        let directory = tempfile::tempdir().unwrap();
        let (disk, names) = filled(directory.path(), 4);
        disk.read(&names[3]).unwrap();
        account(directory.path(), disk.end_run(), SIZE as u64 * 5 / 2).unwrap();
        assert_eq!(
            Vec::from_iter(names.iter().map(|name| disk.read(name).is_some())),
            [true, false, false, true]
        );
    }

    #[test]
    fn clearing_spares_what_is_not_an_entry() {
        let directory = tempfile::tempdir().unwrap();
        let (root, hex) = (directory.path(), "a".repeat(64));
        let (outside, inside) = (root.join(&hex), root.join(ENTRIES).join("notes.txt"));
        std::fs::write(&outside, "mine").unwrap();
        filled(root, 2);
        std::fs::write(&inside, "mine").unwrap();
        std::os::unix::fs::symlink(&outside, root.join(ENTRIES).join(&hex)).unwrap();
        assert_eq!(clear(root).unwrap().entries, 2);
        assert!(outside.exists() && inside.exists());
        assert!(
            !root.join("CACHEDIR.TAG").exists() && root.join(ENTRIES).join("CACHEDIR.TAG").exists()
        );
    }
}
