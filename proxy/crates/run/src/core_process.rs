//! The core that a run serves: as it is about to be started, or as it is found running.

use std::ffi::OsStr;
use std::fs::File;
use std::path::PathBuf;
use std::time::Instant;

use tfrelay_platform::{Environment, process};
use tfrelay_profile::{Header, Record};
use tfrelay_relay::{Event, KnownCore};
use tfrelay_workspace::{CommandLine, Invocation, Workspace};

use super::profiles;

/// Any shell sets these on the way.
const SHELL_VARIABLES: [&str; 4] = ["_", "PWD", "OLDPWD", "SHLVL"];

#[derive(Clone)]
pub struct CoreProcess {
    pub invocation: Invocation,
    pub command_line: CommandLine,
    pub umask: u32,
    /// Core opens `TF_LOG_PATH` here, before any `-chdir`.
    pub start_directory: PathBuf,
}

impl CoreProcess {
    pub fn about_to_start(invocation: Invocation, umask: u32) -> Self {
        Self {
            start_directory: invocation.directory.clone(),
            command_line: CommandLine::parse(&invocation),
            invocation,
            umask,
        }
    }

    /// A core of which no more is known than where it runs, and with which variables.
    pub fn supposed(
        command: &str,
        directory: PathBuf,
        environment: Environment,
        umask: u32,
    ) -> Self {
        let invocation = Invocation {
            program: "core".into(),
            arguments: vec![command.into()],
            directory,
            environment,
        };
        Self::about_to_start(invocation, umask)
    }

    /// None if the process can't be seen. Its directory is the one after `-chdir`.
    pub fn running(id: u32) -> Option<Self> {
        let seen = process::snapshot(id).ok()?;
        let invocation = Invocation {
            program: seen.program,
            arguments: seen.arguments,
            directory: seen.directory,
            environment: seen.environment.into_iter().collect(),
        };
        let mut words = invocation.arguments.iter();
        let moved = words.any(|word| word.as_encoded_bytes().starts_with(b"-chdir"));
        let before = invocation.environment.get_os("PWD").filter(|_| moved);
        let start_directory = before.map_or_else(|| invocation.directory.clone(), PathBuf::from);
        Some(Self {
            command_line: CommandLine::of_running(&invocation),
            invocation,
            umask: seen.umask.unwrap_or(0o022),
            start_directory,
        })
    }

    pub(super) fn shares_directory_with(&self, other: &Self) -> bool {
        let identity = |core: &Self| process::file_identity(&core.command_line.directory).ok();
        identity(self) == identity(other)
    }

    /// Whether no shim has changed anything on the way from `other` to this core.
    pub(super) fn is_as(&self, other: &Self) -> bool {
        fn variables(environment: &Environment) -> impl Iterator<Item = (&OsStr, &OsStr)> {
            let all = environment.iter();
            all.filter(|(name, _)| !SHELL_VARIABLES.iter().any(|noise| name == noise))
        }
        self.shares_directory_with(other)
            && self.umask == other.umask
            && self.invocation.arguments == other.invocation.arguments
            && variables(&self.invocation.environment).eq(variables(&other.invocation.environment))
    }

    pub fn header(&self, began: Instant) -> Header {
        let mut header = profiles::header(&self.invocation, &self.command_line);
        let elapsed_ms = began.elapsed().as_millis() as u64;
        header.started_unix_ms = header.started_unix_ms.saturating_sub(elapsed_ms);
        header
    }

    /// None means standard error, which is also where core logs when the file can't be opened.
    pub fn log(&self) -> Option<File> {
        let name = self.invocation.environment.get_os("TF_LOG_PATH")?;
        let path = self.start_directory.join(name);
        File::options().append(true).create(true).open(path).ok()
    }

    pub(super) fn announcement(&self, workspace: &Workspace) -> Event {
        let blocks = workspace.blocks.iter().cloned().map(Record::Block);
        let modules = workspace.modules.iter().cloned().map(Record::Module);
        let parts = workspace.resource_index.instances.in_parts();
        let instances = parts.map(Record::Instances);
        Event::Core(Box::new(KnownCore {
            invocation: self.invocation.clone(),
            state: workspace.state.clone(),
            with_objects: workspace.reads_ahead,
            records: blocks.chain(modules).chain(instances).collect(),
            log: self.log(),
        }))
    }
}
