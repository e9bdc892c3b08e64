//! Links that give tfrelay the names of the cores on `PATH`.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use tfrelay_platform::Environment;
use tfrelay_platform::process::{file_identity, is_executable};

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

/// What comes before a link of this name on `PATH`, or would do so: a version manager that starts a
/// command puts its own installations first.
pub fn shadowed_by(name: &OsStr, environment: &Environment, directory: &Path) -> Option<PathBuf> {
    let mut all = which::which_in_all(name, environment.get_os("PATH"), directory).ok()?;
    let first = all.next().filter(|first| !is_tfrelay(first))?;
    let is_installation = first.iter().any(|part| part == "installs");
    (is_installation || all.any(|later| is_tfrelay(&later))).then_some(first)
}

/// Gives a script in core's place the `PATH` that it would have without tfrelay. One that looks for
/// the next `terraform` there would otherwise find the link, or itself.
pub fn take_off_path(environment: &mut Environment, directory: &Path) {
    let places = Vec::from_iter(std::env::split_paths(
        environment.get_os("PATH").unwrap_or_default(),
    ));
    let others = Vec::from_iter(
        places
            .iter()
            .filter(|it| !holds_only_links(&directory.join(it))),
    );
    if others.len() < places.len()
        && let Ok(path) = std::env::join_paths(others)
    {
        environment.set("PATH", path);
    }
}

/// A script may need any other program there, `tfrelay` among them.
fn holds_only_links(place: &Path) -> bool {
    let files = place
        .read_dir()
        .into_iter()
        .flatten()
        .flatten()
        .map(|file| file.path());
    let mut programs = files
        .filter(|it| it.is_file() && is_executable(it))
        .peekable();
    let is_link = |it: PathBuf| it.file_name().is_some_and(names_a_core) && is_tfrelay(&it);
    programs.peek().is_some() && programs.all(is_link)
}
