//! Facts about processes. Those about other processes come from Linux's `/proc`, and are
//! unknown elsewhere.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use procfs_core::FromRead;
use procfs_core::process::Stat;
use rustix::process::{Pid, test_kill_process};
use tokio::net::UnixStream;

/// The process at the other end of a socket.
#[derive(Clone, Copy)]
pub struct Peer {
    /// None when it lives in a PID namespace that this process can't see.
    pub id: Option<u32>,
    pub same_user: bool,
}

impl Peer {
    pub fn of(stream: &UnixStream) -> Self {
        let credentials = stream.peer_cred().ok();
        Self {
            id: credentials
                .and_then(|peer| peer.pid())
                .filter(|id| *id > 0)
                .map(|id| id as u32),
            same_user: credentials
                .is_some_and(|peer| peer.uid() == rustix::process::geteuid().as_raw()),
        }
    }
}

pub const CAN_SNAPSHOT: bool = cfg!(target_os = "linux");

/// Whether [`snapshot`] will work on a child that runs `program`. It won't where `/proc` is
/// missing or belongs to another PID namespace, nor for a program that can't be read or that gains
/// privileges.
pub fn can_snapshot_child(program: &std::path::Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let own = std::process::id();
    let is_plain = |file: File| {
        let sets_id = file
            .metadata()
            .map_or(true, |facts| facts.mode() & 0o6000 != 0);
        !sets_id && rustix::fs::fgetxattr(&file, "security.capability", &mut [0u8; 0]).is_err()
    };
    std::fs::read_link("/proc/self").is_ok_and(|id| *id == own.to_string())
        && File::open(path(own, "environ")).is_ok()
        && File::open(program).is_ok_and(is_plain)
}

/// What a running process was started with.
pub struct Snapshot {
    pub program: PathBuf,
    /// Without the program's name.
    pub arguments: Vec<OsString>,
    pub directory: PathBuf,
    pub environment: Vec<(OsString, OsString)>,
    pub umask: Option<u32>,
}

pub fn snapshot(id: u32) -> io::Result<Snapshot> {
    let words = |name| -> io::Result<Vec<Vec<u8>>> {
        let bytes = fs_err::read(path(id, name))?;
        let words = bytes
            .strip_suffix(&[0])
            .unwrap_or(&bytes)
            .split(|byte| *byte == 0);
        Ok(words.map(<[u8]>::to_vec).collect())
    };
    let text = |bytes: &[u8]| OsStr::from_bytes(bytes).to_owned();
    let variable = |entry: &Vec<u8>| {
        let equals = entry.iter().position(|byte| *byte == b'=')?;
        Some((text(&entry[..equals]), text(&entry[equals + 1..])))
    };
    // The same path may name other files where the process has mounts of its own.
    let directory = fs_err::read_link(path(id, "cwd"))?;
    if file_identity(&directory)? != file_identity(&path(id, "cwd"))? {
        return Err(io::Error::other("its directory is not mounted here"));
    }
    Ok(Snapshot {
        program: fs_err::read_link(path(id, "exe"))?,
        arguments: words("cmdline")?
            .iter()
            .skip(1)
            .map(|word| text(word))
            .collect(),
        directory,
        environment: words("environ")?.iter().filter_map(variable).collect(),
        umask: status_field(id, "Umask:").and_then(|umask| u32::from_str_radix(&umask, 8).ok()),
    })
}

/// Device and inode, which tell a directory from a later one of the same name.
pub fn file_identity(path: &std::path::Path) -> io::Result<(u64, u64)> {
    use std::os::unix::fs::MetadataExt;
    fs_err::metadata(path).map(|metadata| (metadata.dev(), metadata.ino()))
}

pub fn standard_error(id: u32) -> io::Result<File> {
    File::options().append(true).open(path(id, "fd/2"))
}

/// The process itself, and then its ancestors.
fn lineage(id: u32) -> impl Iterator<Item = Stat> {
    std::iter::successors(stat(id), |child| stat(child.ppid as u32)).take(64)
}

/// The processes that lead from this one down to `id`, which comes last. None if it doesn't descend
/// from this one, or where the platform doesn't tell.
pub fn descent(id: u32) -> Option<Vec<u32>> {
    let mut line = Vec::new();
    for process in lineage(id) {
        line.insert(0, process.pid as u32);
        if process.ppid as u32 == std::process::id() {
            return Some(line);
        }
    }
    None
}

/// A path that opens a process's executable, even one that has been replaced.
pub fn executable(id: u32) -> PathBuf {
    path(id, "exe")
}

pub struct Ancestor {
    /// Its ID and start time, which no other process has.
    pub identity: String,
    pub directory: PathBuf,
}

