//! The sockets that `tfrelay env` hands out. A core that connects to them is adopted as a run.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use tfrelay_platform::{Environment, process};
use tfrelay_profile::End;
use tfrelay_run::control::proto::{BindRequest, Open, Socket};
use tfrelay_run::control::to_json;
use tfrelay_run::{Attachment, CoreOrigin, CoreProcess, Expectation, Run, Spec};
use tokio::sync::mpsc;
use tonic::Status;

use super::state::{ProviderSocket, Server};
use super::unwrapped::{UNSEEN, UnwrappedCores};

/// Beyond this many distinct ones, the one asked for longest ago is closed.
const MOST_BINDINGS: usize = 128;

/// Equal requests share their sockets.
#[derive(PartialEq)]
struct BindingKey {
    attachments: Vec<Attachment>,
    options_json: String,
    /// The directory, variables and umask for a core that the server can't see.
    pin: Option<(PathBuf, Environment, u32)>,
}

#[derive(Default)]
pub struct Bindings(Mutex<VecDeque<(BindingKey, Vec<ProviderSocket>)>>);

impl Bindings {
    pub async fn bind(
        &self,
        server: &Arc<Server>,
        request: BindRequest,
        peer: Option<i32>,
    ) -> Result<Vec<Socket>, Status> {
        let pinned = request.pin;
        let reading = tokio::task::spawn_blocking(move || read(request, peer)).await;
        let spec = reading.map_err(io::Error::from)??;
        let directory = &spec.workspace.command_line.directory;
        let key = BindingKey {
            attachments: probe(server, spec.clone()).await?,
            options_json: to_json(&spec.options)?,
            pin: pinned.then(|| (directory.clone(), spec.environment.clone(), spec.umask)),
        };

        let mut bindings = self.0.lock();
        let existing = bindings.iter().position(|(other, _)| *other == key);
        let sockets = match existing.and_then(|index| bindings.remove(index)) {
            Some((_, sockets)) => sockets,
            None => listen(server, &key, spec)?,
        };
        let messages = sockets.iter().map(|it| it.message.clone()).collect();
        bindings.push_front((key, sockets));
        bindings.truncate(MOST_BINDINGS);
        Ok(messages)
    }
}

fn read(request: BindRequest, peer: Option<i32>) -> Result<Spec, Status> {
    let spec = Spec::try_from(Open {
        caller: request.caller,
        header_json: "{}".into(),
        workspace_json: request.workspace_json,
        elapsed_us: 0,
    })?;
    let visible = peer.is_some_and(|id| id > 0 && process::snapshot(id as u32).is_ok());
    if !visible && !request.pin {
        return Err(Status::failed_precondition(UNSEEN));
    }
    Ok(spec)
}

/// A run without a core checks the packages and learns their protocols.
async fn probe(server: &Server, mut spec: Spec) -> Result<Vec<Attachment>, Status> {
    spec.telemetry = Some(Environment::default());
    let run = Run::open(&server.services, spec, mpsc::channel(1).0).await;
    let run = run.map_err(|reason| Status::failed_precondition(reason.to_string()))?;
    run.finish(End::default()).await;
    Ok(run.attachments())
}

fn listen(server: &Arc<Server>, key: &BindingKey, spec: Spec) -> io::Result<Vec<ProviderSocket>> {
    // The command is unknown, so it is taken for the one that allows least.
    let supposed = |(directory, environment, umask)| {
        CoreProcess::supposed("apply", directory, environment, umask)
    };
    let expectation = Expectation {
        options: spec.options,
        attached: key.attachments.clone(),
        origin: CoreOrigin::Unwrapped {
            pinned: key.pin.clone().map(supposed).map(Box::new),
        },
    };
    let cores = UnwrappedCores::new(server, expectation);
    let listen = |attachment: &Attachment| {
        let (cores, wanted) = (cores.clone(), attachment.clone());
        server.listen(attachment, move |stream| {
            cores.receive(wanted.clone(), stream)
        })
    };
    key.attachments.iter().map(listen).collect()
}
