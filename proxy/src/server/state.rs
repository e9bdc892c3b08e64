//! What all of a server's runs share, and the sockets that it opens for them.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tfrelay_platform::process::Peer;
use tfrelay_platform::{Environment, SocketDirectory, accept};
use tfrelay_relay::Event;
use tfrelay_run::control::proto::Socket;
use tfrelay_run::profiles::Profiles;
use tfrelay_run::{Attachment, CannotRelay, Run, Services, Spec};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::mpsc;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

pub struct Server {
    pub services: Services,
    pub profiles: Profiles,
    /// Its `OTEL_*` variables.
    pub telemetry: Environment,
    /// Closed while draining.
    pub runs: TaskTracker,
    pub sockets: SocketDirectory,
    pub socket_count: AtomicU32,
}

/// Listens for one provider's connections until dropped.
pub struct ProviderSocket {
    pub message: Socket,
    path: PathBuf,
    _accepting: AbortOnDropHandle<()>,
}

impl Drop for ProviderSocket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

impl Server {
    pub async fn open(
        &self,
        mut spec: Spec,
        events: mpsc::Sender<Event>,
    ) -> Result<Arc<Run>, CannotRelay> {
        spec.telemetry = telemetry(&spec.environment, &self.telemetry);
        Run::open(&self.services, spec, events).await.map(Arc::new)
    }

    pub async fn leave_spares(&self, run: Arc<Run>) {
        if !self.runs.is_closed() {
            let _ = tokio::task::spawn_blocking(move || run.leave_spares()).await;
        }
    }

    pub fn listen(
        &self,
        attachment: &Attachment,
        serve: impl Fn(UnixStream) + Send + 'static,
    ) -> io::Result<ProviderSocket> {
        let number = self.socket_count.fetch_add(1, Relaxed);
        let (path, listener) = self.sockets.listen(number)?;
        let accepting = tokio::spawn(async move {
            loop {
                let stream = accept_own_user(&listener).await;
                serve(stream);
            }
        });
        let parent = self.sockets.path().parent();
        let beside_control = parent.and_then(|parent| path.strip_prefix(parent).ok());
        let message = Socket {
            provider: attachment.address.to_string(),
            protocol: attachment.protocol as u32,
            path: beside_control.unwrap_or(&path).to_string_lossy().into(),
        };
        Ok(ProviderSocket {
            message,
            path,
            _accepting: AbortOnDropHandle::new(accepting),
        })
    }
}

pub async fn accept_own_user(listener: &UnixListener) -> UnixStream {
    loop {
        let stream = accept(listener).await;
        if Peer::of(&stream).same_user {
            return stream;
        }
    }
}

/// A run that sets any `OTEL_*` variable gets none of the server's, whose headers are for its own
/// collector.
fn telemetry(run: &Environment, server: &Environment) -> Option<Environment> {
    let mut names = run.iter().map(|(name, _)| name.as_encoded_bytes());
    let has_own = names.any(|name| name.starts_with(b"OTEL_"));
    (!has_own).then(|| run.iter().chain(server.iter()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_servers_headers_never_go_to_a_runs_own_collector() {
        let only = |name| Environment::from_iter([(name, "value")]);
        let server = only("OTEL_EXPORTER_OTLP_HEADERS");
        assert!(telemetry(&only("OTEL_EXPORTER_OTLP_ENDPOINT"), &server).is_none());
        let joined = telemetry(&only("TRACEPARENT"), &server).unwrap();
        assert_eq!(joined.iter().count(), 2);
    }
}
