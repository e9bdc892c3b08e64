//! Finds the unit of a copy that Terragrunt made below a `--download-dir`. Only the copy's path tells
//! of it: `DOWNLOAD_DIR/HASH/HASH`, of which the first is the SHA-1 of the unit's path.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use sha1::{Digest, Sha1};
use tfrelay_platform::process::ancestor_named;
use tfrelay_profile::unit_of;
use walkdir::{DirEntry, WalkDir};

/// The search ends after so many files and directories.
const MOST_ENTRIES: usize = 200_000;

/// None unless this is such a copy, and Terragrunt has started this process.
pub fn unit_of_download(directory: &Path) -> Option<PathBuf> {
    let copy = ancestor_with(directory, ".terragrunt-source-version")?;
    let hash = copy.parent()?.file_name()?.as_bytes();
    let hash = BASE64_URL_SAFE_NO_PAD.decode(hash).ok()?;
    if unit_of(directory) != directory {
        return None;
    }
    let start = ancestor_named(std::process::id(), "terragrunt")?.directory;
    let top = ancestor_with(&start, ".git").unwrap_or(&start);
    let is_searched =
        |it: &DirEntry| it.depth() == 0 || !it.file_name().as_bytes().starts_with(b".");
    let below = WalkDir::new(top).into_iter().filter_entry(is_searched);
    let below = below.flatten().take(MOST_ENTRIES).map(DirEntry::into_path);
    // Terragrunt hashes the path as it was given, links and all.
    let mut places = std::iter::once(start.clone()).chain(below);
    let unit = places.find(|it| Sha1::digest(it.as_os_str().as_bytes())[..] == hash);
    unit.or(Some(start))
}

fn ancestor_with<'a>(directory: &'a Path, name: &str) -> Option<&'a Path> {
    directory.ancestors().find(|it| it.join(name).exists())
}
