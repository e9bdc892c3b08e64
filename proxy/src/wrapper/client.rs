//! The client's side of the control service.

use std::path::{Path, PathBuf};
use std::time::Duration;

use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tfrelay_platform::SOCKET_PATH_LIMIT;
use tfrelay_platform::process::Peer;
use tfrelay_profile::End;
use tfrelay_relay::Event;
use tfrelay_run::control::proto::client_message::Message as Up;
use tfrelay_run::control::proto::control_client::ControlClient;
use tfrelay_run::control::proto::server_message::Message as Down;
use tfrelay_run::control::proto::{
    BindRequest, ClientMessage, Interrupt, Open, ServerMessage, Socket,
};
use tfrelay_run::control::{MESSAGE_LIMIT, from_json, to_json};
use tfrelay_run::{Attachment, Spec};
use tfrelay_wire::Protocol;
use tokio::io::copy_bidirectional_with_sizes;
use tokio::net::UnixStream;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};
use tonic::{Status, Streaming};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

/// A server that is up answers a health check at once.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

pub struct Client {
    channel: Channel,
    directory: PathBuf,
    /// The server's ID, if this process can see it.
    pub process: Option<u32>,
}

pub enum Opening {
    Relayed(ServedRun),
    Direct(String),
}

impl Client {
    /// Succeeds only if the server is healthy, and this user's: it is about to be sent credentials.
    pub async fn connect(socket: &Path) -> Result<Self, Status> {
        let socket = std::path::absolute(socket).map_err(unavailable)?;
        let stream = UnixStream::connect(&socket).await.map_err(unavailable)?;
        let peer = Peer::of(&stream);
        if !peer.same_user {
            return Err(Status::permission_denied("it belongs to another user"));
        }
        let mut stream = Some(TokioIo::new(stream));
        let once = tower::service_fn(move |_| {
            std::future::ready(stream.take().ok_or("the server closed the connection"))
        });
        let healthy = async {
            let endpoint = Endpoint::from_static("http://localhost");
            let connected = endpoint.connect_with_connector(once).await;
            let channel = connected.map_err(unavailable)?;
            let mut health = HealthClient::new(channel.clone());
            let answer = health.check(HealthCheckRequest::default()).await?;
            match answer.get_ref().status() {
                ServingStatus::Serving => Ok(channel),
                _ => Err(Status::unavailable("it is shutting down")),
            }
        };
        let answered = tokio::time::timeout(HEALTH_TIMEOUT, healthy).await;
        let channel = answered.map_err(|_| Status::unavailable("it doesn't answer"))??;
        Ok(Self {
            channel,
            directory: socket.parent().unwrap_or(&socket).into(),
            process: peer.id,
        })
    }

    fn control(&self) -> ControlClient<Channel> {
        ControlClient::new(self.channel.clone()).max_decoding_message_size(MESSAGE_LIMIT)
    }

    fn locate(&self, sockets: Vec<Socket>) -> Result<Vec<(Attachment, PathBuf)>, Status> {
        let locate = |socket: Socket| {
            let protocol = Protocol::from_number(socket.protocol)
                .ok_or(Status::internal("it named an unknown protocol"))?;
            let path = self.directory.join(socket.path);
            if path.as_os_str().len() > SOCKET_PATH_LIMIT || !path.exists() {
                return Err(Status::unavailable(
                    "its directory must be shared, under a short path, and not only its socket",
                ));
            }
            let address = socket.provider.into();
            Ok((Attachment { address, protocol }, path))
        };
        sockets.into_iter().map(locate).collect()
    }

    pub async fn bind(&self, spec: &Spec, pin: bool) -> Result<Vec<(Attachment, PathBuf)>, Status> {
        let open = Open::try_from(spec)?;
        let request = BindRequest {
            caller: open.caller,
            workspace_json: open.workspace_json,
            pin,
        };
        self.locate(self.control().bind(request).await?.into_inner().sockets)
    }

    pub async fn open(&self, spec: &Spec, events: mpsc::Sender<Event>) -> Result<Opening, Status> {
        let (up, messages) = mpsc::unbounded_channel();
        send(&up, Up::Open(spec.try_into()?));
        let messages = UnboundedReceiverStream::new(messages);
        let mut down = self.control().run(messages).await?.into_inner();
        let opened = match next_step(&mut down, &up, &events).await? {
            Down::Opened(opened) => opened,
            Down::Direct(reason) => return Ok(Opening::Direct(reason)),
            _ => return Err(Status::internal("it ended the run before opening it")),
        };
        let sockets = self.locate(opened.sockets)?;
        let replies = up.clone();
        let listener = tokio::spawn(async move {
            if next_step(&mut down, &replies, &events).await.is_err() {
                let notice =
                    "tfrelay: the server went away during the run, and its providers with it\n";
                let _ = events.send(Event::Notice(notice.into())).await;
            }
        });
        Ok(Opening::Relayed(ServedRun {
            sockets,
            traceparent: opened.traceparent,
            up,
            listener: Some(listener).into(),
        }))
    }
}

pub struct ServedRun {
    pub sockets: Vec<(Attachment, PathBuf)>,
    pub traceparent: Option<String>,
    up: mpsc::UnboundedSender<ClientMessage>,
    listener: Mutex<Option<JoinHandle<()>>>,
}

impl ServedRun {
    /// Core connects to the client, which alone can tell whether it is this run's core.
    pub fn pipe(&self, index: usize, mut core: UnixStream) -> impl Future<Output = ()> + use<> {
        const BUFFER: usize = 64 << 10;
        let path = self.sockets[index].1.clone();
        async move {
            if let Ok(mut server) = UnixStream::connect(path).await {
                let _ = copy_bidirectional_with_sizes(&mut core, &mut server, BUFFER, BUFFER).await;
            }
        }
    }

    pub fn interrupt(&self) {
        send(&self.up, Up::Interrupt(Interrupt {}));
    }

    pub async fn finish(&self, end: End) {
        send(&self.up, Up::EndJson(to_json(&end).unwrap_or_default()));
        let listener = self.listener.lock().take();
        if let Some(listener) = listener {
            let _ = listener.await;
        }
    }
}

fn unavailable(error: impl ToString) -> Status {
    Status::unavailable(error.to_string())
}

fn send(up: &mpsc::UnboundedSender<ClientMessage>, message: Up) {
    let message = Some(message);
    // A broken stream shows on its other half.
    let _ = up.send(ClientMessage { message });
}

/// Passes the server's events on, up to its next message about the run itself.
async fn next_step(
    down: &mut Streaming<ServerMessage>,
    up: &mpsc::UnboundedSender<ClientMessage>,
    events: &mpsc::Sender<Event>,
) -> Result<Down, Status> {
    loop {
        let message = down.message().await?.and_then(|message| message.message);
        let event = match message.ok_or(Status::unavailable("it closed the connection"))? {
            Down::Profile(lines) => Event::Profile(lines),
            Down::Log(batch) => Event::Log(batch),
            Down::Notice(text) => Event::Notice(text),
            Down::Warning(text) => Event::Warning(text),
            Down::WaitingJson(json) => Event::Waiting(from_json(&json).unwrap_or_default()),
            Down::ReadStateMs(deadline) => {
                let ((reply, state), up) = (oneshot::channel(), up.clone());
                tokio::spawn(async move {
                    let json = state.await.ok().and_then(|state| to_json(&state).ok());
                    send(&up, Up::StateJson(json.unwrap_or_default()));
                });
                Event::ReadState(Duration::from_millis(deadline), reply)
            }
            step => return Ok(step),
        };
        let _ = events.send(event).await;
    }
}
