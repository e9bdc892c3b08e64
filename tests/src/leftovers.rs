//! Finds the processes and sockets of a project.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;
use walkdir::os::unix::FileTypeExt;

use walkdir::WalkDir;

use crate::process::within;
use crate::{Journal, Project};

const EXIT_TIMEOUT: Duration = Duration::from_secs(30);

/// False for a process that has ended, whether or not its parent has collected it.
pub fn is_running(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    status
        .rsplit_once(") ")
        .is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
}

/// The children of a process that have `text` in their command line.
pub fn children(parent: u32, text: &str) -> Vec<u32> {
    let tasks = fs::read_dir(format!("/proc/{parent}/task")).unwrap();
    let lists = tasks.flat_map(|task| fs::read_to_string(task?.path().join("children")));
    let matches = |id: &u32| {
        let line = fs::read_to_string(format!("/proc/{id}/cmdline"));
        line.is_ok_and(|line| line.replace('\0', " ").contains(text))
    };
    let list = String::from_iter(lists);
    let ids = list.split_whitespace().map(|id| id.parse().unwrap());
    ids.filter(matches).collect()
}

/// The ID, working directory and command line of each process that can be seen.
fn all_processes() -> Vec<(u32, PathBuf, String)> {
    let read = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let directory = fs::read_link(entry.path().join("cwd")).ok()?;
        let line = fs::read(entry.path().join("cmdline")).ok()?;
        let line = String::from_utf8_lossy(&line).replace('\0', " ");
        Some((pid, directory, line))
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let all: Vec<_> = entries.filter_map(read).collect();
    let sees_itself = all.iter().any(|(pid, ..)| *pid == std::process::id());
    assert!(sees_itself, "/proc doesn't show this test's processes");
    all
}

impl Project {
    /// The ID and command line of each process that works in the project's directory tree.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let root = self.root().canonicalize().unwrap();
        let mut all = all_processes();
        all.retain(|(_, directory, _)| directory.starts_with(&root));
        all.into_iter().map(|(pid, _, line)| (pid, line)).collect()
    }

    /// Also tfrelay's guard, which works in `/` and carries core's command line.
    pub fn left_processes(&self) -> Vec<(u32, String)> {
        let root = format!("{}/", self.root().display());
        let guards = all_processes()
            .into_iter()
            .filter(|(.., line)| line.starts_with("relay-guard ") && line.contains(&root));
        let guards = guards.map(|(pid, _, line)| (pid, line));
        guards.chain(self.processes()).collect()
    }

    pub fn sockets(&self) -> Vec<PathBuf> {
        let entries = WalkDir::new(self.root()).into_iter().flatten();
        entries
            .filter(|entry| entry.file_type().is_socket())
            .map(walkdir::DirEntry::into_path)
            .collect()
    }

    /// Allows a moment for processes that have been killed to go.
    #[track_caller]
    pub fn assert_no_process_left(&self) {
        within(EXIT_TIMEOUT, || self.left_processes().is_empty());
        assert_eq!(self.left_processes(), [], "processes are left");
    }

    /// For a run beside a server, whose spares are meant to outlast it.
    #[track_caller]
    pub(crate) fn assert_no_configured_process_left(&self, journal: &Journal) {
        let configured = journal.calls("ConfigureProvider");
        let left = || {
            let mut left = self.processes();
            left.retain(|(pid, _)| configured.iter().any(|call| call.pid == *pid));
            left
        };
        within(EXIT_TIMEOUT, || left().is_empty());
        assert_eq!(left(), [], "configured processes are left");
    }

    #[track_caller]
    pub fn assert_nothing_left(&self) {
        self.assert_no_process_left();
        let mut sockets = self.sockets();
        // A provider that core ran itself leaves its socket when it crashes.
        sockets.retain(|path| path.parent() != Some(&self.root().join("tmp")));
        assert_eq!(sockets, [] as [PathBuf; 0], "sockets are left");
    }
}
