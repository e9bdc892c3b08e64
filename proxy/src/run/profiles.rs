//! Where profiles are kept, and when old ones go.

mod header;
mod named;

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

pub use self::header::{header, in_context, settings};
pub use self::named::{Named, await_end};
use crate::platform::{create_private_directory, stopwatch};
use crate::profile::{End, Header, Record, Streak};

/// Of each command in each directory, so that many an `output` doesn't push the plan out.
const OF_A_KIND: usize = 20;
const MOST: usize = 3000;
/// A longer pause between two runs ends a streak.
const STREAK_PAUSE_MS: u64 = 5 * 60 * 1000;
const MOST_BYTES: u64 = 256 << 20;
const LIFETIME: Duration = Duration::from_hours(30 * 24);

/// A file's name is `TIME-MODULE-CALLER-UNIQUE.COMMAND.jsonl`, with hashes of the root module's
/// directory and of the one that the command was typed in.
pub struct Profiles(PathBuf);

struct Kept {
    path: PathBuf,
    started_ms: u64,
    directories: [String; 2],
    command: String,
}

impl Profiles {
    pub fn inside(cache_directory: &Path) -> Self {
        Self(cache_directory.join("profiles"))
    }

    /// A directory that the user named, and that is never pruned.
    pub fn at(directory: &Path) -> Self {
        Self(directory.into())
    }

    pub fn create(&self, header: &Header, caller: &Path) -> io::Result<(PathBuf, File)> {
        create_private_directory(&self.0)?;
        self.create_file(header, caller, 0o600)
    }

    fn create_file(
        &self,
        header: &Header,
        caller: &Path,
        mode: u32,
    ) -> io::Result<(PathBuf, File)> {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let (module, caller) = (mark(Path::new(&header.directory)), mark(caller));
        let unique = format!("{}.{}", std::process::id(), RUNS.fetch_add(1, Relaxed));
        let path = self.0.join(format!(
            "{}-{module}-{caller}-{unique}.{}.jsonl",
            header.started_unix_ms,
            in_file_name(&header.command),
        ));
        let mut options = File::options();
        let file = options
            .write(true)
            .create_new(true)
            .mode(mode)
            .open(&path)?;
        // It tells `await_end` that more may come. A file system without locks only loses that.
        let _ = file.try_lock();
        Ok((path, file))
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

    /// Every profile, the newest first, and whether its command ran or was typed in `directory`.
    pub fn all(&self, directory: &Path) -> Vec<(PathBuf, bool)> {
        let wanted = mark(directory);
        let all = self.newest_first().into_iter();
        all.map(|kept| (kept.path, kept.directories.contains(&wanted)))
            .collect()
    }

    /// The runs of this one's kind that came just before it, with no other command in between.
    pub fn streak(&self, header: &Header) -> Option<Streak> {
        let module = mark(Path::new(&header.directory));
        let mut all = self.newest_first().into_iter();
        let last = all.find(|kept| {
            let command = crate::command::Command::named(&kept.command);
            kept.directories[0] == module && command.writes_state()
        })?;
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
        for Kept {
            path,
            started_ms,
            directories: [module, _],
            command,
        } in self.newest_first()
        {
            let siblings = by_kind.entry((module, command)).or_default();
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
        (
            all.len(),
            all.iter()
                .flat_map(|kept| kept.path.metadata())
                .map(|metadata| metadata.len())
                .sum(),
        )
    }

    fn newest_first(&self) -> Vec<Kept> {
        let parse = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let [time, module, caller, rest] =
                name.strip_suffix(".jsonl")?.split('-').collect::<Vec<_>>()[..]
            else {
                return None;
            };
            let marks = [module, caller]
                .iter()
                .all(|mark| mark.len() == 16 && hex::decode(mark).is_ok());
            (marks && entry.file_type().ok()?.is_file()).then_some(Kept {
                path: entry.path(),
                started_ms: time.parse().ok()?,
                directories: [module.into(), caller.into()],
                command: rest.split('.').nth(2).unwrap_or_default().into(),
            })
        };
        let mut all: Vec<_> = self
            .0
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(parse)
            .collect();
        all.sort_by_key(|kept| Reverse(kept.started_ms));
        all
    }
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

fn in_file_name(command: &str) -> String {
    command.replace(|character: char| !character.is_ascii_alphabetic(), "_")
}

fn mark(directory: &Path) -> String {
    let directory = directory
        .canonicalize()
        .unwrap_or_else(|_| directory.into());
    hex::encode(&blake3::hash(directory.as_os_str().as_encoded_bytes()).as_bytes()[..8])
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
            let mut all = profiles.all(Path::new(directory)).into_iter();
            all.find(|(_, here)| *here).unwrap().0
        };
        assert_eq!(latest("/quiet"), quiet);
        assert_eq!(latest("/caller"), busy[0]);
    }
}
