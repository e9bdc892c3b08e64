//! What the machine must allow before core is started through the relay, after which there is no
//! way back.

use std::path::Path;

use tfrelay_platform::{limits, process};
use tfrelay_profile::Command;
use tfrelay_run::{CannotRelay, Spec};

use super::program::CoreProgram;

/// For the runtime, the cache, the logs, `state pull` and whatever was inherited.
const DESCRIPTORS_AT_LEAST: u64 = 64;
/// An apply has three graph walks. Each leaves a connection, for which core holds up to three
/// descriptors, and perhaps a process, for which tfrelay holds three more.
const DESCRIPTORS_PER_CONFIGURATION: u64 = 12;
/// Where the number of instances can't be told, less than the customary limit is too tight.
const DESCRIPTORS_IN_DOUBT: u64 = 1024;

/// Providers must get what core got, and a launcher on the way to core may change that.
pub fn core_will_be_seen(program: &Path, kind: &CoreProgram) -> Result<(), CannotRelay> {
    match kind {
        CoreProgram::Unknown => Err(CannotRelay::UnknownProgram),
        CoreProgram::Core if !process::CAN_SNAPSHOT => Ok(()),
        _ if process::can_snapshot_child(program) => Ok(()),
        _ => Err(CannotRelay::Unseen),
    }
}

/// A direct core closes each provider when it is done with it, and so needs far fewer.
pub fn descriptors_suffice(spec: &Spec) -> Result<(), CannotRelay> {
    let providers = spec.workspace.providers.iter();
    let counts = Vec::from_iter(providers.map(|provider| provider.most_configurations));
    let needed = descriptors_needed(spec.workspace.command_line.command, &counts);
    match limits::most_descriptors() {
        Some(limit) if limit < needed => Err(CannotRelay::Descriptors { limit, needed }),
        _ => Ok(()),
    }
}

/// `counts` are the most configurations of each provider.
fn descriptors_needed(command: Command, counts: &[Option<usize>]) -> u64 {
    // A test has walks of its own for each of its runs.
    let in_doubt = command == Command::Test || counts.contains(&None);
    let configurations: u64 = counts.iter().map(|n| n.unwrap_or(0) as u64 + 1).sum();
    let counted = DESCRIPTORS_AT_LEAST + DESCRIPTORS_PER_CONFIGURATION * configurations;
    counted.max(if in_doubt { DESCRIPTORS_IN_DOUBT } else { 0 })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn descriptors_are_counted_for_each_configuration_or_else_generously() {
        assert_eq!(descriptors_needed(Command::Plan, &[Some(1), Some(3)]), 136);
        assert_eq!(descriptors_needed(Command::Plan, &[Some(1), None]), 1024);
        assert_eq!(descriptors_needed(Command::Test, &[Some(1)]), 1024);
        assert_eq!(descriptors_needed(Command::Test, &[Some(99)]), 1264);
    }
}
