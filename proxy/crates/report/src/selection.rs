//! Which of many profiles a report is about, and which of them belong together.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use tfrelay_profile::{Command, End, Header, ProfileName, Record, directory_hash};

use super::recording::{ProfileError, read_header};

/// A longer pause parts two commands that no Terragrunt process holds together.
const PAUSE_MS: u64 = 5 * 60 * 1000;

/// How much of a user's interest a command has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    /// Never relayed, such as `init` and `output`.
    Chore,
    /// Looks at the result of another, as `show` does.
    Aside,
    Main,
}

impl Rank {
    pub fn of(command: Command) -> Self {
        match command {
            _ if command.configures_providers() => Self::Main,
            Command::Validate | Command::Query => Self::Main,
            _ if command.is_relayed() => Self::Aside,
            _ => Self::Chore,
        }
    }
}

/// A profile of which only the first line has been read.
pub struct ProfileFile {
    pub name: ProfileName,
    pub header: Header,
    /// It is the very directory's own, and not part of something larger that began there.
    own: bool,
    written_unix_ms: u64,
    /// It is kept in the cache and can't be written, so a later run may have left no profile.
    is_read_only: bool,
}

/// A profile of which only the name can be read.
struct LostProfile {
    name: ProfileName,
    error: ProfileError,
    /// It is sure to be of a run that the report could be about.
    is_inside: bool,
}

impl ProfileFile {
    /// From the last line, which spares reading all the calls.
    pub fn end(&self) -> Option<End> {
        let (mut file, mut tail) = (File::open(&self.name.path).ok()?, Vec::new());
        let from = file.metadata().ok()?.len().saturating_sub(4096);
        file.seek(SeekFrom::Start(from)).ok()?;
        file.read_to_end(&mut tail).ok()?;
        let mut lines = tail.rsplit(|&byte| byte == b'\n');
        lines.find_map(|line| match serde_json::from_slice(line) {
            Ok(Record::End(end)) => Some(end),
            _ => None,
        })
    }

    fn rank(&self) -> Rank {
        Rank::of(self.header.command())
    }

    fn place(&self) -> (&Path, &str) {
        (self.header.unit(), &self.header.workspace)
    }
}

impl LostProfile {
    fn rank(&self) -> Rank {
        Rank::of(self.name.command())
    }
}

/// What the user asked for. The default is the last run that did real work.
#[derive(Clone, Default)]
pub struct Pick {
    pub command: Option<String>,
    /// The least age.
    pub age: Option<Duration>,
    /// A number in the list, from 1.
    pub number: Option<usize>,
    /// One view of the runs that belong together, even where one of them would do.
    pub all: bool,
}

impl Pick {
    fn admits(&self, command: &str, started_unix_ms: u64) -> bool {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let age = now.saturating_sub(Duration::from_millis(started_unix_ms));
        self.command.as_ref().is_none_or(|wanted| wanted == command)
            && self.age.is_none_or(|least| age >= least)
    }
}

pub enum Chosen<'a> {
    One {
        run: &'a ProfileFile,
        /// The commands that ran along with it, the oldest first.
        others: Vec<&'a ProfileFile>,
    },
    /// The oldest first.
    Many(Vec<&'a ProfileFile>),
}

impl<'a> Chosen<'a> {
    pub fn entries(&self) -> Vec<&'a ProfileFile> {
        match self {
            Self::One { run, others } => [&[*run], &others[..]].concat(),
            Self::Many(all) => all.clone(),
        }
    }
}

pub struct Catalogue {
    /// The newest first.
    entries: Vec<ProfileFile>,
    lost: Vec<LostProfile>,
    /// They were put in one directory on purpose, so no pause parts them.
    gathered: bool,
}

