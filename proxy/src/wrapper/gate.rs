//! A run's sockets, which serve its own core process and those that it starts.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tfrelay_platform::accept;
use tfrelay_platform::process::{Peer, awaits_input, descent, executable};
use tfrelay_profile::Command;
use tfrelay_relay::{Event, refuse};
use tfrelay_run::{Adopted, Attachment, CannotRelay, Expectation};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::{Mutex, OnceCell};
use tokio_util::sync::CancellationToken;

use super::nested::NestedCores;
use super::program::is_core;
use super::session::{Opener, Session};

const STRANGER: &str = "This process inherited TF_REATTACH_PROVIDERS from another run of tfrelay, whose providers have \
    that run's directory and credentials. Unset the variable, or run this command through tfrelay too.";
const WAITING_INTERVAL: Duration = Duration::from_millis(250);
/// By then a core with `-lock-timeout` that hasn't connected is taken to wait for the lock.
const LOCK_WAIT: Duration = Duration::from_secs(3);

enum Caller {
    Core,
    Nested(u32),
    OtherUser,
    Stranger,
}

pub struct Gate {
    child: u32,
    core: OnceLock<u32>,
    expectation: Arc<Expectation>,
    pub opener: Opener,
    /// Opened before core started.
    pub first: Arc<Session>,
    session: OnceCell<Result<Arc<Session>, CannotRelay>>,
    pub nested: Arc<NestedCores>,
    pub interrupted: CancellationToken,
    /// Locked while the providers are being stopped, so that no connection gets one of those.
    stopping: Mutex<()>,
}

impl Gate {
    pub fn new(child: u32, expectation: Expectation, opener: Opener, first: Arc<Session>) -> Self {
        Self {
            child,
            core: OnceLock::new(),
            expectation: expectation.into(),
            nested: NestedCores::new(&first, &opener.host),
            opener,
            first,
            session: OnceCell::new(),
            stopping: Mutex::default(),
            interrupted: CancellationToken::new(),
        }
    }

    /// The process that does core's work, as far as is known yet.
    pub fn core(&self) -> u32 {
        self.core.get().copied().unwrap_or(self.child)
    }

    /// The child may be a launcher, so core is its first descendant to connect that no other core
    /// has started. A backend's `credential_process` runs before core itself connects.
    fn identify(&self, stream: &UnixStream) -> Caller {
        let Peer { id, same_user } = Peer::of(stream);
        let Some(peer) = id else {
            return Caller::Stranger;
        };
        if !same_user {
            return Caller::OtherUser;
        }
        let may_be_core = peer == self.core()
            || match descent(peer).as_deref() {
                Some([above @ .., _]) => {
                    above.first() == Some(&self.child)
                        && !above.iter().any(|id| is_core(&executable(*id)))
                }
                _ => return Caller::Stranger,
            };
        match may_be_core && *self.core.get_or_init(|| peer) == peer {
            true => Caller::Core,
            false => Caller::Nested(peer),
        }
    }

    /// Decided once, by core's first connection or else by its exit.
    pub async fn session(&self) -> Result<Arc<Session>, CannotRelay> {
        self.session.get_or_init(|| self.adopt()).await.clone()
    }

    async fn adopt(&self) -> Result<Arc<Session>, CannotRelay> {
        let core = self.core.get().copied();
        let Adopted { spec, announcement } = self.expectation.adopt(core).await?;
        let session = if Arc::ptr_eq(&spec, &self.first.spec) {
            Ok(self.first.clone())
        } else {
            tokio::join!(self.first.discard(), self.opener.open(spec)).1
        };
        let _ = self.opener.events.send(announcement).await;
        session
    }

    /// A direct core has no provider running while it waits for an answer or for the lock. One that
    /// did run would keep an `init` elsewhere from writing its package in a shared plugin cache.
    pub async fn stop_providers_while_core_waits(&self) -> Infallible {
        let spec = &self.first.spec;
        let line = &spec.workspace.command_line;
        loop {
            tokio::time::sleep(WAITING_INTERVAL).await;
            let _stopping = self.stopping.lock().await;
            let is_locked_out = line.waits_for_lock()
                && self.core.get().is_none()
                && spec.began.elapsed() > LOCK_WAIT;
            let event = Event::CoreProcess(self.core(), is_locked_out);
            let _ = self.opener.events.try_send(event);
            // Only `console` keeps providers while it reads.
            if is_locked_out || (line.command != Command::Console && awaits_input(self.core())) {
                let session = self.session.get().and_then(|it| it.as_ref().ok());
                session.unwrap_or(&self.first).stop_processes().await;
            }
        }
    }

    pub async fn keep(self: Arc<Self>, attachment: Attachment, listener: UnixListener) {
        loop {
            let stream = accept(&listener).await;
            let (wanted, protocol) = (attachment.clone(), attachment.protocol);
            match self.identify(&stream) {
                Caller::Core => drop(tokio::spawn(self.clone().serve(wanted, stream))),
                Caller::Nested(id) => self.nested.receive(id, wanted, stream),
                Caller::OtherUser => {
                    let reason = explain(CannotRelay::Confined(vec!["user"]));
                    tokio::spawn(async move { refuse(stream, protocol, &reason).await });
                }
                Caller::Stranger => drop(tokio::spawn(refuse(stream, protocol, STRANGER))),
            }
        }
    }

    async fn serve(self: Arc<Self>, wanted: Attachment, stream: UnixStream) {
        let session = self.session().await;
        drop(self.stopping.lock().await);
        let interrupted = self.interrupted.clone();
        // The gate holds the outlet open, and a connection may outlive core.
        drop(self);
        let found = session.clone();
        let mut serving = pin!(async {
            match found.and_then(|it| Ok((wanted.index_in(&it.attachments())?, it))) {
                Ok((index, session)) => session.serve(index, stream).await,
                Err(problem) => refuse(stream, wanted.protocol, &explain(problem)).await,
            }
        });
        let ended = interrupted.run_until_cancelled(&mut serving).await;
        if ended.is_none() {
            session.iter().for_each(|session| session.interrupt());
            serving.await;
        }
    }
}

fn explain(problem: CannotRelay) -> String {
    match problem {
        CannotRelay::Confined(_) => {
            format!("Here {problem}. Start tfrelay inside the sandbox, or use --disable.")
        }
        _ => format!(
            "An edit or a shim changed this run after tfrelay had started it, and now {problem}. Run the \
            command again after an edit, or else use --disable."
        ),
    }
}
