//! The sockets that `tfrelay env` hands out. A core that connects to them is adopted as a run.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::mpsc;
use tonic::Status;

use super::adoption::{self, Adoption, Identity};
use super::service::{ProviderSocket, Server};
use crate::environment::Environment;
use crate::platform::process;
use crate::profile::{End, Header};
use crate::run::control::{Principal, from_json, to_json};
use crate::run::{Attachment, Run, RunOptions, Spec};
use crate::wire::proto::control::{BindRequest, Socket};
use crate::workspace::Workspace;

/// Beyond this many distinct ones, the one asked for longest ago is closed.
const MOST_BINDINGS: usize = 128;

/// What to serve a core with that the server can't see.
#[derive(Clone, PartialEq)]
pub struct Pin {
    pub directory: PathBuf,
    pub environment: Environment,
    pub umask: u32,
}

pub struct Binding {
    pub attachments: Vec<Attachment>,
    pub options: RunOptions,
    pub pin: Option<Pin>,
    pub adopted: Mutex<HashMap<Identity, Arc<Adoption>>>,
}

#[derive(Default)]
pub struct Bindings(Mutex<VecDeque<(Arc<Binding>, Vec<ProviderSocket>)>>);

impl Bindings {
    pub async fn bind(
        &self,
        server: &Arc<Server>,
        request: BindRequest,
        peer: Option<i32>,
    ) -> Result<Vec<Socket>, Status> {
        let principal = Principal::from_message(request.caller)?;
        let visible = peer.is_some_and(|id| id > 0 && process::snapshot(id as u32).is_ok());
        if !visible && !request.pin {
            return Err(Status::failed_precondition(adoption::UNSEEN));
        }
        let workspace: Workspace = from_json(&request.workspace_json)?;
        let directory = workspace.command_line.directory.clone();
        let attachments = probe(server, &principal, workspace)
            .await
            .map_err(Status::failed_precondition)?;
        let Principal {
            environment,
            umask,
            options,
        } = principal;
        let pin = request.pin.then_some(Pin {
            directory,
            environment,
            umask,
        });

        let mut bindings = self.0.lock();
        let same = |(other, _): &(Arc<Binding>, _)| {
            other.attachments == attachments
                && other.pin == pin
                && to_json(&other.options).ok() == to_json(&options).ok()
        };
        let existing = bindings
            .iter()
            .position(same)
            .and_then(|index| bindings.remove(index));
        let (binding, sockets) = match existing {
            Some(existing) => existing,
            None => listen(
                server,
                Binding {
                    attachments,
                    options,
                    pin,
                    adopted: Mutex::default(),
                },
            )?,
        };
        let messages = sockets
            .iter()
            .map(|socket| socket.message.clone())
            .collect();
        bindings.push_front((binding, sockets));
        bindings.truncate(MOST_BINDINGS);
        Ok(messages)
    }
}

/// A run without a core checks the packages and learns their protocols.
async fn probe(
    server: &Server,
    principal: &Principal,
    workspace: Workspace,
) -> Result<Vec<Attachment>, String> {
    let spec = Spec {
        header: Header::default(),
        workspace,
        environment: principal.environment.clone(),
        telemetry: Some(Environment::default()),
        options: principal.options.clone(),
        debugged: Vec::new(),
        umask: principal.umask,
        began: Instant::now(),
    };
    let run = Run::open(&server.services, spec, mpsc::channel(1).0)
        .await
        .map_err(|error| error.to_string())?;
    run.finish(End::default()).await;
    Ok(run.attachments())
}

fn listen(
    server: &Arc<Server>,
    binding: Binding,
) -> std::io::Result<(Arc<Binding>, Vec<ProviderSocket>)> {
    let binding = Arc::new(binding);
    let mut sockets = Vec::new();
    for attachment in &binding.attachments {
        let (owner, binding, wanted) = (server.clone(), binding.clone(), attachment.clone());
        sockets.push(server.listen(attachment, move |stream| {
            adoption::receive(&owner, &binding, wanted.clone(), stream)
        })?);
    }
    Ok((binding, sockets))
}