impl Catalogue {
    /// All the profiles of a directory of profiles, the newest first.
    pub fn gathered(names: Vec<ProfileName>) -> Self {
        let (mut entries, mut lost) = (Vec::new(), Vec::new());
        for name in names {
            let written = name.path.metadata().and_then(|facts| facts.modified());
            let written = written.unwrap_or(UNIX_EPOCH).duration_since(UNIX_EPOCH);
            match read_header(&name.path) {
                Ok(header) => entries.push(ProfileFile {
                    name,
                    header,
                    own: false,
                    written_unix_ms: written.unwrap_or_default().as_millis() as u64,
                    is_read_only: false,
                }),
                // Another run has just pruned it.
                Err(_) if !name.path.exists() => {}
                Err(error) => lost.push(LostProfile {
                    name,
                    error,
                    is_inside: true,
                }),
            }
        }
        Self {
            entries,
            lost,
            gathered: true,
        }
    }

    /// Of the kept profiles, those of the runs in and below `directory`, which is canonical.
    pub fn below(directory: &Path, names: Vec<ProfileName>) -> Self {
        let (mut all, here) = (Self::gathered(names), directory_hash(directory));
        let mut is_inside = HashMap::new();
        all.entries.retain_mut(|entry| {
            let (unit, launcher) = (entry.header.unit(), entry.header.launcher.as_ref());
            let launched = launcher.map(|launcher| Path::new(&launcher.directory));
            let typed_here = entry.name.is_from(&here);
            let inside = typed_here || unit.starts_with(directory) || launched == Some(directory);
            entry.own = (typed_here || unit == directory) && launched != Some(directory);
            entry.is_read_only = inside && is_read_only(&entry.name.path);
            *is_inside.entry(entry.name.module.clone()).or_default() |= inside;
            inside
        });
        // A name has only a hash of the directory, which another profile may explain.
        all.lost.retain_mut(|lost| {
            let known = is_inside.get(&lost.name.module);
            lost.is_inside = lost.name.is_from(&here) || known == Some(&true);
            lost.is_inside || known.is_none()
        });
        all.gathered = false;
        all
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && !self.lost.iter().any(|lost| lost.is_inside)
    }

    pub fn retain(&mut self, wanted: impl Fn(&Header) -> bool) {
        self.entries.retain(|entry| wanted(&entry.header));
    }

    /// Each with its number, which no filter changes.
    pub fn matching(&self, pick: &Pick) -> Vec<(usize, &ProfileFile)> {
        let matches = |(number, entry): &(usize, &ProfileFile)| {
            pick.admits(&entry.header.command, entry.header.started_unix_ms)
                && pick.number.is_none_or(|wanted| wanted == *number)
        };
        (1..).zip(&self.entries).filter(matches).collect()
    }

    pub fn choose(&self, pick: &Pick) -> Option<Chosen<'_>> {
        let matching = self.matching(pick);
        let matching = matching.iter().map(|(_, entry)| *entry);
        let rank = matching.clone().map(ProfileFile::rank).max()?;
        let mut best = matching.filter(|entry| entry.rank() == rank);
        let newest = best.clone().next()?;
        // A directory's own run goes before those below it, unless Terragrunt has run there since.
        let launcher = &newest.header.launcher;
        let own = best.find(|entry| entry.own);
        let own = own.filter(|own| launcher.is_none() || own.header.launcher == *launcher);
        let run = own.filter(|_| !pick.all).unwrap_or(newest);

