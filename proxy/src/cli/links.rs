//! Links that give tfrelay the names of the cores on `PATH`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use tfrelay_platform::Environment;
use tfrelay_platform::process::file_identity;

use super::cores::names_a_core;
use crate::wrapper::{is_tfrelay, locate};

/// A link for a core that isn't there would make Terragrunt choose it.
pub fn cores_on_path(environment: &Environment, directory: &Path) -> BTreeSet<OsString> {
    let places = std::env::split_paths(environment.get_os("PATH").unwrap_or_default());
    let files = places.flat_map(|place| place.read_dir()).flatten();
    let names = files.flatten().map(|file| file.file_name());
    names
        .filter(|name| names_a_core(name) && locate(name, environment, directory, false).is_some())
        .collect()
}

/// By its path on `PATH` if it has one, since a package manager keeps that across upgrades.
pub fn own_path() -> std::io::Result<PathBuf> {
    let own = std::env::current_exe()?;
    let is_own =
        |path: &PathBuf| path.is_absolute() && file_identity(path).ok() == file_identity(&own).ok();
    Ok(which::which("tfrelay").ok().filter(is_own).unwrap_or(own))
}

/// Whether a shell would start tfrelay for this name. None if it would find nothing.
pub fn is_linked(name: &OsStr, environment: &Environment, directory: &Path) -> Option<bool> {
    let first = which::which_in(name, environment.get_os("PATH"), directory).ok()?;
    Some(is_tfrelay(&first))
}
