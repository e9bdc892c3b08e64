//! A run as the wrapper sees it, whether this process or a server holds the providers.

use std::path::PathBuf;
use std::sync::Arc;

use tfrelay_cache::{Store, StoreSettings, housekeeping};
use tfrelay_profile::End;
use tfrelay_provider::Host;
use tfrelay_relay::{Event, ProcessSource};
use tfrelay_run::{Attachment, CannotRelay, Run, Services, Spec};
use tokio::net::UnixStream;
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::client::{Client, Opening, ServedRun};

const MEMORY_BYTES: u64 = 32 << 20;

pub struct Opener {
    pub server: Option<PathBuf>,
    pub store: StoreSettings,
    pub host: Arc<Host>,
    pub events: mpsc::Sender<Event>,
}

enum SessionRun {
    Own(Run),
    Served(ServedRun),
}

pub struct Session {
    pub spec: Arc<Spec>,
    location: SessionRun,
    /// Until then it may yet be discarded, so its profile is held back.
    kept: CancellationToken,
    muted: CancellationToken,
}

impl Opener {
    pub async fn open(&self, spec: Arc<Spec>) -> Result<Arc<Session>, CannotRelay> {
        let (events, mut pending) = mpsc::channel(8);
        let (kept, muted) = (CancellationToken::new(), CancellationToken::new());
        let (outlet, decision, silence) = (self.events.clone(), kept.clone(), muted.clone());
        tokio::spawn(async move {
            let mut held = Vec::new();
            let send = async |event| {
                if !silence.is_cancelled() {
                    let _ = outlet.send(event).await;
                }
            };
            while let Some(Some(event)) = decision.run_until_cancelled(pending.recv()).await {
                match event {
                    // Core may wait for its lock for long before it connects.
                    Event::Waiting(_) => send(event).await,
                    Event::Profile(_) => held.push(event),
                    _ if held.is_empty() => send(event).await,
                    _ => held.push(event),
                }
            }
            if !held.is_empty() {
                decision.cancelled().await;
            }
            for event in held {
                send(event).await;
            }
            while let Some(event) = pending.recv().await {
                send(event).await;
            }
        });
        let location = self.open_run(&spec, events).await;
        Ok(Arc::new(Session {
            location: location.inspect_err(|_| kept.cancel())?,
            spec,
            kept,
            muted,
        }))
    }

    async fn open_run(
        &self,
        spec: &Spec,
        events: mpsc::Sender<Event>,
    ) -> Result<SessionRun, CannotRelay> {
        // A server may not reach the debugger's socket.
        if let Some(socket) = self.server.as_ref().filter(|_| spec.debugged.is_empty()) {
            let opening = async {
                let client = Client::connect(socket).await?;
                client.open(spec, events.clone()).await
            };
            match opening.await {
                Ok(Opening::Relayed(run)) => return Ok(SessionRun::Served(run)),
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
        // Even without the cache, a live read must end the reuse of a stored one.
        let needs_no_store = spec.options.no_cache
            && spec.options.fast.shared_limits.is_empty()
            && !housekeeping::has_reads(&settings.directory);
        let store = match needs_no_store {
            true => None,
            false => spawn_blocking(|| Store::open(settings, MEMORY_BYTES).ok()).await?,
        };
        let processes = ProcessSource {
            host: self.host.clone(),
            spares: None,
        };
        let services = Services { processes, store };
        let run = Run::open(&services, spec.clone(), events).await?;
        Ok(SessionRun::Own(run))
    }
}

impl Session {
    pub fn attachments(&self) -> Vec<Attachment> {
        match &self.location {
            SessionRun::Own(run) => run.attachments(),
            SessionRun::Served(run) => run.sockets.iter().map(|(it, _)| it.clone()).collect(),
        }
    }

    /// Serves one connection to the provider at `index` of [`Self::attachments`].
    pub async fn serve(&self, index: usize, stream: UnixStream) {
        self.kept.cancel();
        match &self.location {
            SessionRun::Own(run) => run.serve(index, stream).await,
            SessionRun::Served(run) => run.pipe(index, stream).await,
        }
    }

    pub fn traceparent(&self) -> Option<String> {
        match &self.location {
            SessionRun::Own(run) => run.traceparent(),
            SessionRun::Served(run) => run.traceparent.clone(),
        }
    }

    /// A server is left alone, as it keeps spares running in any case.
    pub async fn stop_processes(&self) {
        if let SessionRun::Own(run) = &self.location {
            run.stop_processes().await;
        }
    }

    pub fn interrupt(&self) {
        match &self.location {
            SessionRun::Own(run) => run.interrupt(),
            SessionRun::Served(run) => run.interrupt(),
        }
    }

    pub async fn finish(&self, end: End) {
        self.kept.cancel();
        match &self.location {
            SessionRun::Own(run) => run.finish(end).await,
            SessionRun::Served(run) => run.finish(end).await,
        }
    }

    /// Finishes it without a word in the profile or on the terminal.
    pub async fn discard(&self) {
        self.muted.cancel();
        self.finish(End::default()).await;
    }
}
