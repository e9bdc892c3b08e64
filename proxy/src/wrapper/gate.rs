//! A run's sockets, which serve its own core process and no other.

use std::pin::pin;
use std::sync::{Arc, OnceLock};

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

use super::session::{Opener, Session};
use crate::platform::accept;
use crate::platform::process::{Peer, descends_from};
use crate::relay::refuse;
use crate::run::{Adopted, Attachment, CannotRelay, Expectation, hand_over};

const STRANGER: &str = "This process inherited TF_REATTACH_PROVIDERS from another run of tfrelay, whose providers have \
    that run's directory and credentials. Unset the variable, or run this command through tfrelay too. If a provisioner \
    started it, call it by its name instead of its path, or give the outer run --no-relay-provisioners.";

pub struct Gate {
    child: u32,
    core: OnceLock<u32>,
    expectation: Arc<Expectation>,
    pub opener: Opener,
    /// Opened before core started.
    pub first: Arc<Session>,
    session: OnceCell<Result<Arc<Session>, CannotRelay>>,
    pub interrupted: CancellationToken,
}

impl Gate {
    pub fn new(child: u32, expectation: Expectation, opener: Opener, first: Arc<Session>) -> Self {
        Self {
            child,
            core: OnceLock::new(),
            expectation: expectation.into(),
            opener,
            first,
            session: OnceCell::new(),
            interrupted: CancellationToken::new(),
        }
    }

    /// The process that does core's work, as far as is known yet.
    pub fn core(&self) -> u32 {
        self.core.get().copied().unwrap_or(self.child)
    }

    /// The child may be a version manager's shim, so core is its first descendant to connect.
    fn admits(&self, stream: &UnixStream) -> bool {
        let Peer {
            id: Some(peer),
            same_user: true,
        } = Peer::of(stream)
        else {
            return false;
        };
        match self.core.get() {
            Some(core) => *core == peer,
            None => {
                descends_from(peer, self.child).unwrap_or(true)
                    && *self.core.get_or_init(|| peer) == peer
            }
        }
    }

    /// Settled once, by core's first connection or else by its exit.
    pub async fn session(&self) -> Result<Arc<Session>, CannotRelay> {
        self.session.get_or_init(|| self.settle()).await.clone()
    }

    async fn settle(&self) -> Result<Arc<Session>, CannotRelay> {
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

    pub async fn keep(self: Arc<Self>, attachment: Attachment, listener: UnixListener) {
        loop {
            let stream = accept(&listener).await;
            if self.admits(&stream) {
                tokio::spawn(self.clone().serve(attachment.clone(), stream));
            } else {
                tokio::spawn(refuse(stream, attachment.protocol, STRANGER));
            }
        }
    }

    async fn serve(self: Arc<Self>, wanted: Attachment, stream: UnixStream) {
        let session = self.session().await;
        let interrupted = self.interrupted.clone();
        // The gate holds the outlet open, and a connection may outlive core.
        drop(self);
        let mut serving = pin!(hand_over(session.clone(), wanted, stream, explain));
        let ended = interrupted.run_until_cancelled(&mut serving).await;
        if ended.is_none() {
            session.iter().for_each(|session| session.interrupt());
            serving.await;
        }
    }
}

fn explain(problem: CannotRelay) -> String {
    format!(
        "A script or an edit changed this run after tfrelay had started it, and now {problem}. After an edit, run \
        the command again. Have a script start tfrelay instead, or use --disable."
    )
}
