//! Where profiles are kept, and when old ones go.

mod header;
mod named;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

pub use self::header::{header, in_context, settings};
pub use self::named::{NamedProfile, await_end};
use tfrelay_platform::{create_private_directory, stopwatch};
use tfrelay_profile::{End, Header, ProfileName, Record, Streak, directory_hash};

/// Of each command in each directory, so that many an `output` doesn't push the plan out.
const OF_A_KIND: usize = 20;
const MOST: usize = 3000;
/// A longer pause between two runs ends a streak.
const STREAK_PAUSE_MS: u64 = 5 * 60 * 1000;
const MOST_BYTES: u64 = 256 << 20;
const LIFETIME: Duration = Duration::from_hours(30 * 24);

pub struct Profiles(PathBuf);

impl Profiles {
    pub fn inside(cache_directory: &Path) -> Self {
        Self(cache_directory.join("profiles"))
    }

    /// A directory that the user named, and that is never pruned.
    pub fn at(directory: &Path) -> Self {
        Self(directory.into())
    }

    /// A failure leaves the directory's last profile read-only, which takes no room on a disk, and
    /// tells a report that a later run may be missing.
    pub fn create(&self, header: &Header, caller: &Path) -> io::Result<(PathBuf, File)> {
        let name = ProfileName::new(&self.0, header, caller);
        let created = create_private_directory(&self.0).and_then(|()| create(&name.path, 0o600));
        let is_neighbour = |it: &ProfileName| it.is_from(&name.module) || it.is_from(&name.caller);
        if created.is_err()
            && let Some(last) = self.newest_first().into_iter().find(is_neighbour)
        {
            let _ = std::fs::set_permissions(last.path, Permissions::from_mode(0o400));
        }
        Ok((name.path, created?))
    }

    /// Leaves a process behind that ends these profiles when this one, about to be core, ends.
    pub fn time_direct(&self, header: &Header, files: [Option<File>; 2]) {
        // It must not hold a pipe open, or write to a terminal.
        let is_file = |file: &File| file.metadata().is_ok_and(|facts| facts.is_file());
        let files = files.map(|file| file.filter(is_file));
        if files.iter().any(Option::is_some)
            && let Ok(directory) = std::path::absolute(&self.0)
        {
            let started = header.started_unix_ms.to_string();
            let _ = stopwatch::start([started.as_ref(), directory.as_os_str()], files);
        }
    }

    /// The runs of this one's kind that came just before it, with no other command in between.
    pub fn streak(&self, header: &Header) -> Option<Streak> {
        let module = directory_hash(Path::new(&header.directory));
        let mut all = self.newest_first().into_iter();
        let last = all.find(|kept| kept.module == module && kept.command().writes_state())?;
        let file = File::open(last.path).ok()?;
        let ended = file.metadata().ok()?.modified().ok()?;
        let ended_ms = ended.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64;
        let last = Header::read(file)?;
        let alike = last.command == header.command && last.workspace == header.workspace;
        let before = last.streak.unwrap_or_default();
        let wall_us = ended_ms.saturating_sub(last.started_unix_ms) * 1000;
        (alike && header.started_unix_ms < ended_ms + STREAK_PAUSE_MS).then_some(Streak {
            runs: before.runs.saturating_add(1),
            wall_us: before.wall_us.saturating_add(wall_us),
        })
    }

    pub fn prune(&self) {
        let (mut count, mut bytes, mut by_kind) = (0, 0, HashMap::<_, usize>::new());
        for kept in self.newest_first() {
            let siblings = by_kind.entry((kept.module, kept.command)).or_default();
            let (path, started_ms) = (kept.path, kept.started_unix_ms);
            *siblings += 1;
            let old = Duration::from_millis(now_ms().saturating_sub(started_ms)) > LIFETIME;
            if old || *siblings > OF_A_KIND || count >= MOST || bytes > MOST_BYTES {
                let _ = std::fs::remove_file(path);
            } else {
                count += 1;
                bytes += path.metadata().map_or(0, |metadata| metadata.len());
            }
        }
    }

