//! A quick `init`: core is told that the providers which are already on this machine are running,
//! so it doesn't hash them, and tfrelay links them as core would have.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use tfrelay_cache::Store;
use tfrelay_platform::{lock_directory, process};
use tfrelay_profile::InitFacts;
use tfrelay_run::reattach::VARIABLE;
use tfrelay_run::{CannotRelay, CoreProcess, check_package};
use tfrelay_workspace::{Choices, Installation, LockedProvider, Places, WantedProvider, Workspace};

use super::program::is_core;

/// How long another `init` may install before this one says that it waits.
const SILENT_WAIT: Duration = Duration::from_secs(10);
/// The other may stand at a prompt. After this the two run side by side, as direct ones do.
const LONGEST_WAIT: Duration = Duration::from_mins(5);

pub struct QuickInit {
    installation: Installation,
    pub taken: Vec<LockedProvider>,
    lock_file: Vec<u8>,
    /// Gives the core that a shim turned into, if that was seen.
    shim_watcher: Option<JoinHandle<Option<CoreProcess>>>,
    /// Held while core installs a locked provider into the plugin cache.
    _cache_lock: Option<File>,
}

pub fn facts(installation: &Installation) -> InitFacts {
    let places = installation.providers.iter().map(|it| &it.places);
    InitFacts {
        locked: installation.providers.len(),
        on_machine: places.filter_map(Places::found).count(),
        taken_over: 0,
        plugin_cache: installation.plugin_cache.is_some(),
    }
}

impl QuickInit {
    pub fn prepare(
        mut installation: Installation,
        choices: Choices,
        store: &Store,
        say: impl FnOnce(&str),
    ) -> Result<Self, CannotRelay> {
        installation.narrow(choices)?;
        let mut taken = intact(&installation, store);
        let (wanted, mut cache_lock) = (installation.providers.len(), None);
        if let Some(cache) = (installation.plugin_cache.as_ref()).filter(|_| taken.len() < wanted) {
            cache_lock = match lock_directory(cache, SILENT_WAIT) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    say("waiting for another init that is filling the plugin cache");
                    lock_directory(cache, LONGEST_WAIT).ok()
                }
                outcome => outcome.ok(),
            };
            taken = intact(&installation, store);
            cache_lock.take_if(|_| taken.len() == wanted);
        }
        if taken.is_empty() && cache_lock.is_none() {
            return Err(CannotRelay::NothingToLink);
        }
        Ok(Self {
            lock_file: fs_err::read(&installation.lock_file)?,
            installation,
            taken,
            shim_watcher: None,
            _cache_lock: cache_lock,
        })
    }

    pub fn workspace(&self) -> Workspace {
        self.installation.workspace(self.taken.clone())
    }

    /// A version manager's shim may set variables. Core never connects, so it has to be looked for.
    pub fn watch_shim(&mut self, id: u32) {
        self.shim_watcher = Some(std::thread::spawn(move || {
            let mut seen = PathBuf::new();
            while process::start_time(id).is_some() {
                let program = process::executable(id).read_link().unwrap_or_default();
                // Its variables can't be read for a moment after `exec`.
                if program != seen && !is_core(&program) {
                    seen = program;
                } else if program != seen
                    && let Some(core) = CoreProcess::running(id)
                    && core.invocation.environment.get_os(VARIABLE).is_some()
                {
                    return Some(core);
                }
                std::thread::sleep(Duration::from_millis(2));
            }
            None
        }));
    }

    /// On an error the lock file is as it was, and `init` must run again.
    pub fn finish(mut self, has_succeeded: bool) -> Result<(), CannotRelay> {
        if self.taken.is_empty() {
            return Ok(());
        }
        let is_as_started = self.shim_watcher.take().is_none_or(|watcher| {
            let core = watcher.join().ok().flatten();
            core.is_some_and(|it| self.installation.holds_with(&it.invocation.environment))
        });
        let path = &self.installation.lock_file;
        let was_written = std::fs::read(path).ok().as_ref() != Some(&self.lock_file);
        let linked = match is_as_started {
            true => self.check_and_link(was_written),
            false => Err(CannotRelay::Shim),
        };
        // Core keeps what it installed before it failed, which is enough for `validate`.
        if !has_succeeded {
            return Ok(());
        }
        if linked.is_err() && was_written {
            let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
            file.as_file()
                .set_permissions(path.metadata()?.permissions())?;
            file.write_all(&self.lock_file)?;
            file.persist(path).map_err(io::Error::from)?;
        }
        linked
    }

    fn check_and_link(&self, was_written: bool) -> Result<(), CannotRelay> {
        for wanted in self.installation.check(&self.taken, was_written)? {
            let mut taken = self.taken.iter().filter(|it| it.address == wanted.address);
            let places = &wanted.places;
            if let Some(taken) = taken.find(|it| it.package != places.installed) {
                link(
                    places.cached.as_ref().unwrap_or(&taken.package),
                    &places.installed,
                )?;
            }
        }
        Ok(())
    }
}

/// A package that another `init` is still unpacking, or that a killed one left, has the wrong hash.
fn intact(installation: &Installation, store: &Store) -> Vec<LockedProvider> {
    let ready = |wanted: &WantedProvider| {
        let (provider, places) = (wanted.if_pinned()?, &wanted.places);
        check_package(&provider, Some(store)).ok()?;
        // Core installs from a mirror through the plugin cache, and fails if it can't write there.
        let is_mirrored = places.mirrored.as_ref() == Some(&provider.package);
        if let Some(cached) = places.cached.as_ref().filter(|_| is_mirrored) {
            link(&provider.package, cached).ok()?;
        }
        Some(provider)
    };
    installation.providers.iter().filter_map(ready).collect()
}

/// Another `init` may be making the same link.
fn link(package: &Path, place: &Path) -> io::Result<()> {
    if place.is_symlink() && !place.exists() {
        let _ = std::fs::remove_file(place);
    }
    fs_err::create_dir_all(place.with_file_name(""))?;
    // As core's does, the link outlives the directories that the path merely went through.
    let parent = fs_err::canonicalize(package.with_file_name(""))?;
    let target = parent.join(package.file_name().unwrap_or_default());
    match fs_err::os::unix::fs::symlink(target, place) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let is_same = fs_err::canonicalize(place)? == fs_err::canonicalize(package)?;
            is_same.then_some(()).ok_or(error)
        }
        outcome => outcome,
    }
}
