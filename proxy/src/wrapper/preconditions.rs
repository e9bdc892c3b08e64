//! What the machine must allow before core is started through the relay, after which there is no
//! way back.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::command::Command;
use crate::platform::{limits, process};
use crate::run::{CannotRelay, Spec};

/// For the runtime, the cache, the logs, `state pull` and whatever was inherited.
const DESCRIPTORS_AT_LEAST: u64 = 64;
/// An apply has three graph walks. Each leaves a connection, for which core holds up to three
/// descriptors, and perhaps a process, for which tfrelay holds three more.
const DESCRIPTORS_PER_CONFIGURATION: u64 = 12;
/// Where the number of instances can't be told, less than the customary limit is too tight.
const DESCRIPTORS_IN_DOUBT: u64 = 1024;

/// Providers must get what core got, and a shim on the way to core may change that.
pub fn core_will_be_seen(program: &Path) -> Result<(), CannotRelay> {
    if process::CAN_SNAPSHOT {
        let seen = process::can_snapshot_child(program);
        seen.then_some(()).ok_or(CannotRelay::Unseen)
    } else {
        (!is_script(program))
            .then_some(())
            .ok_or(CannotRelay::Script)
    }
}

fn is_script(program: &Path) -> bool {
    let mut start = [0; 2];
    let read = File::open(program).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == *b"#!"
}

/// Version managers put core's own directory first on `PATH`, where a provisioner would find it.
pub fn links_stay_first(spec: &Spec, program: &Path) -> Result<(), CannotRelay> {
    let is_core = || {
        let real = program.canonicalize().unwrap_or_default();
        let name = real.file_name().unwrap_or_default().to_string_lossy();
        (name.contains("terraform") || name.contains("tofu")) && !is_script(program)
    };
    (!spec.workspace.starts_programs || is_core())
        .then_some(())
        .ok_or(CannotRelay::Shim)
}

/// A direct core closes each provider when it is done with it, and so needs far fewer.
pub fn descriptors_suffice(spec: &Spec) -> Result<(), CannotRelay> {
    let workspace = &spec.workspace;
    let providers = workspace.providers.iter();
    let counts = providers.map(|provider| provider.most_configurations);
    // A test has walks of its own for each of its runs.
    let in_doubt =
        workspace.command_line.command == Command::Test || counts.clone().any(|n| n.is_none());
    let configurations: u64 = counts.map(|count| count.unwrap_or(0) as u64 + 1).sum();
    let counted = DESCRIPTORS_AT_LEAST + DESCRIPTORS_PER_CONFIGURATION * configurations;
    let needed = counted.max(if in_doubt { DESCRIPTORS_IN_DOUBT } else { 0 });
    match limits::most_descriptors() {
        Some(limit) if limit < needed => Err(CannotRelay::Descriptors { limit, needed }),
        _ => Ok(()),
    }
}
