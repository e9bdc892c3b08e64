//! Times a command that tfrelay becomes.
//!
//! After `exec`, core has tfrelay's process ID, terminal and signals, and nothing stands between
//! it and its caller. So a small child stays behind, in a process group of its own, and sees core
//! end when it gets another parent. It can't learn core's exit code.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::process::{CommandExt, parent_id};
use std::process::{Command, Stdio};
use std::time::Duration;

/// The child's `argv[0]`.
pub const NAME: &str = "relay-stopwatch";
const INTERVAL: Duration = Duration::from_millis(4);

/// The files become the child's standard output and standard error.
pub fn start(words: [&OsStr; 2], [first, second]: [Option<File>; 2]) -> io::Result<()> {
    let stream = |file: Option<File>| file.map_or_else(Stdio::null, Stdio::from);
    Command::new(std::env::current_exe()?)
        .arg0(NAME)
        .arg(std::process::id().to_string())
        .args(words)
        .env_clear()
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(stream(first))
        .stderr(stream(second))
        .spawn()
        .map(drop)
}

/// The child's first step. Returns the words that [`start`] was given.
pub fn begin() -> [OsString; 2] {
    close_inherited_descriptors();
    [2, 3].map(|position| std::env::args_os().nth(position).unwrap_or_default())
}

/// In the child: waits for core to end. False if this is no such child.
pub fn wait() -> bool {
    let core = std::env::args_os().nth(1);
    let core = core.and_then(|word| word.to_str()?.parse().ok());
    while Some(parent_id()) == core {
        std::thread::sleep(INTERVAL);
    }
    core.is_some()
}

/// A lock or a pipe that the caller gave to core must not outlive core.
fn close_inherited_descriptors() {
    let entries = std::fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    for descriptor in Vec::from_iter(open.filter(|&descriptor: &i32| descriptor > 2)) {
        // SAFETY: nothing in this process owns a descriptor beyond the standard three.
        unsafe { libc::close(descriptor) };
    }
}
