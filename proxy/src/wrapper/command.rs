//! A wrapped command from start to end: decide, open a run, start core, wait, and clean up.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::{SetOnce, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::client::{Client, Opening};
use super::core::{self, Core};
use super::gate::Gate;
use super::session::Session;
use crate::cache::{Store, StoreSettings};
use crate::platform::{Exit, process};
use crate::profile::End;
use crate::provider::Host;
use crate::relay::{Event, Supply};
use crate::run::profiles::{self, Profiles};
use crate::run::reattach::{Debugged, Entries};
use crate::run::{Outlet, Run, RunOptions, Services, Spec, sample_core};
use crate::workspace::{self, CommandLine, Invocation, names_provider};

const MEMORY_BYTES: u64 = 32 << 20;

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
        WrapperError::Core(
            invocation.program.clone(),
            core::command(&invocation).exec(),
        )
    }

    pub fn run(&self, mut invocation: Invocation) -> Result<Outcome, WrapperError> {
        let began = Instant::now();
        let command_line = CommandLine::parse(&invocation);
        let relayed = command_line.is_relayed();
        if !relayed && self.profile.is_none() {
            return Ok(Outcome::Direct(None));
        }
        let header = profiles::header(&invocation, &command_line);
        let standard_error = io::stderr()
            .as_fd()
            .try_clone_to_owned()
            .ok()
            .map(File::from);
        let mut outlet = Outlet::new(&invocation, standard_error);
        outlet.show_progress = self.show_progress && command_line.command != "console";
        if let Some(path) = &self.profile {
            outlet.named_profile = Some(
                fs_err::File::create(path)
                    .map_err(WrapperError::Profile)?
                    .into(),
            );
        }
        let kept = Profiles::inside(&self.store.directory);
        let mut profile = self.profile.clone().filter(|path| path.is_file());
        if relayed
            && !self.options.no_profile
            && let Ok((path, file)) = kept.create(&header, &invocation.directory)
        {
            outlet.kept_profile = Some(file);
            profile = Some(path);
            std::thread::spawn(move || kept.prune());
        }
        outlet.record_header(&header);
        if !relayed {
            outlet.record_direct("this command is never relayed");
            return Ok(Outcome::Direct(None));
        }

        let prepared = (|| {
            let entries = Entries::take_users(&mut invocation.environment)
                .ok_or("TF_REATTACH_PROVIDERS doesn't parse")?;
            let workspace = workspace::inspect(&invocation, command_line, &self.options.bypass)
                .map_err(|reason| reason.to_string())?;
            let cant = |error: io::Error| format!("the relay can't be set up: {error}");
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()
                .map_err(cant)?;
            Ok::<_, String>((
                entries,
                workspace,
                runtime,
                process::own_umask(),
                Host::new().map_err(cant)?,
            ))
        })();
        let (entries, workspace, runtime, umask, host) = match prepared {
            Ok(prepared) => prepared,
            Err(reason) => return Ok(direct(&mut outlet, reason)),
        };
        let outcome = runtime.block_on(async {
            let core = Arc::new(SetOnce::new());
            let (events, writer) = outlet.start(&workspace, core.clone());
            let (environment, options) = (invocation.environment.clone(), self.options.clone());
            let debugged = self.reachable(&entries).await;
            let spec = Spec {
                header,
                workspace,
                environment,
                telemetry: None,
                options,
                debugged,
                served_umask: None,
                began,
            };
            let debugged = spec.debugged.clone();
            let ending = match self.open(spec, umask, &host, &events).await {
                Ok(session) => Ok(supervise(
                    session.into(),
                    (invocation, entries, debugged),
                    &core,
                    &host,
                    began,
                    &events,
                )
                .await),
                Err(reason) => Err(reason),
            };
            drop(events);
            match ending {
                Ok(Ok((exit, mut core))) => {
                    // Standard error may be a pipe that nobody reads.
                    tokio::select! { _ = writer => {}, _ = core.signals.next() => {} }
                    Ok(Outcome::Exited { exit, profile })
                }
                Ok(Err(error)) => Err(error),
                Err(reason) => Ok(match writer.await {
                    Ok(mut outlet) => direct(&mut outlet, reason),
                    Err(_) => Outcome::Direct(Some(reason)),
                }),
            }
        });
        host.close();
        runtime.shutdown_background();
        outcome
    }

    /// A debugged provider that isn't there is left to core, for core's own error.
    async fn reachable(&self, entries: &Entries) -> Vec<Debugged> {
        let mut reachable = Vec::new();
        for debugged in entries.debugged() {
            let bypassed =
                self.options.bypass.iter().any(|name| {
                    names_provider(name, &debugged.address) || *name == debugged.address
                });
            if !bypassed && debugged.socket.connect().await.is_ok() {
                reachable.push(debugged);
            }
        }
        reachable
    }

    /// The error says why the run goes direct.
    async fn open(
        &self,
        spec: Spec,
        umask: u32,
        host: &Arc<Host>,
        events: &mpsc::Sender<Event>,
    ) -> Result<Session, String> {
        // A server may not reach the debugger's socket.
        if let Some(socket) = self.server.as_ref().filter(|_| spec.debugged.is_empty()) {
            let opening = async {
                Client::connect(socket)
                    .await?
                    .open(&spec, umask, events.clone())
                    .await
            };
            match opening.await {
                Ok(Opening::Relayed(run)) => return Ok(Session::Served(run)),
                Ok(Opening::Direct(reason)) => return Err(reason),
                Err(status) => {
                    let _ = writeln!(
                        io::stderr(),
                        "tfrelay: running without the server at {}: {}",
                        socket.display(),
                        status.message()
                    );
                }
            }
        }
        let store = (!spec.options.no_cache)
            .then(|| Store::open(self.store.clone(), MEMORY_BYTES).ok())
            .flatten();
        let services = Services {
            supply: Supply {
                host: host.clone(),
                spares: None,
            },
            store,
        };
        Run::open(&services, spec, events.clone())
            .await
            .map(Session::Own)
    }
}

