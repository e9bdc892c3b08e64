//! The server's side of one wrapped command.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tfrelay_profile::End;
use tfrelay_relay::{Event, StateResult};
use tfrelay_run::control::proto::client_message::Message as Up;
use tfrelay_run::control::proto::server_message::Message as Down;
use tfrelay_run::control::proto::{ClientMessage, Finished, Open, Opened, ServerMessage};
use tfrelay_run::control::{from_json, to_json};
use tfrelay_run::{CannotRelay, Run, Spec};
use tfrelay_workspace::WholeReason;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Status, Streaming};

use super::state::Server;

/// How long a draining server waits for a client to take its last messages.
const LAST_MESSAGES_TIMEOUT: Duration = Duration::from_secs(5);

pub type Messages = ReceiverStream<Result<ServerMessage, Status>>;

struct ControlStream {
    down: mpsc::Sender<Result<ServerMessage, Status>>,
    awaited_state: Mutex<Option<oneshot::Sender<StateResult>>>,
}

pub async fn start(
    server: &Arc<Server>,
    mut up: Streaming<ClientMessage>,
) -> Result<Messages, Status> {
    let Some(Up::Open(open)) = up.message().await?.and_then(|it| it.message) else {
        return Err(Status::invalid_argument("a run starts with Open"));
    };
    let reading = tokio::task::spawn_blocking(|| read(open)).await;
    let spec = reading.map_err(std::io::Error::from)??;
    let (down, messages) = mpsc::channel(8);
    let stream = ControlStream {
        down,
        awaited_state: None.into(),
    };
    server.runs.spawn(stream.relay(server.clone(), spec, up));
    Ok(ReceiverStream::new(messages))
}

fn read(open: Open) -> Result<Spec, Status> {
    let spec = Spec::try_from(open)?;
    let packages = spec.workspace.providers.iter().map(|it| &it.package);
    let needed = packages.chain([&spec.workspace.command_line.directory]);
    if let Some(missing) = needed.into_iter().find(|path| !path.is_dir()) {
        return Err(Status::failed_precondition(format!(
            "it can't see {}; mount that at the same path",
            missing.display()
        )));
    }
    Ok(spec)
}

impl ControlStream {
    async fn relay(self, server: Arc<Server>, spec: Spec, mut up: Streaming<ClientMessage>) {
        let (events, receiver) = mpsc::channel(8);
        let running = async {
            let run = server.open(spec, events).await?;
            let end = self.serve_core(&server, &run, &mut up).await;
            run.finish(end.as_ref().cloned().unwrap_or_default()).await;
            end.map(|_| run).map_err(CannotRelay::from)
        };
        let (run, ()) = tokio::join!(running, self.pass_on(receiver));
        let last = match &run {
            Ok(_) => Down::Finished(Finished {}),
            Err(reason) => Down::Direct(reason.to_string()),
        };
        self.send(last).await;
        let _ = tokio::time::timeout(LAST_MESSAGES_TIMEOUT, self.down.closed()).await;
        if let Ok(run) = run {
            server.leave_spares(run).await;
        }
    }

    /// Until core has exited or the client is gone.
    async fn serve_core(
        &self,
        server: &Server,
        run: &Arc<Run>,
        up: &mut Streaming<ClientMessage>,
    ) -> std::io::Result<End> {
        let mut sockets = Vec::new();
        for (index, attachment) in run.attachments().iter().enumerate() {
            let run = run.clone();
            let serve = move |stream| drop(tokio::spawn(run.serve(index, stream)));
            sockets.push(server.listen(attachment, serve)?);
        }
        let opened = Opened {
            sockets: sockets.iter().map(|it| it.message.clone()).collect(),
            traceparent: run.traceparent(),
        };
        self.send(Down::Opened(opened)).await;
        loop {
            match up.message().await.ok().flatten().and_then(|it| it.message) {
                Some(Up::StateJson(json)) => {
                    let state = from_json(&json).unwrap_or(Err(WholeReason::StateUnreadable));
                    if let Some(reply) = self.awaited_state.lock().take() {
                        let _ = reply.send(state);
                    }
                }
                Some(Up::Interrupt(_)) => run.interrupt(),
                Some(Up::EndJson(json)) => return Ok(from_json(&json).unwrap_or_default()),
                Some(Up::Open(_)) | None => return Ok(End::default()),
            }
        }
    }

    async fn pass_on(&self, mut events: mpsc::Receiver<Event>) {
        while let Some(event) = events.recv().await {
            let message = match event {
                Event::Profile(lines) => Down::Profile(lines),
                Event::Log(batch) => Down::Log(batch),
                Event::Notice(text) => Down::Notice(text),
                Event::Warning(text) => Down::Warning(text),
                Event::Waiting(waiting) => Down::WaitingJson(to_json(&waiting).unwrap_or_default()),
                Event::Core(_) | Event::CoreProcess(..) => continue,
                Event::ReadState(deadline, reply) => {
                    *self.awaited_state.lock() = Some(reply);
                    Down::ReadStateMs(deadline.as_millis() as u64)
                }
            };
            self.send(message).await;
        }
    }

    async fn send(&self, message: Down) {
        let message = Some(message);
        let _ = self.down.send(Ok(ServerMessage { message })).await;
    }
}
