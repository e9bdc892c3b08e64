//! The server's life: listen, serve, and drain on a signal.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use tfrelay_cache::{Store, StoreSettings};
use tfrelay_platform::signals::Signals;
use tfrelay_platform::{Environment, SocketDirectory};
use tfrelay_provider::{Host, Spares};
use tfrelay_relay::ProcessSource;
use tfrelay_run::Services;
use tfrelay_run::control::MESSAGE_LIMIT;
use tfrelay_run::control::proto::control_server::{Control, ControlServer};
use tfrelay_run::control::proto::{BindRequest, BindResponse, ClientMessage};
use tfrelay_run::profiles::Profiles;
use tokio::time::timeout;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use tonic::transport::server::UdsConnectInfo;
use tonic::{Request, Response, Status, Streaming};
use tonic_health::ServingStatus::NotServing;

use super::bindings::Bindings;
use super::listener::{ListenError, listen};
use super::served_run;
use super::state::{Server, accept_own_user};

const MEMORY_BYTES: u64 = 128 << 20;
const UPKEEP_INTERVAL: Duration = Duration::from_secs(1);

pub struct ServerSettings {
    pub socket: PathBuf,
    pub store: StoreSettings,
    pub no_cache: bool,
    pub spares: usize,
    pub spare_lifetime: Duration,
    /// The server's `OTEL_*` variables, for runs that bring none.
    pub telemetry: Environment,
}

struct ControlService {
    server: Arc<Server>,
    bindings: Arc<Bindings>,
}

impl ControlService {
    fn refuse_while_draining(&self) -> Result<(), Status> {
        match self.server.runs.is_closed() {
            true => Err(Status::unavailable("it is shutting down")),
            false => Ok(()),
        }
    }
}

#[tonic::async_trait]
impl Control for ControlService {
    type RunStream = served_run::Messages;

    async fn run(
        &self,
        request: Request<Streaming<ClientMessage>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        self.refuse_while_draining()?;
        let messages = served_run::start(&self.server, request.into_inner()).await?;
        Ok(Response::new(messages))
    }

    async fn bind(&self, request: Request<BindRequest>) -> Result<Response<BindResponse>, Status> {
        self.refuse_while_draining()?;
        let connection = request.extensions().get::<UdsConnectInfo>();
        let peer = connection.and_then(|info| info.peer_cred?.pid());
        // On a task of its own, so that a client that leaves can't cut the providers' stop short.
        let (server, bindings) = (self.server.clone(), self.bindings.clone());
        let binding = async move { bindings.bind(&server, request.into_inner(), peer).await };
        let bound = self.server.runs.spawn(binding).await;
        let sockets = bound.map_err(|error| Status::internal(error.to_string()))??;
        Ok(Response::new(BindResponse { sockets }))
    }
}

pub async fn serve(settings: ServerSettings) -> Result<(), ListenError> {
    let mut signals = Signals::catch()?;
    let socket = std::path::absolute(&settings.socket)?;
    let (listener, _lock) = listen(&socket)?;
    let store = (!settings.no_cache)
        .then(|| Store::open(settings.store.clone(), MEMORY_BYTES))
        .transpose()?;
    let sockets = SocketDirectory::inside(socket.parent().unwrap_or(&socket))?;
    let host = Host::new(&[])?;
    host.guard.watch_directory(sockets.path());
    let spares = Arc::new(Spares::new(settings.spares, settings.spare_lifetime));
    let processes = ProcessSource {
        host: host.clone(),
        spares: Some(spares.clone()),
    };
    let server = Arc::new(Server {
        services: Services { processes, store },
        profiles: Profiles::inside(&settings.store.directory),
        telemetry: settings.telemetry,
        runs: TaskTracker::new(),
        sockets,
        socket_count: 0.into(),
    });

    let (health, health_service) = tonic_health::server::health_reporter();
    health.set_serving::<ControlServer<ControlService>>().await;
    let clients = futures_util::stream::unfold(listener, |listener| async {
        Some((accept_own_user(&listener).await, listener))
    });
    let service = ControlService {
        server: server.clone(),
        bindings: Arc::default(),
    };
    let control = ControlServer::new(service).max_decoding_message_size(MESSAGE_LIMIT);
    let serving = tonic::transport::Server::builder()
        .add_service(health_service)
        .add_service(control)
        .serve_with_incoming(clients.map(io::Result::Ok));
    let _serving = AbortOnDropHandle::new(tokio::spawn(serving));
    let _ = writeln!(io::stderr(), "tfrelay: serving on {}", socket.display());

    while timeout(UPKEEP_INTERVAL, signals.next()).await.is_err() {
        spares.expire();
    }
    server.runs.close();
    health.set_service_status("", NotServing).await;
    health
        .set_not_serving::<ControlServer<ControlService>>()
        .await;
    if !server.runs.is_empty() {
        let notice = "tfrelay: finishing the runs in progress; another signal ends them now\n";
        let _ = io::stderr().write_all(notice.as_bytes());
    }
    let drained = tokio::select! {
        () = server.runs.wait() => true,
        _ = signals.next() => false,
    };
    spares.stop().await;
    let _ = std::fs::remove_dir_all(server.sockets.path());
    // Otherwise the guard stays, and kills the providers as this process exits.
    if drained {
        host.close();
    }
    Ok(())
}
