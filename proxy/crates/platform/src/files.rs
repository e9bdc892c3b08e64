//! Directories that are private or locked, and the clock of files.

use std::fs::{DirBuilder, File, Metadata, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// An advisory lock, which leaves no file and ends with its process. Gives up after `patience`.
pub fn lock_directory(path: &Path, patience: Duration) -> io::Result<File> {
    let (directory, began) = (File::open(path)?, Instant::now());
    loop {
        match directory.try_lock() {
            Ok(()) => return Ok(directory),
            Err(TryLockError::WouldBlock) if began.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(10));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// Whether any write after `now` is sure to change the file's ctime. One within the same tick of
/// the file system's clock leaves it as it is.
pub fn ctime_is_reliable(file: &Metadata, now: SystemTime) -> bool {
    let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH + changed + tick < now
}
