//! A small second process that knows what tfrelay can't.
//!
//! It outlives a tfrelay that is killed, and then ends the providers and removes the sockets. And
//! it tells a signal sent to the whole process group from one sent to tfrelay alone. Core already
//! has the former, and would take a copy for the second interrupt, which abandons the state.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use super::signals;

#[derive(Serialize, Deserialize)]
enum GuardMessage {
    Provider(u32),
    Core(u32),
    Exited(u32),
    Directory(OsString),
    /// Answered with one byte: whether the guard received this signal too.
    Received(i32),
}

pub struct Guard {
    link: Mutex<UnixStream>,
    process: Mutex<std::process::Child>,
}

impl Guard {
    /// The guard's `argv[0]`. It lacks "tfrelay", so that `pkill tfrelay` passes it over.
    pub const NAME: &str = "relay-guard";

    /// It carries core's command line, so that a `pkill -f` that matches core matches it too.
    pub fn start(command_line: &[&OsStr]) -> io::Result<Self> {
        let (link, theirs) = UnixStream::pair()?;
        // On Linux this works even after the executable was replaced.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let mut command = Command::new(program);
        command
            .arg0(Self::NAME)
            .args(command_line)
            .env_clear()
            .current_dir("/")
            .stdin(OwnedFd::from(theirs))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        // A server's guard has no core's signals to watch, and must outlive the server's group.
        if command_line.is_empty() {
            command.process_group(0);
        }
        // SAFETY: the closure only sets the signal mask.
        unsafe {
            command.pre_exec(|| {
                signals::block_ending();
                Ok(())
            })
        };
        Ok(Self {
            link: link.into(),
            process: command.spawn()?.into(),
        })
    }

    pub fn watch_provider(&self, id: u32) {
        self.send(&GuardMessage::Provider(id));
    }

    pub fn watch_core(&self, id: u32) {
        self.send(&GuardMessage::Core(id));
    }

    pub fn forget(&self, id: u32) {
        self.send(&GuardMessage::Exited(id));
    }

    pub fn watch_directory(&self, path: &Path) {
        self.send(&GuardMessage::Directory(path.into()));
    }

    /// Whether the rest of the process group got `signal` too. Blocks briefly.
    pub fn also_received(&self, signal: Signal) -> bool {
        // A supervisor may signal a group's members one by one.
        std::thread::sleep(Duration::from_millis(30));
        self.send(&GuardMessage::Received(signal.as_raw()));
        let mut answer = [0];
        self.link.lock().read_exact(&mut answer).is_ok() && answer == [1]
    }

    /// Ends the guard once there is nothing left to clean up.
    pub fn dismiss(&self) {
        let mut process = self.process.lock();
        let _ = process.kill();
        let _ = process.wait();
    }

    /// A guard that is gone only costs the clean-up after a kill.
    fn send(&self, message: &GuardMessage) {
        if let Ok(mut line) = serde_json::to_vec(message) {
            line.push(b'\n');
            let _ = self.link.lock().write_all(&line);
        }
    }

    /// The guard's whole life.
    pub fn main() -> io::Result<()> {
        let link = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (mut providers, mut core, mut directories) = (HashSet::new(), None, Vec::new());
        for line in BufReader::new(&link).lines().map_while(Result::ok) {
            match serde_json::from_str(&line) {
                Ok(GuardMessage::Provider(id)) => drop(providers.insert(id)),
                Ok(GuardMessage::Core(id)) => core = Some(id),
                Ok(GuardMessage::Exited(id)) => {
                    providers.remove(&id);
                    core.take_if(|core| *core == id);
                }
                Ok(GuardMessage::Directory(path)) => directories.push(path),
                Ok(GuardMessage::Received(number)) => {
                    // Core gets this signal either way, so one from here would be its second.
                    core = None;
                    let received =
                        Signal::from_named_raw(number).is_some_and(signals::take_pending);
                    let _ = (&link).write_all(&[received.into()]);
                }
                Err(_) => break,
            }
        }
        let signal =
            |id: u32, signal| Pid::from_raw(id as i32).map(|pid| kill_process(pid, signal));
        for id in providers {
            signal(id, Signal::KILL);
        }
        for directory in directories {
            let _ = std::fs::remove_dir_all(directory);
        }
        // One interrupt makes core save its state and leave, even from a prompt.
        if let Some(id) = core.filter(|_| !signals::ENDING.into_iter().any(signals::take_pending)) {
            signal(id, Signal::TERM);
        }
        Ok(())
    }
}
