//! Running a command with a deadline, and ending it by its ID.

use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;
use tempfile::NamedTempFile;

/// Only a hang should reach this, however loaded the machine is.
const DEADLINE: Duration = Duration::from_secs(300);

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(within(DEADLINE, condition), "gave up waiting until {what}");
}

pub(crate) fn within(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

/// Signals a process that the test started, directly or not.
pub fn signal(pid: u32, signal: Signal) {
    kill_process(to_pid(pid), signal).unwrap();
}

pub fn signal_group(leader: u32, signal: Signal) {
    kill_process_group(to_pid(leader), signal).unwrap();
}

fn to_pid(pid: u32) -> Pid {
    Pid::from_raw(pid.try_into().unwrap()).unwrap()
}

#[track_caller]
pub fn run(command: &mut Command) -> Outcome {
    Running::spawn(command).wait()
}

#[derive(Clone, Debug)]
pub struct Outcome {
    /// 128 plus the signal when a signal ended the process.
    pub code: i32,
    pub signal: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub(crate) fn new(status: ExitStatus, stdout: String, stderr: String) -> Self {
        let signal = status.signal();
        let code = status.code().unwrap_or_else(|| 128 + signal.unwrap());
        Self {
            code,
            signal,
            stdout,
            stderr,
        }
    }

    #[track_caller]
    pub fn success(&self) -> &Self {
        assert_eq!(self.code, 0, "{self}");
        self
    }

    #[track_caller]
    pub fn failure(&self) -> &Self {
        assert_ne!(self.code, 0, "{self}");
        self
    }

    /// Asserts that stdout or stderr holds the text, however core wrapped its lines.
    #[track_caller]
    pub fn says(&self, text: &str) -> &Self {
        let unwrapped = |text: &str| {
            let words = text.split_whitespace().filter(|word| *word != "│");
            words.collect::<Vec<_>>().join(" ")
        };
        let found = [&self.stdout, &self.stderr]
            .iter()
            .any(|stream| unwrapped(stream).contains(&unwrapped(text)));
        assert!(found, "expected {text:?} in {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl std::fmt::Display for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
            ..
        } = self;
        write!(
            formatter,
            "exit {code}\n--- stdout\n{stdout:.8000}\n--- stderr\n{stderr:.8000}"
        )
    }
}

/// A process that leads a group of its own. The group is killed if this is dropped unfinished.
pub struct Running {
    child: Child,
    // Files, not pipes: a process left behind would hold a pipe open, and the test with it.
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_with(command, |command| {
            command.process_group(0);
        })
    }

    /// `adjust` may redirect the output, and must make the process the leader of a group.
    #[track_caller]
    pub fn spawn_with(command: &mut Command, adjust: impl FnOnce(&mut Command)) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        command.stdout(stdout.reopen().unwrap());
        command.stderr(stderr.reopen().unwrap());
        adjust(command);
        // A shell's background job ignores SIGINT, and would hand that down.
        #[allow(unsafe_code)]
        // SAFETY: the closure makes one system call and allocates nothing.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let child = command
            .spawn()
            .unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self {
            child,
            stdout,
            stderr,
        }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, which: Signal) {
        signal(self.pid(), which);
    }

    pub fn signal_group(&self, signal: Signal) {
        signal_group(self.pid(), signal);
    }

    /// What it has written so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into_owned()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for a condition, and fails with the process's output if it exits first.
    #[track_caller]
    pub fn until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        within(DEADLINE, || condition(self) || self.has_exited());
        assert!(
            condition(self),
            "never saw that {what}:\n{}\n{}",
            self.stdout(),
            self.stderr()
        );
    }

    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        let exited = within(DEADLINE, || self.has_exited());
        assert!(
            exited,
            "the process hangs:\n{}\n{}",
            self.stdout(),
            self.stderr()
        );
        Outcome::new(self.child.wait().unwrap(), self.stdout(), self.stderr())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if !self.has_exited() {
            let _ = kill_process_group(to_pid(self.pid()), Signal::KILL);
            let _ = self.child.wait();
        }
    }
}