        let mut batch = self.batch_of(run);
        batch.reverse();
        let mut peers = batch.iter().filter(|entry| entry.rank() >= rank);
        let several = peers.any(|peer| peer.place() != run.place());
        let mut lost = self.lost_beside(&batch).into_iter();
        let lost_a_peer = lost.any(|it| it.rank() >= rank && it.name.module != run.name.module);
        if pick.all || ((several || lost_a_peer) && !run.own && pick.number.is_none()) {
            return Some(Chosen::Many(batch));
        }
        // Terragrunt also runs `output` in other units on this one's behalf.
        let on_its_behalf = run.header.launcher.is_some() && !several;
        batch.retain(|entry| {
            entry.name.path != run.name.path
                && (on_its_behalf || entry.header.unit() == run.header.unit())
        });
        Some(Chosen::One { run, others: batch })
    }

    /// Why the run that is meant can't be shown, if an earlier one would pass for it.
    pub fn lost_successor(&self, chosen: &[&ProfileFile], pick: &Pick) -> Option<&ProfileError> {
        let least_rank = chosen.iter().map(|entry| entry.rank()).max();
        let replaces = |lost: &LostProfile| {
            let peers = chosen.iter().filter(|entry| entry.rank() >= lost.rank());
            let peers = peers.filter(|entry| entry.name.module == lost.name.module);
            let last = peers.map(|entry| entry.name.started_unix_ms).max();
            last.is_some_and(|last| last < lost.name.started_unix_ms)
                || Some(lost.rank()) > least_rank
        };
        let lost = self.lost.iter().find(|lost| {
            lost.is_inside
                && pick.number.is_none()
                && pick.admits(lost.name.command().name(), lost.name.started_unix_ms)
                && Some(lost.rank()) >= least_rank
                && replaces(lost)
        });
        lost.map(|lost| &lost.error)
    }

    /// Why each profile that may belong with these can't be read.
    pub fn unreadable(&self, chosen: &[&ProfileFile]) -> Vec<String> {
        let lost = self.lost_beside(chosen).into_iter();
        lost.map(|lost| lost.error.to_string()).collect()
    }

    fn lost_beside(&self, chosen: &[&ProfileFile]) -> Vec<&LostProfile> {
        let times = |it: &&ProfileFile| [it.name.started_unix_ms, it.written_unix_ms];
        let times = chosen.iter().flat_map(times);
        let (first, last) = (times.clone().min(), times.max());
        let near = first.unwrap_or(0).saturating_sub(PAUSE_MS)
            ..last.map_or(u64::MAX, |it| it.saturating_add(PAUSE_MS));
        let is_wanted = |LostProfile { name, .. }: &&LostProfile| {
            let is_redone = self.entries.iter().any(|ProfileFile { name: later, .. }| {
                (&later.module, &later.command) == (&name.module, &name.command)
                    && later.started_unix_ms > name.started_unix_ms
            });
            !is_redone && (self.gathered || near.contains(&name.started_unix_ms))
        };
        self.lost.iter().filter(is_wanted).collect()
    }

    /// Whether a run may have followed these without leaving even a file.
    pub fn may_lack_a_later_run(&self, chosen: &[&ProfileFile]) -> bool {
        let first = chosen.iter().map(|entry| entry.name.started_unix_ms).min();
        let mut entries = self.entries.iter();
        entries.any(|entry| entry.is_read_only && Some(entry.name.started_unix_ms) >= first)
    }

    /// The commands of one Terragrunt process. Other commands belong together until a pause, or
    /// until one does again what another has done. The newest first.
    fn batch_of(&self, run: &ProfileFile) -> Vec<&ProfileFile> {
        let launcher = &run.header.launcher;
        let entries = self.entries.iter();
        let (mut batch, mut done) = (Vec::<&ProfileFile>::new(), HashSet::new());
        let mut has_run = false;
        for entry in entries.filter(|entry| entry.header.launcher == *launcher) {
            let command = entry.header.command();
            let once = entry.rank() == Rank::Main && command != Command::Import;
            let work = once.then_some((entry.place(), command.name()));
            let next_start = batch.last().map_or(0, |next| next.header.started_unix_ms);
            let paused = !self.gathered && entry.written_unix_ms + PAUSE_MS < next_start;
            if launcher.is_none() && (paused || work.is_some_and(|work| done.contains(&work))) {
                if has_run {
                    break;
                }
                batch.clear();
                done.clear();
            }
            done.extend(work);
            has_run |= entry.name.path == run.name.path;
            batch.push(entry);
        }
        batch
    }
}

/// By its mode, which binds no superuser, or by its file system.
fn is_read_only(path: &Path) -> bool {
    path.metadata().is_ok_and(|it| it.permissions().readonly())
        || rustix::fs::access(path, rustix::fs::Access::WRITE_OK).is_err()
}
