//! Links that stand first on core's `PATH`, so that a core which a provisioner starts by name comes
//! through tfrelay, and loses the outer run's `TF_REATTACH_PROVIDERS` on the way.

use std::env::{join_paths, split_paths};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::environment::Environment;

/// The name by which the links' directory is known on `PATH`.
const DIRECTORY: &str = "tfrelay-nested";
pub const NAMES: [&str; 3] = ["terraform", "tofu", "terragrunt"];

pub fn lay_links(parent: &Path, environment: &mut Environment) -> io::Result<()> {
    let (directory, own) = (parent.join(DIRECTORY), std::env::current_exe()?);
    let Some(path) = environment.get_os("PATH") else {
        return Ok(());
    };
    fs_err::create_dir(&directory)?;
    // A script may choose its core by what `command -v` finds.
    for name in NAMES
        .into_iter()
        .filter(|name| which::which_in(name, Some(path), ".").is_ok())
    {
        symlink(&own, directory.join(name))?;
    }
    let path = join_paths([directory].into_iter().chain(split_paths(path)));
    environment.set("PATH", path.map_err(io::Error::other)?);
    Ok(())
}

/// Whether there were any.
pub fn remove_links(environment: &mut Environment) -> bool {
    let all = split_paths(environment.get_os("PATH").unwrap_or_default());
    let (links, others): (Vec<_>, Vec<_>) = all.partition(|entry| entry.ends_with(DIRECTORY));
    if let Ok(path) = join_paths(others)
        && !links.is_empty()
    {
        environment.set("PATH", path);
    }
    !links.is_empty()
}

pub fn is_link(path: &Path) -> bool {
    path.parent()
        .is_some_and(|parent| parent.ends_with(DIRECTORY))
}
