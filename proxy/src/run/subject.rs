//! The core that a run serves: as it is about to be started, or as it is found running.

use std::fs::File;
use std::path::PathBuf;

use super::Attachment;
use super::reattach::Entries;
use crate::platform::process;
use crate::relay::{Event, KnownCore};
use crate::workspace::{self, CommandLine, Invocation, Workspace};

#[derive(Clone)]
pub struct Subject {
    pub invocation: Invocation,
    pub umask: u32,
    /// Core opens `TF_LOG_PATH` here, before any `-chdir`.
    pub start_directory: PathBuf,
}

impl Subject {
    pub fn about_to_start(invocation: Invocation, umask: u32) -> Self {
        Self {
            start_directory: invocation.directory.clone(),
            invocation,
            umask,
        }
    }

    /// None if the process can't be seen. Its directory is the one after `-chdir`.
    pub fn running(id: u32) -> Option<Self> {
        let process::Snapshot {
            program,
            arguments,
            directory,
            environment,
            umask,
        } = process::snapshot(id).ok()?;
        let invocation = Invocation {
            program,
            arguments,
            directory,
            environment: environment.into_iter().collect(),
        };
        let moved = invocation
            .arguments
            .iter()
            .any(|word| word.as_encoded_bytes().starts_with(b"-chdir"));
        let before = invocation.environment.get_os("PWD").filter(|_| moved);
        let start_directory = before.map_or_else(|| invocation.directory.clone(), PathBuf::from);
        Some(Self {
            invocation,
            umask: umask.unwrap_or(0o022),
            start_directory,
        })
    }

    /// Inspects a running core. Also returns its invocation less tfrelay's reattach entries.
    pub fn inspect(
        &self,
        bypass: &[String],
        attached: &[Attachment],
    ) -> Result<(Invocation, Workspace), String> {
        let mut invocation = self.invocation.clone();
        Entries::take_users(&mut invocation.environment);
        let command_line = CommandLine::of_running(&invocation);
        if !command_line.is_relayed() {
            return Err("the command is one that tfrelay doesn't relay".into());
        }
        let workspace = workspace::inspect(&invocation, command_line, bypass);
        let mut workspace = workspace.map_err(|reason| reason.to_string())?;
        // Core runs any others by itself.
        workspace.providers.retain(|locked| {
            attached
                .iter()
                .any(|attachment| attachment.address == locked.address)
        });
        Ok((invocation, workspace))
    }

    /// None means standard error, which is also where core logs when the file can't be opened.
    pub fn log(&self) -> Option<File> {
        let path = self
            .start_directory
            .join(self.invocation.environment.get_os("TF_LOG_PATH")?);
        File::options().append(true).create(true).open(path).ok()
    }

    pub fn announcement(&self, workspace: &Workspace) -> Event {
        Event::Core(Box::new(KnownCore {
            invocation: self.invocation.clone(),
            state: workspace.state.clone(),
            blocks: workspace.blocks.clone(),
            log: self.log(),
        }))
    }
}
