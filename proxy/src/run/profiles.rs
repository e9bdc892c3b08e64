//! Where profiles are kept, which is a directory's last, and when old ones go.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, UNIX_EPOCH};

use crate::platform::create_private_directory;
use crate::profile::{self, Header};
use crate::workspace::{CommandLine, Invocation};

const PER_DIRECTORY: usize = 20;
const MOST: usize = 300;
const MOST_BYTES: u64 = 256 << 20;
const LIFETIME: Duration = Duration::from_hours(30 * 24);

pub fn header(invocation: &Invocation, command_line: &CommandLine) -> Header {
    Header {
        format: profile::FORMAT.into(),
        version: profile::VERSION,
        tfrelay: env!("CARGO_PKG_VERSION").into(),
        started_unix_ms: now_ms(),
        core: invocation
            .program
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        command: command_line.command.to_string(),
        directory: command_line.directory.to_string_lossy().into(),
        parallelism: command_line.parallelism,
    }
}

/// A file's name is `TIME-MODULE-CALLER-UNIQUE.jsonl`, with hashes of the root module's directory
/// and of the one that the command was typed in.
pub struct Profiles(PathBuf);

struct Kept {
    path: PathBuf,
    started_ms: u64,
    directories: [String; 2],
}

impl Profiles {
    pub fn inside(cache_directory: &Path) -> Self {
        Self(cache_directory.join("profiles"))
    }

    pub fn create(&self, header: &Header, caller: &Path) -> io::Result<(PathBuf, File)> {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        create_private_directory(&self.0)?;
        let (module, caller) = (mark(Path::new(&header.directory)), mark(caller));
        let unique = format!("{}.{}", std::process::id(), RUNS.fetch_add(1, Relaxed));
        let path = self.0.join(format!(
            "{}-{module}-{caller}-{unique}.jsonl",
            header.started_unix_ms
        ));
        let file = File::options()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&path)?;
        Ok((path, file))
    }

    pub fn latest(&self, directory: &Path) -> Option<PathBuf> {
        let wanted = mark(directory);
        self.newest_first()
            .into_iter()
            .find(|kept| kept.directories.contains(&wanted))
            .map(|kept| kept.path)
    }

    pub fn prune(&self) {
        let (mut count, mut bytes, mut by_directory) = (0, 0, HashMap::<_, usize>::new());
        for Kept {
            path,
            started_ms,
            directories: [module, _],
        } in self.newest_first()
        {
            let siblings = by_directory.entry(module).or_default();
            *siblings += 1;
            let old = Duration::from_millis(now_ms().saturating_sub(started_ms)) > LIFETIME;
            if old || *siblings > PER_DIRECTORY || count >= MOST || bytes > MOST_BYTES {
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
            let [time, module, caller, _] =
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
        let create = |directory: &str, age_ms: u64| {
            let header = Header {
                directory: directory.into(),
                started_unix_ms: now_ms() - age_ms,
                ..Header::default()
            };
            profiles.create(&header, Path::new("/caller")).unwrap().0
        };
        let busy: Vec<_> = (0..25).map(|age| create("/busy", age * 1000)).collect();
        let (quiet, ancient) = (
            create("/quiet", 90_000),
            create("/quiet", LIFETIME.as_millis() as u64 + 1000),
        );
        let foreign = cache.path().join("profiles/1-my-own-file.jsonl");
        std::fs::write(&foreign, "").unwrap();
        profiles.prune();
        assert_eq!(profiles.usage().0, PER_DIRECTORY + 1);
        assert!(!ancient.exists() && foreign.exists());
        assert_eq!(profiles.latest(Path::new("/quiet")), Some(quiet));
        assert_eq!(profiles.latest(Path::new("/caller")).as_ref(), busy.first());
    }
}
