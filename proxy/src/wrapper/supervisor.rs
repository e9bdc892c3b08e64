//! Runs core against a session's providers, and finishes the session whatever happens.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use tokio::net::UnixListener;
use tokio::sync::{SetOnce, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::core::Core;
use super::gate::Gate;
use super::session::Session;
use crate::platform::signals::Signals;
use crate::platform::{Exit, process};
use crate::profile::End;
use crate::provider::Host;
use crate::relay::Event;
use crate::run::reattach::{Debugged, Entries};
use crate::run::{Attachment, sample_core};
use crate::workspace::Invocation;

pub struct Supervisor {
    pub session: Arc<Session>,
    pub host: Arc<Host>,
    pub invocation: Invocation,
    /// The user's own.
    pub entries: Entries,
    pub debugged: Vec<Debugged>,
    /// Gets the invocation with its reattach variable, for `state pull`.
    pub published: Arc<SetOnce<Invocation>>,
    pub began: Instant,
}

impl Supervisor {
    /// Signals stay caught, and the caller gets them.
    pub async fn run(mut self, events: mpsc::Sender<Event>) -> io::Result<(Exit, Signals)> {
        let (sockets, mut core) = match self.start_core() {
            Ok(started) => started,
            Err(error) => {
                self.session.finish(End::default()).await;
                return Err(error);
            }
        };
        let gate = Arc::new(Gate::new(core.id()));
        let _listening = AbortOnDropHandle::new(tokio::spawn(
            gate.clone().keep(sockets, self.session.clone()),
        ));
        let exit = tokio::select! {
            exit = core.wait() => exit,
            never = sample_core(|| gate.core(), self.began, &events) => match never {},
        };
        let end = End {
            at_us: 0,
            core_exit_us: self.began.elapsed().as_micros() as u64,
            exit_code: Some(exit.code()),
            core_cpu_us: exit.cpu.as_micros() as u64,
            core_peak_bytes: exit.peak_bytes,
            relay_peak_bytes: process::own_peak_bytes(),
        };
        self.session.finish(end).await;
        Ok((exit, core.signals))
    }

    fn start_core(&mut self) -> io::Result<(Vec<(Attachment, UnixListener)>, Core)> {
        let mut sockets = Vec::new();
        for (index, attachment) in self.session.attachments().into_iter().enumerate() {
            let (path, listener) = self.host.sockets.listen(index)?;
            // By this ID core notices that a debugged provider has gone, as it would without tfrelay.
            let owner = self
                .debugged
                .iter()
                .find(|debugged| debugged.address == attachment.address);
            let process = owner.map_or(std::process::id(), |debugged| debugged.process);
            self.entries.insert(&attachment, &path, process);
            sockets.push((attachment, listener));
        }
        self.entries.write_to(&mut self.invocation.environment);
        let _ = self.published.set(self.invocation.clone());
        if let Some(traceparent) = self.session.traceparent() {
            self.invocation.environment.set("TRACEPARENT", traceparent);
        }
        Ok((sockets, Core::start(&self.invocation, &self.host)?))
    }
}
