//! Learning a remote state through core's own `state pull`.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Stdio;

use serde::{Deserialize, Serialize};
use tfrelay_platform::Group;
use tokio::process::Command;

use super::summary::StateSummary;
use crate::arguments::variable_arguments;
use crate::invocation::Invocation;
use crate::reasons::WholeReason;

/// The run's arguments mean nothing to `state pull`, and it must add nothing to the run's logs or
/// trace.
const WITHHELD: [&str; 4] = ["TF_CLI_ARGS", "TF_LOG", "TF_TEMP_LOG_PATH", "OTEL_"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PulledState {
    pub(super) root: PathBuf,
    /// Named to the pull, since another may be selected while core waits for the lock.
    pub(super) workspace: String,
    /// The backend's settings use variables, as OpenTofu allows, so a pull without the run's might
    /// read another state.
    pub(super) with_variables: bool,
    pub has_locking: bool,
}

impl PulledState {
    /// Older cores reject `-var` here, and a variable file may be a pipe that core has emptied. So
    /// the variables are given only once they prove needed, as they are for a module's source.
    pub(super) async fn pull(
        &self,
        core: &Invocation,
        with_objects: bool,
    ) -> Result<StateSummary, WholeReason> {
        let variables = variable_arguments(core);
        if !self.with_variables {
            match read(self.command(core, &[]), with_objects).await {
                Err(WholeReason::PullFailed) if !variables.is_empty() => {}
                outcome => return outcome,
            }
        }
        read(self.command(core, &variables), with_objects).await
    }

    fn command(&self, core: &Invocation, variables: &[String]) -> Command {
        let mut command = Command::new(&core.program);
        // Some of core's settings are paths relative to where it started.
        command.current_dir(&core.directory);
        if self.root != core.directory {
            let mut chdir = OsString::from("-chdir=");
            chdir.push(&self.root);
            command.arg(chdir);
        }
        let passed = core.environment.iter().filter(|(name, _)| {
            let begins = |prefix: &&str| name.as_encoded_bytes().starts_with(prefix.as_bytes());
            !WITHHELD.iter().any(begins)
        });
        command.args(["state", "pull"]).env_clear().envs(passed);
        command.env("CHECKPOINT_DISABLE", "1");
        command.env("TF_WORKSPACE", &self.workspace);
        if !variables.is_empty() {
            // Not as arguments, which other users of the machine can list.
            command.env("TF_CLI_ARGS_state_pull", shell_words::join(variables));
        }
        command.stdin(Stdio::null()).stderr(Stdio::null());
        command.stdout(Stdio::piped());
        command
    }
}

async fn read(mut command: Command, with_objects: bool) -> Result<StateSummary, WholeReason> {
    let mut group = Group::spawn(&mut command).map_err(|_| WholeReason::PullFailed)?;
    let pipe = group.0.stdout.take();
    let output = pipe.and_then(|pipe| pipe.into_owned_fd().ok());
    let output = File::from(output.ok_or(WholeReason::PullFailed)?);
    let summary =
        tokio::task::spawn_blocking(move || StateSummary::read(output, with_objects)).await;
    let succeeded = group.0.wait().await.is_ok_and(|status| status.success());
    match summary {
        _ if !succeeded => Err(WholeReason::PullFailed),
        Ok(Ok(summary)) => Ok(summary),
        _ => Err(WholeReason::PullPrintedNoState),
    }
}
