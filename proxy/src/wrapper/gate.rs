//! A run's sockets, which serve its own core process and no other.

use std::sync::{Arc, OnceLock};

use tokio::net::{UnixListener, UnixStream};
use tokio::sync::OnceCell;

use super::session::Session;
use super::shim::Expectation;
use crate::platform::accept;
use crate::platform::process::{Peer, descends_from};
use crate::relay::refuse;
use crate::run::Attachment;

const STRANGER: &str = "This process inherited TF_REATTACH_PROVIDERS from another run of tfrelay, whose providers have \
    that run's directory and credentials. Unset the variable, or run this command through tfrelay too.";

pub struct Gate {
    child: u32,
    core: OnceLock<u32>,
    pub expectation: Expectation,
    session: OnceCell<Result<Arc<Session>, String>>,
}

impl Gate {
    pub fn new(child: u32, expectation: Expectation) -> Self {
        Self {
            child,
            core: OnceLock::new(),
            expectation,
            session: OnceCell::new(),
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
    pub async fn session(&self) -> &Result<Arc<Session>, String> {
        self.session
            .get_or_init(|| self.expectation.settle(self.core.get().copied()))
            .await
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
        let session = self.session().await.clone();
        // The gate holds the outlet open, and a connection may outlive core.
        drop(self);
        let problem = match session {
            Err(reason) => reason,
            Ok(session) => match session
                .attachments()
                .iter()
                .position(|attachment| *attachment == wanted)
            {
                Some(index) => return session.serve(index, stream).await,
                None => format!("{} is not the same there", wanted.address),
            },
        };
        let advice = "Have the script start tfrelay instead, or use --disable.";
        let reason = format!("A script changed how core runs, and {problem}. {advice}");
        refuse(stream, wanted.protocol, &reason).await;
    }
}
