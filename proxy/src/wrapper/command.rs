//! A wrapped command: decides between direct, relayed and served, and cleans up afterwards.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use tfrelay_cache::{Store, StoreSettings};
use tfrelay_platform::{Exit, limits, process};
use tfrelay_profile::{Command, Header};
use tfrelay_provider::Host;
use tfrelay_run::profiles::{self, NamedProfile, Profiles};
use tfrelay_run::progress::{Progress, ProgressTimes};
use tfrelay_run::reattach::{Debugged, ReattachProviders};
use tfrelay_run::{CannotRelay, CoreProcess, Outlet, RunOptions, Spec};
use tfrelay_workspace::{CommandLine, Installation, Invocation};
use tokio::runtime::Runtime;

use super::init::{self, QuickInit};
use super::program::CoreProgram;
use super::session::Opener;
use super::supervisor::supervise;
use super::{core, preconditions, unlocked};

pub struct Wrapper {
    pub options: RunOptions,
    pub inits_fast: bool,
    pub store: StoreSettings,
    pub server: Option<PathBuf>,
    /// Beside the copy that is kept in the cache directory.
    pub profile: Option<PathBuf>,
    pub progress: Option<ProgressTimes>,
}

pub enum Outcome {
    /// Core has not started.
    Direct(CannotRelay),
    /// A quick `init` has ended otherwise than a direct one might.
    Again(CannotRelay),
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
    /// For a command that calls no provider, which should cost and print nothing more than direct.
    pub fn made_idle(self) -> Self {
        let RunOptions {
            no_cache,
            no_profile,
            bypass,
            cache,
            ..
        } = self.options;
        Self {
            options: RunOptions {
                no_cache,
                no_profile,
                bypass,
                cache,
                quiet: true,
                no_api_requests: true,
                ..RunOptions::default()
            },
            store: StoreSettings {
                remote: None,
                ..self.store
            },
            server: None,
            progress: None,
            ..self
        }
    }

    /// Becomes core. Returns only if that fails.
    pub fn exec(mut invocation: Invocation) -> WrapperError {
        // Left by `tfrelay env`, these entries would keep `init` from installing their providers.
        ReattachProviders::take_users(&mut invocation.environment);
        limits::restore_descriptor_limit();
        let error = core::command(&invocation).exec();
        WrapperError::Core(invocation.program, error)
    }

    /// So that a job's `tfrelay report FILE` finds this run, and not an older one or none.
    pub fn record_disabled(
        profile: &Path,
        invocation: &Invocation,
        quiet: bool,
    ) -> Result<(), WrapperError> {
        let command_line = CommandLine::parse(invocation);
        let header = profiles::header(invocation, &command_line);
        let own = Some(std::process::id());
        let header = profiles::in_context(header, &invocation.environment, own);
        let mut outlet = own_outlet(quiet, &command_line);
        let named = NamedProfile::create(profile, &header, &invocation.directory);
        outlet.write_profile_to(named.map_err(WrapperError::Profile)?);
        outlet.record_header(&header);
        outlet.record_direct(&CannotRelay::Disabled);
        Ok(())
    }

    pub fn run(&self, invocation: Invocation, kind: &CoreProgram) -> Result<Outcome, WrapperError> {
        let began = Instant::now();
        let mut core = CoreProcess::about_to_start(invocation, process::own_umask());
        let mut header = self.header(&core, began);
        let init = (core.command_line.is_init()).then(|| self.init(&core, kind, &mut header));
        let (outlet, profile) = self.outlet(&core, &header)?;
        let direct = |mut outlet: Outlet, reason| {
            outlet.record_direct(&reason);
            let files = [outlet.kept_profile, outlet.named_profile];
            Profiles::inside(&self.store.directory).time_direct(&header, files);
            Outcome::Direct(reason)
        };
        let mut init = match init.transpose() {
            Ok(init) => init,
            Err(reason) => return Ok(direct(outlet, reason)),
        };
        let (mut spec, runtime, host) = match self.prepare(&core, kind, init.as_ref(), began) {
            Ok(prepared) => prepared,
            Err(reason) => return Ok(direct(outlet, reason)),
        };
        let outcome = runtime.block_on(async {
            let (events, writer) = outlet.start(began);
            spec.debugged = reachable(spec.debugged).await;
            let earlier_state = unlocked::read_state(&spec, &core.invocation, kind, &host).await;
            spec.workspace.add_earlier_state(earlier_state.as_ref());
            if let Err(reason) = spec.lift_parallelism(&mut core) {
                let _ = events.send(reason.warning()).await;
            }
            let opener = Opener {
                server: self.server.clone(),
                store: self.store.clone(),
                host: host.clone(),
                events,
            };
            let session = match opener.open(spec.into()).await {
                Ok(session) => session,
                Err(reason) => {
                    drop(opener);
                    host.close();
                    return Ok(match writer.await {
                        Ok(outlet) => direct(outlet, reason),
                        Err(_) => Outcome::Direct(reason),
                    });
                }
            };
            let program = core.invocation.program.clone();
            let on_start = |id| {
                let init = init.as_mut().filter(|_| *kind == CoreProgram::Shim);
                init.into_iter().for_each(|init| init.watch_shim(id));
            };
            let exit = supervise(opener, session, core, earlier_state, writer, on_start).await;
            Ok(Outcome::Exited {
                exit: exit.map_err(|error| WrapperError::Core(program, error))?,
                profile,
            })
        });
        runtime.shutdown_background();
        match (outcome?, init) {
            (Outcome::Exited { exit, profile }, Some(init)) => {
                let exited = Outcome::Exited { exit, profile };
                Ok(init
                    .finish(exit.status.success())
                    .map_or_else(Outcome::Again, |()| exited))
            }
            (outcome, _) => Ok(outcome),
        }
    }

