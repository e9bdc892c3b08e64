//! A run as the wrapper sees it, whether this process or a server holds the providers.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Opening, ServedRun};
use crate::cache::{Store, StoreSettings};
use crate::profile::End;
use crate::provider::Host;
use crate::relay::{Event, ProcessSource};
use crate::run::{Attachment, CannotRelay, Providers, Run, Services, Spec};

const MEMORY_BYTES: u64 = 32 << 20;

pub struct Opener {
    pub server: Option<PathBuf>,
    pub store: StoreSettings,
    pub host: Arc<Host>,
    pub events: mpsc::Sender<Event>,
}

enum Holder {
    Own(Run),
    Served(ServedRun),
}

pub struct Session {
    pub spec: Arc<Spec>,
    holder: Holder,
    /// Until then it may yet be discarded, so its profile is held back.
    settled: CancellationToken,
    muted: CancellationToken,
}

impl Opener {
    pub async fn open(&self, spec: Arc<Spec>) -> Result<Arc<Session>, CannotRelay> {
        let (events, mut pending) = mpsc::channel(8);
        let (settled, muted) = (CancellationToken::new(), CancellationToken::new());
        let (outlet, decision, silence) = (self.events.clone(), settled.clone(), muted.clone());
        tokio::spawn(async move {
            while let Some(event) = pending.recv().await {
                if matches!(event, Event::Profile(_)) {
                    decision.cancelled().await;
                }
                if !silence.is_cancelled() {
                    let _ = outlet.send(event).await;
                }
            }
        });
        let holder = self.hold(&spec, events).await;
        Ok(Arc::new(Session {
            holder: holder.inspect_err(|_| settled.cancel())?,
            spec,
            settled,
            muted,
        }))
    }

    async fn hold(&self, spec: &Spec, events: mpsc::Sender<Event>) -> Result<Holder, CannotRelay> {
        // A server may not reach the debugger's socket.
        if let Some(socket) = self.server.as_ref().filter(|_| spec.debugged.is_empty()) {
            let opening = async {
                Client::connect(socket)
                    .await?
                    .open(spec, events.clone())
                    .await
            };
            match opening.await {
                Ok(Opening::Relayed(run)) => return Ok(Holder::Served(run)),
                Ok(Opening::Direct(reason)) => return Err(CannotRelay::Server(reason)),
                Err(status) => {
                    let (socket, reason) = (socket.display(), status.message());
                    let text =
                        format!("tfrelay: running without the server at {socket}: {reason}\n");
                    let _ = self.events.send(Event::Warning(text)).await;
                }
            }
        }
        let settings = self.store.clone();
        let store = match spec.options.no_cache {
            true => None,
            false => spawn_blocking(|| Store::open(settings, MEMORY_BYTES).ok()).await?,
        };
        let processes = ProcessSource {
            host: self.host.clone(),
            spares: None,
        };
        let services = Services { processes, store };
        Run::open(&services, spec.clone(), events)
            .await
            .map(Holder::Own)
            .map_err(CannotRelay::from)
    }
}

impl Providers for Session {
    fn attachments(&self) -> Vec<Attachment> {
        match &self.holder {
            Holder::Own(run) => run.attachments(),
            Holder::Served(run) => run
                .sockets
                .iter()
                .map(|(attachment, _)| attachment.clone())
                .collect(),
        }
    }

    async fn serve(&self, index: usize, stream: UnixStream) {
        self.settled.cancel();
        match &self.holder {
            Holder::Own(run) => run.serve(index, stream).await,
            Holder::Served(run) => run.pipe(index, stream).await,
        }
    }
}

impl Session {
    pub fn traceparent(&self) -> Option<String> {
        match &self.holder {
            Holder::Own(run) => run.traceparent(),
            Holder::Served(run) => run.traceparent.clone(),
        }
    }

    pub fn interrupt(&self) {
        match &self.holder {
            Holder::Own(run) => run.interrupt(),
            Holder::Served(run) => run.interrupt(),
        }
    }

    pub async fn finish(&self, end: End) {
        self.settled.cancel();
        match &self.holder {
            Holder::Own(run) => run.finish(end).await,
            Holder::Served(run) => run.finish(end).await,
        }
    }

    /// Finishes it without a word in the profile or on the terminal.
    pub async fn discard(&self) {
        self.muted.cancel();
        self.finish(End::default()).await;
    }
}
