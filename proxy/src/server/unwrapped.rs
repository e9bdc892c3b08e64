//! Unwrapped cores that connect: each is a run of its own, which lasts until that process is gone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tfrelay_platform::process::{self, Peer};
use tfrelay_profile::End;
use tfrelay_relay::refuse;
use tfrelay_run::{
    Adopted, Attachment, CannotRelay, Expectation, Outlet, Run, Spec, profiles, sample_core,
};
use tokio::net::UnixStream;
use tokio::sync::SetOnce;
use tokio::task::spawn_blocking;
use tokio_util::task::TaskTracker;

use super::state::Server;

pub const UNSEEN: &str = "the server can't see this process, so it can't know its directory and credentials. Run \
    `tfrelay --server PATH terraform ...` instead, or pass --pin to `tfrelay env` to fix both as they are now";
const REMEDY: &str = "Run this command through `tfrelay terraform` or `tfrelay tofu`, or unset TF_REATTACH_PROVIDERS. \
    `init` needs that too, since it installs no reattached provider; run `tfrelay env` again after it.";

const POLL: Duration = Duration::from_millis(20);
/// Core probes a socket with an empty connection just before its real one.
const UNSEEN_IDLE_POLLS: u32 = 25;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum CoreIdentity {
    Process {
        id: u32,
        started: u64,
    },
    /// Cores that the server can't see can't be told apart either.
    Unseen,
}

/// The cores that use one value of `tfrelay env`.
pub struct UnwrappedCores {
    server: Arc<Server>,
    expectation: Arc<Expectation>,
    connected: Mutex<HashMap<CoreIdentity, Arc<ConnectedCore>>>,
}

#[derive(Default)]
struct ConnectedCore {
    run: SetOnce<Result<Arc<Run>, CannotRelay>>,
    connections: TaskTracker,
}

impl UnwrappedCores {
    pub fn new(server: &Arc<Server>, expectation: Expectation) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            expectation: expectation.into(),
            connected: Mutex::default(),
        })
    }

    pub fn receive(self: &Arc<Self>, wanted: Attachment, stream: UnixStream) {
        let seen = Peer::of(&stream).id.and_then(|id| {
            let started = process::start_time(id)?;
            Some(CoreIdentity::Process { id, started })
        });
        let (identity, runs) = (seen.unwrap_or(CoreIdentity::Unseen), &self.server.runs);
        let mut connected = self.connected.lock();
        if runs.is_closed() && !connected.contains_key(&identity) {
            let reason = format!("The tfrelay server is shutting down. {REMEDY}");
            tokio::spawn(async move { refuse(stream, wanted.protocol, &reason).await });
            return;
        }
        let core = connected.entry(identity).or_insert_with(|| {
            let core = Arc::<ConnectedCore>::default();
            runs.spawn(self.clone().relay_or_refuse(core.clone(), identity));
            core
        });
        let this = core.clone();
        core.connections.spawn(async move {
            let run = this.run.wait().await.clone();
            match run.and_then(|run| Ok((wanted.index_in(&run.attachments())?, run))) {
                Ok((index, run)) => run.serve(index, stream).await,
                Err(problem) => refuse(stream, wanted.protocol, &explain(problem)).await,
            }
        });
    }

    async fn relay_or_refuse(self: Arc<Self>, core: Arc<ConnectedCore>, identity: CoreIdentity) {
        if let Err(reason) = self.relay(&core, identity).await {
            let _ = core.run.set(Err(reason));
            self.wait_for_exit(&core, identity).await;
        }
    }

    async fn relay(&self, core: &ConnectedCore, identity: CoreIdentity) -> Result<(), CannotRelay> {
        let process = match identity {
            CoreIdentity::Process { id, .. } => Some(id),
            CoreIdentity::Unseen => None,
        };
        let Adopted { spec, announcement } = self.expectation.adopt(process).await?;
        let (server, known, began) = (self.server.clone(), spec.clone(), spec.began);
        let outlet = spawn_blocking(move || outlet(&server, &known, process)).await?;
        let (events, writer) = outlet.start(began);
        let _ = events.send(announcement).await;
        let spec = Arc::unwrap_or_clone(spec);
        let run = self.server.open(spec, events.clone()).await?;
        let _ = core.run.set(Ok(run.clone()));
        tokio::select! {
            () = self.wait_for_exit(core, identity) => {}
            never = sample_core(|| process.unwrap_or(0), began, &events) => match never {},
        }
        let end = End {
            core_exit_us: began.elapsed().as_micros() as u64,
            relay_peak_bytes: process::own_peak_bytes(),
            ..End::default()
        };
        run.finish(end).await;
        drop(events);
        let _ = writer.await;
        let server = self.server.clone();
        let _ = spawn_blocking(move || server.profiles.prune()).await;
        self.server.leave_spares(run).await;
        Ok(())
    }

    /// Waits until the core is gone, and then forgets it.
    async fn wait_for_exit(&self, core: &ConnectedCore, identity: CoreIdentity) {
        let mut idle_polls = 0;
        loop {
            tokio::time::sleep(POLL).await;
            let mut connected = self.connected.lock();
            let is_idle = core.connections.is_empty();
            idle_polls = if is_idle { idle_polls + 1 } else { 0 };
            let gone = match identity {
                CoreIdentity::Process { id, started } => process::start_time(id) != Some(started),
                CoreIdentity::Unseen => idle_polls > UNSEEN_IDLE_POLLS,
            };
            if gone {
                connected.remove(&identity);
                return;
            }
        }
    }
}

fn outlet(server: &Server, spec: &Spec, process: Option<u32>) -> Outlet {
    let mut outlet = Outlet {
        standard_error: process.and_then(|id| process::standard_error(id).ok()),
        quiet: spec.options.quiet || spec.workspace.command_line.writes_json(),
        ..Outlet::default()
    };
    let mut header = profiles::in_context(spec.header.clone(), &spec.environment, process);
    header.settings = Some(profiles::settings(&spec.options, None));
    if !spec.options.no_profile {
        let directory = &spec.workspace.command_line.directory;
        let created = server.profiles.create(&header, directory);
        outlet.kept_profile = created.ok().map(|(_, file)| file);
    }
    outlet.record_header(&header);
    outlet
}

fn explain(problem: CannotRelay) -> String {
    match problem {
        CannotRelay::Unseen => format!("Here {UNSEEN}. {REMEDY}"),
        problem => format!("Here {problem}. {REMEDY}"),
    }
}