    /// Also notes in the header what a report needs in order to advise on `init`.
    fn init(
        &self,
        core: &CoreProcess,
        kind: &CoreProgram,
        header: &mut Header,
    ) -> Result<QuickInit, CannotRelay> {
        let mut invocation = core.invocation.clone();
        ReattachProviders::take_users(&mut invocation.environment);
        let installation = Installation::read(&invocation, &core.command_line);
        header.init = installation.as_ref().ok().map(init::facts);
        if !self.inits_fast {
            return Err(CannotRelay::Command);
        }
        preconditions::core_will_be_seen(&invocation.program, kind)?;
        let store = Store::open(self.store.clone(), 0)?;
        let say = |text: &str| {
            if !core.command_line.writes_json() {
                let _ = writeln!(io::stderr(), "tfrelay: {text}");
            }
        };
        let init = QuickInit::prepare(installation?, self.options.choices(), &store, say)?;
        if let Some(facts) = &mut header.init {
            facts.taken_over = init.taken.len();
        }
        Ok(init)
    }

    fn header(&self, core: &CoreProcess, began: Instant) -> Header {
        let (environment, own) = (&core.invocation.environment, std::process::id());
        let mut header = profiles::in_context(core.header(began), environment, Some(own));
        let store = self.server.is_none().then_some(&self.store);
        header.settings = Some(profiles::settings(&self.options, store));
        if header.command() == Command::Import {
            header.streak = Profiles::inside(&self.store.directory).streak(&header);
        }
        header
    }

    /// Also returns a path from which the profile can be read back.
    fn outlet(
        &self,
        core: &CoreProcess,
        header: &Header,
    ) -> Result<(Outlet, Option<PathBuf>), WrapperError> {
        let (command_line, caller) = (&core.command_line, &core.start_directory);
        let log = command_line.is_relayed().then(|| core.log()).flatten();
        let mut outlet = own_outlet(self.options.quiet, command_line);
        outlet.log = log;
        if header.command() != Command::Console {
            outlet.progress = self.progress.map(Progress::new);
        }
        let mut readable = None;
        if let Some(path) = &self.profile {
            let named =
                NamedProfile::create(path, header, caller).map_err(WrapperError::Profile)?;
            readable = outlet.write_profile_to(named).filter(|path| path.is_file());
        }
        let kept = Profiles::inside(&self.store.directory);
        if !self.options.no_profile
            && command_line.does_work()
            && let Ok((path, file)) = kept.create(header, caller)
        {
            (outlet.kept_profile, readable) = (Some(file), Some(path));
            if command_line.is_relayed() || command_line.only_checks_packages() {
                let _ = std::thread::Builder::new().spawn(move || kept.prune());
            }
        }
        outlet.record_header(header);
        Ok((outlet, readable))
    }

    fn prepare(
        &self,
        core: &CoreProcess,
        kind: &CoreProgram,
        init: Option<&QuickInit>,
        began: Instant,
    ) -> Result<(Spec, Runtime, Arc<Host>), CannotRelay> {
        let (invocation, line) = (&core.invocation, &core.command_line);
        // Without a cache, tfrelay would take as long over a hash as core does.
        let skips_hashing = line.only_checks_packages() && !self.options.no_cache;
        if !(line.is_relayed() || skips_hashing || init.is_some()) {
            return Err(CannotRelay::Command);
        }
        preconditions::core_will_be_seen(&invocation.program, kind)?;
        let spec = match init {
            Some(init) => Spec::with(core, &self.options, began, |_| Ok(init.workspace()))?,
            None => Spec::of(core, &self.options, began)?,
        };
        preconditions::descriptors_suffice(&spec)?;
        // With one worker, a call never waits for another thread to wake.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()?;
        Ok((spec, runtime, Host::new(&invocation.words())?))
    }
}

/// A debugged provider that isn't there is left to core, for core's own error.
async fn reachable(all: Vec<Debugged>) -> Vec<Debugged> {
    let mut reachable = Vec::new();
    for debugged in all {
        if debugged.socket.connect().await.is_ok() {
            reachable.push(debugged);
        }
    }
    reachable
}

fn own_outlet(quiet: bool, command_line: &CommandLine) -> Outlet {
    let standard_error = io::stderr().as_fd().try_clone_to_owned();
    Outlet {
        standard_error: standard_error.ok().map(File::from),
        quiet: quiet || command_line.writes_json(),
        ..Outlet::default()
    }
}
