//! Lifts core's `-parallelism`, so that the scheduler sees all the work that is ready.

use tfrelay_profile::{Block, Mode, ProviderAddress, Repetition};

use super::address::BUILT_IN;
use super::arguments::CommandLine;
use super::configuration::Configuration;
use super::decisions::Workspace;
use super::invocation::Invocation;
use super::provisioners;
use super::saved_plan::PlannedChange;

/// Why `-parallelism` must stay as it is. Most are work that would escape the scheduler.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum NoLiftReason {
    #[error("the command is not one that plans or applies")]
    Command,
    #[error("-parallelism is given")]
    Given,
    #[error("core has an argument that tfrelay doesn't know")]
    UnknownArgument,
    #[error("the backend may run the operation remotely")]
    Remote,
    #[error("core may read many terraform_remote_state blocks by itself")]
    RemoteStates,
    #[error("a provisioner in {0} may run")]
    Provisioner(String),
    #[error("an action in {0} may run in the middle of a change")]
    Action(String),
    #[error("{0} stays with core")]
    LeftToCore(ProviderAddress),
}

/// None if nothing stands against it, given that no provider stays with core.
pub(super) fn obstacle(
    line: &CommandLine,
    views: &[Configuration],
    blocks: &[Block],
    changes: Option<&[PlannedChange]>,
) -> Option<NoLiftReason> {
    // Core reads these by itself, so they must be few whatever the variables are.
    let is_remote_state = |it: &&Block| it.provider == BUILT_IN && it.type_name != "terraform_data";
    let remote_states = Vec::from_iter(blocks.iter().filter(is_remote_state));
    let is_single =
        |it: &&Block| it.repetition == Repetition::Single && !it.address.starts_with("module.");
    if !line.command.is_operation() {
        Some(NoLiftReason::Command)
    } else if line.options.has_parallelism || line.is_lifted {
        Some(NoLiftReason::Given)
    } else if line.options.unknown_argument {
        Some(NoLiftReason::UnknownArgument)
    } else if views.iter().any(|view| view.root.module.is_in_cloud()) {
        Some(NoLiftReason::Remote)
    } else if remote_states.len() > line.parallelism as usize
        || !remote_states.iter().all(is_single)
    {
        Some(NoLiftReason::RemoteStates)
    } else if !line.command.applies_a_plan() {
        None
    } else if let Some((_, place)) = views.iter().find_map(|it| provisioners::most(it, changes)) {
        Some(NoLiftReason::Provisioner(place))
    } else {
        // Core deposes an object before its actions, and leaves it so if one is held at Ctrl-C.
        let action = blocks.iter().find(|it| it.mode == Mode::Action);
        action.map(|it| NoLiftReason::Action(it.file.clone()))
    }
}

impl Workspace {
    pub fn lift_parallelism(&mut self, core: &mut Invocation) -> Result<(), NoLiftReason> {
        let left = self.left_to_core.keys().next().cloned();
        if let Some(reason) = self.no_lift.clone().or(left.map(NoLiftReason::LeftToCore)) {
            return Err(reason);
        }
        let is_command = |word: &std::ffi::OsString| !word.as_encoded_bytes().starts_with(b"-");
        let command = core.arguments.iter().position(is_command);
        let lifted = format!("-parallelism=+{}", self.command_line.lifted_parallelism());
        (core.arguments).insert(command.ok_or(NoLiftReason::Command)? + 1, lifted.into());
        self.command_line.is_lifted = true;
        Ok(())
    }
}
