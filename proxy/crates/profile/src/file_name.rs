//! A kept profile's name, `TIME-MODULE-CALLER-PROCESS.COUNT.COMMAND.jsonl`. It tells which run the
//! file is for even when a full disk has left it empty.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Header;
use crate::Command;

pub struct ProfileName {
    pub path: PathBuf,
    pub started_unix_ms: u64,
    /// The [`directory_hash`] of the root module.
    pub module: String,
    /// That of the directory in which the command was typed.
    pub caller: String,
    /// With `_` for all but letters.
    pub command: String,
}

impl ProfileName {
    pub fn new(directory: &Path, header: &Header, caller: &Path) -> Self {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let [module, caller] = [Path::new(&header.directory), caller].map(directory_hash);
        let command = (header.command).replace(|it: char| !it.is_ascii_alphabetic(), "_");
        let (process, count) = (std::process::id(), RUNS.fetch_add(1, Relaxed));
        let time = header.started_unix_ms;
        let name = format!("{time}-{module}-{caller}-{process}.{count}.{command}.jsonl");
        Self {
            path: directory.join(name),
            started_unix_ms: time,
            module,
            caller,
            command,
        }
    }

    pub fn parse(path: PathBuf) -> Option<Self> {
        let name = path.file_name()?.to_str()?.strip_suffix(".jsonl")?;
        let [time, module, caller, rest] = name.split('-').collect::<Vec<_>>()[..] else {
            return None;
        };
        let hash = |it: &str| (it.len() == 16 && hex::decode(it).is_ok()).then(|| it.into());
        Some(Self {
            started_unix_ms: time.parse().ok()?,
            module: hash(module)?,
            caller: hash(caller)?,
            command: rest.split('.').nth(2).unwrap_or_default().into(),
            path,
        })
    }

    pub fn command(&self) -> Command {
        Command::named(&self.command.replace('_', " "))
    }

    /// Whether its command ran, or was typed, in the directory with this hash.
    pub fn is_from(&self, directory: &str) -> bool {
        self.module == directory || self.caller == directory
    }
}

pub fn directory_hash(directory: &Path) -> String {
    let directory = directory.canonicalize().unwrap_or(directory.into());
    hex::encode(&blake3::hash(directory.as_os_str().as_encoded_bytes()).as_bytes()[..8])
}
