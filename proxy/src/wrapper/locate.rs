//! Finds core on `PATH`, where a link named `terraform` or `tofu` may be tfrelay itself.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::environment::Environment;
use crate::platform::process::file_identity;

/// The first `name` that isn't tfrelay. The search starts after this executable's own place on
/// `PATH`, so that two installations lead on to core and not to each other.
pub fn locate(
    name: &OsStr,
    environment: &Environment,
    directory: &Path,
    through_link: bool,
) -> Option<PathBuf> {
    let own = std::env::current_exe()
        .and_then(|path| file_identity(&path))
        .ok();
    let is_own = |path: &PathBuf| file_identity(path).ok() == own;
    let is_tfrelay = |path: &PathBuf| {
        is_own(path)
            || path
                .canonicalize()
                .is_ok_and(|target| target.ends_with("tfrelay"))
    };

    let mut candidates: Vec<_> = which::which_in_all(name, environment.get_os("PATH"), directory)
        .ok()?
        .collect();
    if let Some(place) = candidates.iter().position(is_own).filter(|_| through_link) {
        candidates.rotate_left(place);
    }
    candidates
        .into_iter()
        .find(|path| !is_tfrelay(path))
        .map(|path| directory.join(path))
}