fn direct(outlet: &mut Outlet, reason: String) -> Outcome {
    outlet.record_direct(&reason);
    Outcome::Direct(Some(reason))
}

/// Runs core against the session's providers, and finishes the session whatever happens.
async fn supervise(
    session: Arc<Session>,
    (mut invocation, mut entries, debugged): (Invocation, Entries, Vec<Debugged>),
    published: &SetOnce<Invocation>,
    host: &Arc<Host>,
    began: Instant,
    events: &mpsc::Sender<Event>,
) -> Result<(Exit, Core), WrapperError> {
    let started = (|| {
        let mut sockets = Vec::new();
        for (index, attachment) in session.attachments().into_iter().enumerate() {
            let (path, listener) = host.sockets.listen(index)?;
            // Core notices by this ID that a debugged provider has gone, as it would without tfrelay.
            let owner = debugged
                .iter()
                .find(|debugged| debugged.address == attachment.address);
            entries.insert(
                &attachment,
                &path,
                owner.map_or(std::process::id(), |debugged| debugged.process),
            );
            sockets.push((attachment, listener));
        }
        entries.write_to(&mut invocation.environment);
        let _ = published.set(invocation.clone());
        if let Some(traceparent) = session.traceparent() {
            invocation.environment.set("TRACEPARENT", traceparent);
        }
        Ok((sockets, Core::start(&invocation, host)?))
    })();
    let (sockets, mut core) = match started {
        Ok(started) => started,
        Err(error) => {
            session.finish(End::default()).await;
            return Err(WrapperError::Core(invocation.program, error));
        }
    };
    let gate = Arc::new(Gate::new(core.id()));
    let _listening =
        AbortOnDropHandle::new(tokio::spawn(gate.clone().keep(sockets, session.clone())));
    let exit = tokio::select! {
        exit = core.wait() => exit,
        never = sample_core(|| gate.core(), began, events) => match never {},
    };
    let end = End {
        at_us: 0,
        core_exit_us: began.elapsed().as_micros() as u64,
        exit_code: Some(exit.code()),
        core_cpu_us: exit.cpu.as_micros() as u64,
        core_peak_bytes: exit.peak_bytes,
        relay_peak_bytes: process::own_peak_bytes(),
    };
    session.finish(end).await;
    Ok((exit, core))
}
