//! Which of many profiles a report is about, and which of them belong together.

use std::collections::HashSet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use crate::command::Command;
use crate::profile::{End, Header, Record};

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
        use Command::{Query, Validate};
        match command {
            _ if command.configures_providers() => Self::Main,
            Validate | Query => Self::Main,
            _ if command.is_relayed() => Self::Aside,
            _ => Self::Chore,
        }
    }
}

/// A profile of which only the first line has been read.
pub struct ProfileFile {
    pub path: PathBuf,
    pub header: Header,
    /// It is the very directory's own, and not part of something larger that began there.
    own: bool,
    written_unix_ms: u64,
}

impl ProfileFile {
    fn read(path: PathBuf, own: bool) -> Option<Self> {
        let file = File::open(&path).ok()?;
        let written = file.metadata().ok()?.modified().ok()?;
        Some(Self {
            written_unix_ms: written.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64,
            header: Header::read(file)?,
            path,
            own,
        })
    }

    /// From the last line, which spares reading all the calls.
    pub fn end(&self) -> Option<End> {
        let (mut file, mut tail) = (File::open(&self.path).ok()?, Vec::new());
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
    /// They were put in one directory on purpose, so no pause parts them.
    gathered: bool,
}

impl Catalogue {
    /// All the profiles of a directory of profiles, the newest first.
    pub fn gathered(paths: impl Iterator<Item = PathBuf>) -> Self {
        let entries = paths
            .filter_map(|path| ProfileFile::read(path, false))
            .collect();
        let gathered = true;
        Self { entries, gathered }
    }

    /// The runs in and below `directory`, which is canonical. Each path comes with whether its
    /// command was typed there.
    pub fn below(directory: &Path, paths: impl Iterator<Item = (PathBuf, bool)>) -> Self {
        let entries = paths.filter_map(|(path, typed_here)| {
            let mut entry = ProfileFile::read(path, false)?;
            let (unit, launcher) = (entry.header.unit(), entry.header.launcher.as_ref());
            let launched = launcher.map(|launcher| Path::new(&launcher.directory));
            let inside = typed_here || unit.starts_with(directory) || launched == Some(directory);
            entry.own = (typed_here || unit == directory) && launched != Some(directory);
            inside.then_some(entry)
        });
        Self {
            entries: entries.collect(),
            gathered: false,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn retain(&mut self, wanted: impl Fn(&Header) -> bool) {
        self.entries.retain(|entry| wanted(&entry.header));
    }

    /// Each with its number, which no filter changes.
    pub fn matching(&self, pick: &Pick) -> Vec<(usize, &ProfileFile)> {
        let now = UNIX_EPOCH.elapsed().unwrap_or_default();
        let matches = |(number, entry): &(usize, &ProfileFile)| {
            let age = now.saturating_sub(Duration::from_millis(entry.header.started_unix_ms));
            let command = pick.command.as_ref();
            command.is_none_or(|command| *command == entry.header.command)
                && pick.age.is_none_or(|least| age >= least)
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
        let peers = batch.iter().filter(|entry| entry.rank() >= rank);
        let several = peers.into_iter().any(|peer| peer.place() != run.place());
        if pick.all || (several && !run.own && pick.number.is_none()) {
            return Some(Chosen::Many(batch));
        }
        // Terragrunt also runs `output` in other units on this one's behalf.
        let on_its_behalf = run.header.launcher.is_some() && !several;
        batch.retain(|entry| {
            entry.path != run.path && (on_its_behalf || entry.header.unit() == run.header.unit())
        });
        Some(Chosen::One { run, others: batch })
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
            has_run |= entry.path == run.path;
            batch.push(entry);
        }
        batch
    }
}
