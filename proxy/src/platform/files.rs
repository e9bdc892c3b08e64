//! Files that only their user can reach.

use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

pub fn create_private_directory(path: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path)
}
