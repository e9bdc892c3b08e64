//! A real pseudo-terminal, with a command as its foreground job.
#![allow(unsafe_code)]

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use rustix::termios::{Winsize, tcsetwinsize};

use crate::{Outcome, Running, wait_until};

pub struct Terminal {
    pub process: Running,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    /// Runs the command on a terminal of 80 columns.
    pub fn spawn(mut command: Command) -> Self {
        let (keyboard, device) = open_pair();
        let process = Running::spawn_with(&mut command, |command| {
            command.env("TERM", "xterm");
            command.stdin(device.try_clone().unwrap());
            command.stdout(device.try_clone().unwrap());
            command.stderr(device);
            // SAFETY: the closure makes two system calls and allocates nothing.
            unsafe {
                command.pre_exec(|| {
                    rustix::process::setsid()?;
                    Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
                })
            };
        });
        let screen = Arc::new(Mutex::new(Vec::new()));
        let (mut source, sink) = (keyboard.try_clone().unwrap(), Arc::clone(&screen));
        let reader = std::thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = source.read(&mut buffer) {
                sink.lock().unwrap().extend(&buffer[..length]);
            }
        });
        Self {
            process,
            keyboard,
            screen,
            reader,
        }
    }

    /// All output so far, escape sequences included.
    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().unwrap()).replace("\r\n", "\n")
    }

    #[track_caller]
    pub fn expect(&self, text: &str) {
        wait_until(text, || {
            self.screen().contains(text) || self.reader.is_finished()
        });
        assert!(
            self.screen().contains(text),
            "expected {text:?} in:\n{}",
            self.screen()
        );
    }

    pub fn send(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn press_ctrl_c(&mut self) {
        self.send("\x03");
    }

    /// The outcome's stdout is the whole screen.
    #[track_caller]
    pub fn wait(&mut self) -> Outcome {
        let outcome = self.process.wait();
        wait_until("the terminal closes", || self.reader.is_finished());
        Outcome {
            stdout: self.screen(),
            ..outcome
        }
    }
}

/// Not `openpty`, whose descriptors would leak into the commands of other tests.
fn open_pair() -> (File, File) {
    let open = |path: &str| {
        OpenOptions::new()
            .read(true)
            .write(true)
            .custom_flags(libc::O_NOCTTY)
            .open(path)
            .unwrap()
    };
    let keyboard = open("/dev/ptmx");
    let mut name = [0_u8; 64];
    // SAFETY: the descriptor is open, and the length is the buffer's.
    let status = unsafe {
        libc::unlockpt(keyboard.as_raw_fd())
            | libc::ptsname_r(keyboard.as_raw_fd(), name.as_mut_ptr().cast(), name.len())
    };
    assert_eq!(status, 0, "can't open a terminal");
    let size = Winsize {
        ws_row: 24,
        ws_col: 80,
        ws_xpixel: 0,
        ws_ypixel: 0,
    };
    tcsetwinsize(&keyboard, size).unwrap();
    let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap();
    (keyboard, open(name.to_str().unwrap()))
}
