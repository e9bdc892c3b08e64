//! Finds core on `PATH`, where a link named `terraform` or `tofu` may be tfrelay itself.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tfrelay_platform::Environment;
use tfrelay_platform::process::file_identity;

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

    let mut candidates: Vec<_> = which::which_in_all(name, environment.get_os("PATH"), directory)
        .ok()?
        .collect();
    if let Some(place) = candidates.iter().position(is_own).filter(|_| through_link) {
        candidates.rotate_left(place);
    }
    let core = candidates.into_iter().find(|path| !is_tfrelay(path))?;
    Some(directory.join(core))
}

/// This installation or another.
pub fn is_tfrelay(path: &Path) -> bool {
    let own = std::env::current_exe().and_then(|path| file_identity(&path));
    file_identity(path).is_ok_and(|it| own.is_ok_and(|own| own == it))
        || path.canonicalize().is_ok_and(|it| it.ends_with("tfrelay"))
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_link_leads_on_to_the_core_after_it() {
        let root = tempfile::tempdir().unwrap();
        let own = std::env::current_exe().unwrap();
        let targets = [
            ("a", Path::new("/bin/sh")),
            ("link", &own),
            ("b", Path::new("/bin/sh")),
        ];
        for (directory, target) in targets {
            std::fs::create_dir(root.path().join(directory)).unwrap();
            symlink(target, root.path().join(directory).join("tofu")).unwrap();
        }
        let found = |directories: &[&str], through_link| {
            let path = std::env::join_paths(directories.iter().map(|it| root.path().join(it)));
            let environment = Environment::from_iter([("PATH", path.unwrap())]);
            locate("tofu".as_ref(), &environment, root.path(), through_link)
        };
        let core = |directory| Some(root.path().join(directory).join("tofu"));
        assert_eq!(found(&["a", "link", "b"], true), core("b"));
        assert_eq!(found(&["a", "link", "b"], false), core("a"));
        assert_eq!(found(&["a", "link"], true), core("a"));
        assert_eq!(found(&["link"], true), None);
    }
}
