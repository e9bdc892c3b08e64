//! The processes that led to this one, from Linux's `/proc`. Elsewhere there are none to see.

use std::path::PathBuf;

/// Wrapper scripts and version managers may stand in between.
const GENERATIONS: usize = 5;

pub struct Ancestor {
    /// Its ID and start time, which no other process has.
    pub identity: String,
    pub directory: PathBuf,
}

/// The nearest ancestor of a process whose program's name starts with `name`.
pub fn named(id: u32, name: &str) -> Option<Ancestor> {
    let mut id = id.to_string();
    for _ in 0..=GENERATIONS {
        let stat = std::fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (program, rest) = stat.split_once(" (")?.1.rsplit_once(") ")?;
        // These are fields 4 and 22 in proc(5).
        let mut fields = rest.split(' ');
        let (parent, started) = (fields.nth(1)?, fields.nth(17)?);
        if program.starts_with(name) {
            return Some(Ancestor {
                identity: format!("{id}.{started}"),
                directory: std::fs::read_link(format!("/proc/{id}/cwd")).ok()?,
            });
        }
        id = parent.into();
    }
    None
}

pub fn exists(id: u32) -> bool {
    let id = i32::try_from(id).ok();
    let id = id.and_then(rustix::process::Pid::from_raw);
    id.is_some_and(|id| rustix::process::test_kill_process(id).is_ok())
}