    pub fn clear(&self) -> io::Result<()> {
        self.newest_first()
            .iter()
            .try_for_each(|kept| fs_err::remove_file(&kept.path))
    }

    /// How many there are, and their size.
    pub fn usage(&self) -> (usize, u64) {
        let all = self.newest_first();
        let sizes = all.iter().flat_map(|kept| kept.path.metadata());
        (all.len(), sizes.map(|metadata| metadata.len()).sum())
    }

    pub fn newest_first(&self) -> Vec<ProfileName> {
        let entries = self.0.read_dir().into_iter().flatten().flatten();
        let files = entries.filter(|entry| entry.file_type().is_ok_and(|it| it.is_file()));
        let mut all = Vec::from_iter(files.filter_map(|file| ProfileName::parse(file.path())));
        all.sort_by_key(|kept| Reverse(kept.started_unix_ms));
        all
    }
}

fn create(path: &Path, mode: u32) -> io::Result<File> {
    let mut options = File::options();
    let file = options.write(true).create_new(true).mode(mode).open(path)?;
    // It tells `await_end` that more may come. A file system without locks only loses that.
    let _ = file.try_lock();
    Ok(file)
}

/// The whole life of the process that [`Profiles::time_direct`] starts.
pub fn record_direct_end() {
    let [started, directory] = stopwatch::begin();
    let _ = std::thread::Builder::new().spawn(|| Profiles(directory.into()).prune());
    let started_unix_ms = started.to_str().and_then(|it| it.parse().ok());
    let (Some(started_unix_ms), true) = (started_unix_ms, stopwatch::wait()) else {
        return;
    };
    let at_us = now_ms().saturating_sub(started_unix_ms).max(1) * 1000;
    let mut line = Vec::new();
    Record::End(End {
        at_us,
        core_exit_us: at_us,
        ..End::default()
    })
    .append_to(&mut line);
    let _ = io::stdout().write_all(&line);
    let _ = io::stderr().write_all(&line);
}

fn now_ms() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_each_directorys_latest_and_others_files() {
        let cache = tempfile::tempdir().unwrap();
        let profiles = Profiles::inside(cache.path());
        let create = |directory: &str, command: &str, age_ms: u64| {
            let header = Header {
                directory: directory.into(),
                command: command.into(),
                started_unix_ms: now_ms() - age_ms,
                ..Header::default()
            };
            profiles.create(&header, Path::new("/caller")).unwrap().0
        };
        let busy = (0..25).map(|age| create("/busy", "state replace-provider", age * 1000));
        let busy: Vec<_> = busy.collect();
        let plan = create("/busy", "plan", 80_000);
        let quiet = create("/quiet", "plan", 90_000);
        let ancient = create("/quiet", "plan", LIFETIME.as_millis() as u64 + 1000);
        let foreign = cache.path().join("profiles/1-my-own-file.jsonl");
        std::fs::write(&foreign, "").unwrap();
        profiles.prune();
        assert_eq!(profiles.usage().0, OF_A_KIND + 2);
        assert!(!ancient.exists() && foreign.exists() && plan.exists());
        let latest = |directory: &str| {
            let mut all = profiles.newest_first().into_iter();
            let hash = directory_hash(Path::new(directory));
            all.find(|name| name.is_from(&hash)).unwrap().path
        };
        assert_eq!(latest("/quiet"), quiet);
        assert_eq!(latest("/caller"), busy[0]);

        // Whoever runs this test, no file can have so long a name.
        let mut header = Header::default();
        (header.directory, header.command) = ("/quiet".into(), "x".repeat(300));
        assert!(profiles.create(&header, Path::new("/quiet")).is_err());
        let is_marked = |path: &Path| path.metadata().unwrap().permissions().readonly();
        assert!(is_marked(&quiet) && !is_marked(&busy[0]));
    }
}
