//! Lifts core's `-parallelism`, so that the scheduler sees all the work that is ready.

use tfrelay_profile::{Block, Command, Repetition};

use super::address::BUILT_IN;
use super::arguments::{CommandLine, LIFTED_PARALLELISM};
use super::configuration::{Backend, Configuration};
use super::decisions::Workspace;
use super::invocation::Invocation;

/// Whether nothing would escape the scheduler, given that no provider stays with core.
pub(super) fn is_safe(line: &CommandLine, views: &[Configuration], blocks: &[Block]) -> bool {
    let runs_remotely = |view: &Configuration| {
        matches!(&view.root.module.backend,
            Some(Backend::Named { name, .. }) if name == "cloud" || name == "remote")
    };
    // Core reads these by itself, so they must be few whatever the variables are.
    let is_remote_state = |it: &&Block| it.provider == BUILT_IN && it.type_name != "terraform_data";
    let remote_states = Vec::from_iter(blocks.iter().filter(is_remote_state));
    let is_single =
        |it: &&Block| it.repetition == Repetition::Single && !it.address.starts_with("module.");
    matches!(line.command, Command::Plan | Command::Refresh)
        && !(line.options.has_parallelism || line.options.unknown_argument || line.is_lifted)
        && !views.iter().any(runs_remotely)
        && remote_states.len() <= line.parallelism as usize
        && remote_states.iter().all(is_single)
}

impl Workspace {
    /// Unless it must stay as it is.
    pub fn lift_parallelism(&mut self, core: &mut Invocation) {
        let is_command = |word: &std::ffi::OsString| !word.as_encoded_bytes().starts_with(b"-");
        if let Some(command) = core.arguments.iter().position(is_command)
            && self.may_lift
            && self.left_to_core.is_empty()
        {
            (core.arguments).insert(
                command + 1,
                format!("-parallelism=+{LIFTED_PARALLELISM}").into(),
            );
            self.command_line.is_lifted = true;
        }
    }
}
