//! A child process whose exit reports what it used, and whose ID is never signalled once reused.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};
use tokio::sync::watch;

#[derive(Clone, Copy, Debug, Default)]
pub struct Exit {
    pub status: ExitStatus,
    pub cpu: Duration,
    pub peak_bytes: u64,
}

impl Exit {
    /// As a shell reports it.
    pub fn code(&self) -> i32 {
        let signal = self.status.signal().unwrap_or(0);
        self.status.code().unwrap_or(128 + signal)
    }
}

pub struct Child {
    id: u32,
    /// None once the process is reaped.
    alive: Arc<Mutex<Option<Pid>>>,
    exit: watch::Receiver<Option<Exit>>,
    pub stdout: Option<ChildStdout>,
    pub stderr: Option<ChildStderr>,
}

impl Child {
    /// Linux sends a child its parent's death signal when the *thread* that started it ends. So the
    /// child is started by the thread that waits for it.
    pub fn spawn(mut command: Command, umask: u32) -> io::Result<Self> {
        // SAFETY: the closure makes two system calls and allocates nothing.
        unsafe {
            command.pre_exec(move || {
                libc::umask(umask as libc::mode_t);
                super::limits::restore_descriptor_limit();
                Ok(())
            })
        };
        let (started, outcome) = mpsc::channel();
        let waiter = std::thread::Builder::new().stack_size(128 << 10);
        waiter.spawn(move || {
            let mut child = match command.spawn() {
                Ok(child) => child,
                Err(error) => return drop(started.send(Err(error))),
            };
            let pid = Pid::from_child(&child);
            let alive = Arc::new(Mutex::new(Some(pid)));
            let (exited, exit) = watch::channel(None);
            let _ = started.send(Ok(Self {
                id: child.id(),
                alive: alive.clone(),
                exit,
                stdout: child.stdout.take(),
                stderr: child.stderr.take(),
            }));
            let options = WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
            let _ = retry_on_intr(|| waitid(WaitId::Pid(pid), options));
            *alive.lock() = None;
            exited.send_replace(Some(reap(pid)));
        })?;
        outcome.recv().map_err(io::Error::other)?
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    pub fn is_alive(&self) -> bool {
        self.alive.lock().is_some()
    }

    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = *self.alive.lock() {
            let _ = rustix::process::kill_process(pid, signal);
        }
    }

    pub fn exit(&self) -> impl Future<Output = Exit> + use<> {
        let mut exit = self.exit.clone();
        async move {
            let exit = exit.wait_for(Option::is_some).await;
            exit.ok().and_then(|exit| *exit).unwrap_or_default()
        }
    }
}

/// Has the kernel kill the child when this process ends, even if the guard is killed with it.
pub fn end_with_parent(command: &mut Command) {
    let parent = rustix::process::getpid();
    // SAFETY: the closure makes two system calls and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            #[cfg(target_os = "linux")]
            rustix::process::set_parent_process_death_signal(Some(Signal::KILL))?;
            if rustix::process::getppid() != Some(parent) {
                return Err(io::ErrorKind::Other.into());
            }
            Ok(())
        })
    };
}

fn reap(pid: Pid) -> Exit {
    let mut status = 0;
    // SAFETY: all zeroes is a valid rusage, and wait4 writes only through the two pointers.
    let (reaped, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        let reaped = libc::wait4(pid.as_raw_pid(), &mut status, 0, &mut usage);
        (reaped, usage)
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    Exit {
        // A status that was lost must not read as success.
        status: ExitStatus::from_raw(if reaped < 0 { 1 << 8 } else { status }),
        cpu: time(usage.ru_utime) + time(usage.ru_stime),
        peak_bytes: peak_bytes(&usage),
    }
}

pub(super) fn peak_bytes(usage: &libc::rusage) -> u64 {
    usage.ru_maxrss as u64 * if cfg!(target_os = "macos") { 1 } else { 1024 }
}
