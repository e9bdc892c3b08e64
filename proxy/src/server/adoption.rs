//! An unwrapped core that connected: a run of its own, with that process's directory and
//! environment. Core has already started, so what can't be served gets a diagnostic.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::net::UnixStream;
use tokio::sync::SetOnce;
use tokio_util::task::TaskTracker;

use super::bindings::{Binding, Pin};
use super::served_run::telemetry_for;
use super::service::Server;
use crate::platform::process::{self, Peer};
use crate::profile::End;
use crate::relay::refuse;
use crate::run::{Attachment, Outlet, Run, RunOptions, Spec, Subject, profiles, sample_core};
use crate::workspace::{Invocation, WholeReason, Workspace};

pub const UNSEEN: &str = "the server can't see this process, so it can't know its directory and credentials. Run \
    `tfrelay --server PATH terraform ...` instead, or pass --pin to `tfrelay env` to fix both as they are now";
const WAY_OUT: &str = "Run this command through `tfrelay terraform` or `tfrelay tofu`, or unset TF_REATTACH_PROVIDERS. \
    `init` needs that too, since it installs no reattached provider; run `tfrelay env` again after it.";

const POLL: Duration = Duration::from_millis(20);
/// Core probes a socket with an empty connection just before its real one.
const UNSEEN_IDLE_POLLS: u32 = 25;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Identity {
    Process {
        id: u32,
        started: u64,
    },
    /// Cores that the server can't see can't be told apart either.
    Unseen,
}

#[derive(Default)]
pub struct Adoption {
    run: SetOnce<Result<Arc<Run>, String>>,
    connections: TaskTracker,
}

struct Inspected {
    subject: Subject,
    /// Less tfrelay's reattach entries.
    invocation: Invocation,
    workspace: Workspace,
    options: RunOptions,
    process: Option<u32>,
}

pub fn receive(
    server: &Arc<Server>,
    binding: &Arc<Binding>,
    wanted: Attachment,
    stream: UnixStream,
) {
    let seen = Peer::of(&stream).id.and_then(|id| {
        Some(Identity::Process {
            id,
            started: process::start_time(id)?,
        })
    });
    let identity = seen.unwrap_or(Identity::Unseen);
    let mut adopted = binding.adopted.lock();
    if server.runs.is_closed() && !adopted.contains_key(&identity) {
        let reason = format!("The tfrelay server is shutting down. {WAY_OUT}");
        tokio::spawn(async move { refuse(stream, wanted.protocol, &reason).await });
        return;
    }
    let adoption = adopted.entry(identity).or_insert_with(|| {
        let adoption = Arc::<Adoption>::default();
        server.runs.spawn(
            adoption
                .clone()
                .conduct(server.clone(), binding.clone(), identity),
        );
        adoption
    });
    let this = adoption.clone();
    adoption.connections.spawn(async move {
        let problem = match this.run.wait().await {
            Err(reason) => reason.clone(),
            Ok(run) => match run
                .attachments()
                .iter()
                .position(|attachment| *attachment == wanted)
            {
                Some(index) => return run.serve(index, stream).await,
                None => format!(
                    "{} is not installed here as it was where `tfrelay env` ran",
                    wanted.address
                ),
            },
        };
        refuse(
            stream,
            wanted.protocol,
            &format!("Here {problem}. {WAY_OUT}"),
        )
        .await;
    });
}

impl Adoption {
    async fn conduct(
        self: Arc<Self>,
        server: Arc<Server>,
        binding: Arc<Binding>,
        identity: Identity,
    ) {
        if let Err(reason) = self.relay(&server, &binding, identity).await {
            let _ = self.run.set(Err(reason));
            self.departure(&binding, identity).await;
        }
    }

    async fn relay(
        &self,
        server: &Server,
        binding: &Arc<Binding>,
        identity: Identity,
    ) -> Result<(), String> {
        let (began, inspected) = (Instant::now(), binding.clone());
        let found = tokio::task::spawn_blocking(move || inspect(&inspected, identity))
            .await
            .map_err(|error| error.to_string())??;
        let Inspected {
            subject,
            invocation,
            workspace,
            options,
            process,
        } = found;

        let mut header = profiles::header(&invocation, &workspace.command_line);
        if process.is_none() {
            header.command = "unknown".into();
        }
        let mut outlet = Outlet::new(
            subject.log(),
            process.and_then(|id| process::standard_error(id).ok()),
        );
        if !options.no_profile {
            let created = server.profiles.create(&header, &invocation.directory);
            outlet.kept_profile = created.ok().map(|(_, file)| file);
        }
        outlet.record_header(&header);
        let (events, writer) = outlet.start();
        let _ = events.send(subject.announcement(&workspace)).await;
        let spec = Spec {
            header,
            workspace,
            telemetry: telemetry_for(server, &invocation.environment),
            environment: invocation.environment,
            options,
            debugged: Vec::new(),
            umask: subject.umask,
            began,
        };
        let run = Arc::new(
            Run::open(&server.services, spec, events.clone())
                .await
                .map_err(|error| error.to_string())?,
        );
        let _ = self.run.set(Ok(run.clone()));
        tokio::select! {
            () = self.departure(binding, identity) => {}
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
        server.profiles.prune();
        if !server.runs.is_closed() {
            run.leave_spares();
        }
        Ok(())
    }

    /// Waits until the core is gone, and then forgets it.
    async fn departure(&self, binding: &Binding, identity: Identity) {
        let mut idle_polls = 0;
        loop {
            tokio::time::sleep(POLL).await;
            let mut adopted = binding.adopted.lock();
            idle_polls = if self.connections.is_empty() {
                idle_polls + 1
            } else {
                0
            };
            let gone = match identity {
                Identity::Process { id, started } => process::start_time(id) != Some(started),
                Identity::Unseen => idle_polls > UNSEEN_IDLE_POLLS,
            };
            if gone {
                adopted.remove(&identity);
                return;
            }
        }
    }
}

fn inspect(binding: &Binding, identity: Identity) -> Result<Inspected, String> {
    let seen = match identity {
        Identity::Process { id, .. } => Subject::running(id).map(|subject| (id, subject)),
        Identity::Unseen => None,
    };

    let (subject, process) = match (seen, binding.pin.clone()) {
        (Some((id, subject)), _) => (subject, Some(id)),
        (
            None,
            Some(Pin {
                directory,
                environment,
                umask,
            }),
        ) => {
            // The command is unknown, so it is taken for the one that allows least.

            let invocation = Invocation {
                program: "core".into(),
                arguments: vec!["apply".into()],
                directory,
                environment,
            };
            (Subject::about_to_start(invocation, umask), None)
        }
        (None, None) => return Err(UNSEEN.into()),
    };
    let (invocation, mut workspace) = subject.inspect(&[], &binding.attachments)?;
    if process.is_none() {
        workspace.types = Err(WholeReason::UnseenCommand);
        for provider in &mut workspace.providers {
            (provider.most_configurations, provider.sure_configurations) = (None, 0);
        }
    }
    Ok(Inspected {
        subject,
        invocation,
        workspace,
        options: binding.options.clone(),
        process,
    })
}