/// The nearest ancestor whose program's name starts with `name`. A few scripts may stand between.
pub fn ancestor_named(id: u32, name: &str) -> Option<Ancestor> {
    let found = lineage(id).take(6).find(|it| it.comm.starts_with(name))?;
    Some(Ancestor {
        identity: format!("{}.{}", found.pid, found.starttime),
        directory: std::fs::read_link(path(found.pid as u32, "cwd")).ok()?,
    })
}

pub fn exists(id: u32) -> bool {
    let id = i32::try_from(id).ok().and_then(Pid::from_raw);
    id.is_some_and(|id| test_kill_process(id).is_ok())
}

/// With the ID, this names one process for good. None once it has exited, reaped or not.
pub fn start_time(id: u32) -> Option<u64> {
    let running = stat(id).filter(|stat| stat.num_threads > 1 || stat.state != 'Z');
    running.map(|stat| stat.starttime)
}

pub fn cpu_time(id: u32) -> Option<Duration> {
    let ticks = stat(id).map(|stat| stat.utime + stat.stime)?;
    let ticks_per_second = rustix::param::clock_ticks_per_second();
    Some(Duration::from_micros(ticks * 1_000_000 / ticks_per_second))
}

/// To files, terminals and sockets alike.
pub fn bytes_written(id: u32) -> Option<u64> {
    let counts = std::fs::read_to_string(path(id, "io")).ok()?;
    counts
        .lines()
        .find_map(|line| line.strip_prefix("wchar: "))?
        .parse()
        .ok()
}

/// For every 100 µs on a CPU, how long its threads stood in line for one.
pub fn queued_percent(id: u32) -> Option<u32> {
    let (mut running, mut queued) = (0_u64, 0_u64);
    for times in thread_files(id, "schedstat") {
        let mut times = times.split(' ').map(|time| time.parse().unwrap_or(0));
        running += times.next().unwrap_or(0);
        queued += times.next().unwrap_or(0);
    }
    queued.checked_div(running / 100)?.try_into().ok()
}

/// Whether one of its threads is blocked in a read of standard input.
pub fn awaits_input(id: u32) -> bool {
    #[cfg(target_os = "linux")]
    let read = format!("{} 0x0 ", libc::SYS_read);
    #[cfg(not(target_os = "linux"))]
    let read = String::new();
    thread_files(id, "syscall").any(|call| call.starts_with(&read))
}

fn thread_files(id: u32, name: &str) -> impl Iterator<Item = String> {
    let threads = path(id, "task").read_dir().into_iter().flatten().flatten();
    threads.flat_map(move |thread| std::fs::read_to_string(thread.path().join(name)))
}

pub fn peak_bytes(id: u32) -> Option<u64> {
    Some(status_field(id, "VmHWM:")?.parse::<u64>().ok()? * 1024)
}

pub fn own_peak_bytes() -> u64 {
    // `getrusage` also counts what the parent held before `exec`, so it comes second.
    peak_bytes(std::process::id()).unwrap_or_else(|| {
        // SAFETY: all zeroes is a valid rusage, and getrusage writes only through the pointer.
        let usage = unsafe {
            let mut usage: libc::rusage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_SELF, &mut usage);
            usage
        };
        super::child::peak_bytes(&usage)
    })
}

/// Call it before other threads create files: the mask can only be read by setting it.
pub fn own_umask() -> u32 {
    let umask = rustix::process::umask(rustix::fs::Mode::empty());
    rustix::process::umask(umask);
    u32::from(umask.bits() as u16)
}

/// Call it before any other thread exists.
pub fn remove_own_variables(unwanted: impl Fn(&[u8], &OsStr) -> bool) {
    for (name, _) in std::env::vars_os().filter(|(name, value)| unwanted(name.as_bytes(), value)) {
        // SAFETY: no other thread reads the environment yet.
        unsafe { std::env::remove_var(name) };
    }
}

/// Under a link's name, `killall terraform` would reach both core and tfrelay, which would then
/// send core a second interrupt.
pub fn take_own_name() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"tfrelay");
}

pub fn is_executable(path: &std::path::Path) -> bool {
    rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

pub(super) fn path(id: u32, name: &str) -> PathBuf {
    format!("/proc/{id}/{name}").into()
}

fn stat(id: u32) -> Option<Stat> {
    Stat::from_file(path(id, "stat")).ok()
}

/// One line alone: `procfs` parses all, and fails where a sandbox's kernel leaves one out.
fn status_field(id: u32, name: &str) -> Option<String> {
    let status = std::fs::read(path(id, "status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let value = status.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.trim().trim_end_matches(" kB").to_owned())
}
