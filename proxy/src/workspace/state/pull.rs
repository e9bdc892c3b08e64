//! Learning a remote state through core's own `state pull`.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::StateSummary;
use crate::platform::Group;
use crate::workspace::arguments::variable_arguments;
use crate::workspace::{Invocation, WholeReason};

/// The run's arguments mean nothing to `state pull`, and it must add nothing to the run's logs or
/// trace.
const WITHHELD: [&str; 4] = ["TF_CLI_ARGS", "TF_LOG", "TF_TEMP_LOG_PATH", "OTEL_"];

pub async fn pull(
    invocation: &Invocation,
    root: &Path,
    with_variables: bool,
) -> Result<StateSummary, WholeReason> {
    let mut command = Command::new(&invocation.program);
    // A version manager's shim chooses its core by the directory that it starts in.
    command.current_dir(&invocation.directory);
    if root != invocation.directory {
        let mut chdir = OsString::from("-chdir=");
        chdir.push(root);
        command.arg(chdir);
    }
    let passed = invocation.environment.iter().filter(|(name, _)| {
        let name = name.as_encoded_bytes();
        !WITHHELD
            .iter()
            .any(|prefix| name.starts_with(prefix.as_bytes()))
    });
    command.args(["state", "pull"]).env_clear().envs(passed);
    command.env("CHECKPOINT_DISABLE", "1");
    if with_variables {
        // Not as arguments, which other users of the machine can list.
        let variables = shell_words::join(variable_arguments(invocation));
        command.env("TF_CLI_ARGS_state_pull", variables);
    }
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());

    let mut group = Group::spawn(&mut command).map_err(|_| WholeReason::PullFailed)?;
    let output = group
        .0
        .stdout
        .take()
        .and_then(|pipe| pipe.into_owned_fd().ok());
    let output = File::from(output.ok_or(WholeReason::PullFailed)?);
    let summary = tokio::task::spawn_blocking(|| StateSummary::read(output)).await;
    match summary {
        Ok(Ok(summary)) if group.0.wait().await.is_ok_and(|status| status.success()) => Ok(summary),
        _ => Err(WholeReason::PullFailed),
    }
}
