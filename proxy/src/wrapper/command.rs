//! A wrapped command: decides between direct, relayed and served, and cleans up afterwards.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use tokio::runtime::Runtime;

use super::core;
use super::session::Opener;
use super::supervisor::supervise;
use crate::cache::StoreSettings;
use crate::command::Command;
use crate::platform::{Exit, process};
use crate::profile::Header;
use crate::provider::Host;
use crate::run::profiles::{self, Profiles};
use crate::run::reattach::{Debugged, Entries};
use crate::run::{Outlet, RunOptions, Spec, Subject};
use crate::workspace::{self, CommandLine, Invocation, Workspace};

pub struct Wrapper {
    pub options: RunOptions,
    pub store: StoreSettings,
    pub server: Option<PathBuf>,
    /// Beside the copy that is kept in the cache directory.
    pub profile: Option<PathBuf>,
    pub show_progress: bool,
}

pub enum Outcome {
    /// Core has not started. The reason is none for a command that is never relayed.
    Direct(Option<String>),
    Exited {
        exit: Exit,
        profile: Option<PathBuf>,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum WrapperError {
    #[error("can't write the profile: {0}")]
    Profile(io::Error),
    #[error("can't run {}: {}", .0.display(), .1)]
    Core(PathBuf, io::Error),
}

impl Wrapper {
    /// Becomes core. Returns only if that fails.
    pub fn exec(mut invocation: Invocation) -> WrapperError {
        // Left by `tfrelay env`, these entries would keep `init` from installing their providers.
        Entries::take_users(&mut invocation.environment);
        process::restore_descriptor_limit();
        WrapperError::Core(
            invocation.program.clone(),
            core::command(&invocation).exec(),
        )
    }

    /// So that a job's `tfrelay report FILE` finds this run, and not an older one or none.
    pub fn record_direct(
        profile: &Path,
        invocation: &Invocation,
        reason: &str,
    ) -> Result<(), WrapperError> {
        let mut outlet = Outlet::new(None, None);
        outlet.named_profile = Some(create_profile(profile)?);
        outlet.record_header(&profiles::header(
            invocation,
            &CommandLine::parse(invocation),
        ));
        outlet.record_direct(reason);
        Ok(())
    }

    pub fn run(&self, mut invocation: Invocation) -> Result<Outcome, WrapperError> {
        let began = Instant::now();
        let command_line = CommandLine::parse(&invocation);
        if !command_line.is_relayed() {
            if let Some(path) = &self.profile {
                Self::record_direct(path, &invocation, "this command is never relayed")?;
            }
            return Ok(Outcome::Direct(None));
        }
        let header = profiles::header(&invocation, &command_line);
        let umask = process::own_umask();
        let subject = Subject::about_to_start(invocation.clone(), umask);
        let (mut outlet, profile) = self.outlet(&subject, &header)?;
        let (entries, workspace, runtime, host) = match self.prepare(&mut invocation, command_line)
        {
            Ok(prepared) => prepared,
            Err(reason) => return Ok(direct(&mut outlet, reason)),
        };
        let outcome = runtime.block_on(async {
            let (events, writer) = outlet.start();
            let spec = Spec {
                header,
                workspace,
                environment: invocation.environment.clone(),
                telemetry: None,
                options: self.options.clone(),
                debugged: self.reachable(&entries).await,
                umask,
                began,
            };
            let opener = Opener {
                server: self.server.clone(),
                store: self.store.clone(),
                host: host.clone(),
                events,
            };
            let session = match opener.open(&spec).await {
                Ok(session) => session,
                Err(reason) => {
                    drop(opener);
                    host.close();
                    return Ok(match writer.await {
                        Ok(mut outlet) => direct(&mut outlet, reason),
                        Err(_) => Outcome::Direct(Some(reason)),
                    });
                }
            };
            let program = invocation.program.clone();
            let exit = supervise(opener, session, spec, (invocation, entries), writer).await;
            Ok(Outcome::Exited {
                exit: exit.map_err(|error| WrapperError::Core(program, error))?,
                profile,
            })
        });
        runtime.shutdown_background();
        outcome
    }

    /// Also returns a path from which the profile can be read back.
    fn outlet(
        &self,
        subject: &Subject,
        header: &Header,
    ) -> Result<(Outlet, Option<PathBuf>), WrapperError> {
        let standard_error = io::stderr().as_fd().try_clone_to_owned().ok();
        let mut outlet = Outlet::new(subject.log(), standard_error.map(File::from));
        outlet.show_progress = self.show_progress && header.command() != Command::Console;
        outlet.named_profile = self.profile.as_deref().map(create_profile).transpose()?;
        let mut readable = self.profile.clone().filter(|path| path.is_file());
        let kept = Profiles::inside(&self.store.directory);
        if !self.options.no_profile
            && let Ok((path, file)) = kept.create(header, &subject.start_directory)
        {
            (outlet.kept_profile, readable) = (Some(file), Some(path));
            let _ = std::thread::Builder::new().spawn(move || kept.prune());
        }
        outlet.record_header(header);
        Ok((outlet, readable))
    }

    /// The error says why the run goes direct.
    fn prepare(
        &self,
        invocation: &mut Invocation,
        command_line: CommandLine,
    ) -> Result<(Entries, Workspace, Runtime, Arc<Host>), String> {
        let mut start = [0; 2];
        if !process::CAN_SNAPSHOT
            && File::open(&invocation.program)
                .and_then(|mut file| file.read_exact(&mut start))
                .is_ok()
            && start == *b"#!"
        {
            return Err(
                "core is a script, and what it changes can't be seen on this platform".into(),
            );
        }
        let entries = Entries::take_users(&mut invocation.environment)
            .ok_or("TF_REATTACH_PROVIDERS doesn't parse")?;
        let workspace = workspace::inspect(invocation, command_line, &self.options.bypass)
            .map_err(|reason| reason.to_string())?;
        let failed = |error: io::Error| format!("the relay can't be set up: {error}");
        // With one worker, a call never waits for another thread to wake.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .map_err(failed)?;
        let core = [invocation.program.as_os_str()]
            .into_iter()
            .chain(invocation.arguments.iter().map(|word| &**word));
        Ok((
            entries,
            workspace,
            runtime,
            Host::new(&Vec::from_iter(core)).map_err(failed)?,
        ))
    }

    /// A debugged provider that isn't there is left to core, for core's own error.
    async fn reachable(&self, entries: &Entries) -> Vec<Debugged> {
        let mut reachable = Vec::new();
        for debugged in entries.debugged() {
            let mut bypass = self.options.bypass.iter();
            let bypassed = bypass.any(|name| debugged.address.is_named(name));
            if !bypassed && debugged.socket.connect().await.is_ok() {
                reachable.push(debugged);
            }
        }
        reachable
    }
}

fn create_profile(path: &Path) -> Result<File, WrapperError> {
    fs_err::File::create(path)
        .map(Into::into)
        .map_err(WrapperError::Profile)
}

fn direct(outlet: &mut Outlet, reason: String) -> Outcome {
    outlet.record_direct(&reason);
    Outcome::Direct(Some(reason))
}
