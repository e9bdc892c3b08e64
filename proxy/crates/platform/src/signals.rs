//! The signals that end a run.

use std::io;

use futures_util::future::select_all;
pub use rustix::process::Signal;
use tokio::signal::unix::{self, SignalKind};

pub(super) const ENDING: [Signal; 4] = [Signal::INT, Signal::TERM, Signal::HUP, Signal::QUIT];

/// While this exists, those signals are reported and no longer end the process.
pub struct Signals(Vec<(Signal, unix::Signal)>);

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // Under `nohup`, children must inherit the ignored SIGHUP, and a handler would undo that.
        let caught = ENDING
            .into_iter()
            .filter(|signal| *signal != Signal::HUP || !is_ignored(*signal));
        let streams =
            caught.map(|signal| Ok((signal, unix::signal(SignalKind::from_raw(signal.as_raw()))?)));
        Ok(Self(streams.collect::<io::Result<_>>()?))
    }

    pub async fn next(&mut self) -> Signal {
        let waits = self.0.iter_mut().map(|(signal, stream)| {
            Box::pin(async move {
                stream.recv().await;
                *signal
            })
        });
        select_all(waits).await.0
    }
}

/// Ends this process as `signal` ended core, so that the caller sees the same status.
pub fn die_of(signal: i32) {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let _ = setrlimit(
        Resource::Core,
        Rlimit {
            current: Some(0),
            maximum: Some(0),
        },
    );
    // SAFETY: restoring a default action and raising a signal touch no memory.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// With SIGCHLD ignored, as some supervisors leave it, children's exit statuses would be lost.
pub fn keep_exit_statuses() {
    if is_ignored(Signal::CHILD) {
        // SAFETY: restoring a default action touches no memory.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    }
}

/// Makes a write past `ulimit -f` fail instead of ending the process. With a handler, since an
/// ignored signal would be handed down to core.
pub fn survive_file_size_limit() {
    extern "C" fn nothing(_: libc::c_int) {}
    if !is_ignored(Signal::XFSZ) {
        // SAFETY: the handler does nothing.
        unsafe { libc::signal(libc::SIGXFSZ, nothing as *const () as libc::sighandler_t) };
    }
}

fn is_ignored(signal: Signal) -> bool {
    // SAFETY: all zeroes is a valid sigaction, and a null new action only reads the old one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal.as_raw(), std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(signals: &[Signal]) -> libc::sigset_t {
    // SAFETY: the set is initialised before use, and only the set is written.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, signal.as_raw());
        }
        set
    }
}

/// Async-signal-safe, for use between `fork` and `exec`.
pub(super) fn block_ending() {
    // SAFETY: the set is valid, and the old mask isn't asked for.
    unsafe { libc::sigprocmask(libc::SIG_BLOCK, &set_of(&ENDING), std::ptr::null_mut()) };
}

/// Consumes a blocked signal, if it has arrived.
pub(super) fn take_pending(signal: Signal) -> bool {
    let mut pending = set_of(&[]);
    // SAFETY: both sets are valid, and sigwait returns at once for a pending signal.
    unsafe {
        libc::sigpending(&mut pending);
        libc::sigismember(&pending, signal.as_raw()) == 1
            && libc::sigwait(&set_of(&[signal]), &mut 0) == 0
    }
}
