//! Files that only their user can reach.

use std::fs::{DirBuilder, Metadata};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Whether any write after `now` is sure to change the file's ctime. One within the same tick of
/// the file system's clock leaves it as it is.
pub fn ctime_is_reliable(file: &Metadata, now: SystemTime) -> bool {
    let tick = Duration::from_millis(if file.ctime_nsec() == 0 { 2000 } else { 20 });
    let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    SystemTime::UNIX_EPOCH + changed + tick < now
}
