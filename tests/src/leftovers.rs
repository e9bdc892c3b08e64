//! Finds the processes and sockets of a project.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;
use walkdir::os::unix::FileTypeExt;

use walkdir::WalkDir;

use crate::Project;
use crate::process::within;

/// False for a process that has ended, whether or not its parent has collected it.
pub fn is_running(pid: u32) -> bool {
    let status = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    status
        .rsplit_once(") ")
        .is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']))
}

impl Project {
    /// The ID and command line of each process that works in the project's directory tree.
    pub fn processes(&self) -> Vec<(u32, String)> {
        let root = self.root().canonicalize().unwrap();
        let own = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            fs::read_link(entry.path().join("cwd"))
                .ok()
                .filter(|cwd| cwd.starts_with(&root))?;
            let line = fs::read(entry.path().join("cmdline")).ok()?;
            let line = std::ffi::OsStr::from_bytes(&line).to_string_lossy();
            Some((pid, line.replace('\0', " ")))
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(own)
            .collect()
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
        within(Duration::from_secs(30), || self.processes().is_empty());
        assert_eq!(self.processes(), [], "processes are left");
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
