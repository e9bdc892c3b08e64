//! A run's sockets, which serve its own core process and no other.

use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use tokio::net::{UnixListener, UnixStream};

use super::session::Session;
use crate::platform::process::{Peer, descends_from};
use crate::relay::refuse;
use crate::run::Attachment;

const STRANGER: &str = "This process inherited TF_REATTACH_PROVIDERS from another run of tfrelay, whose providers have \
    that run's directory and credentials. Unset the variable, or run this command through tfrelay too.";

pub struct Gate {
    child: u32,
    core: OnceLock<u32>,
}

impl Gate {
    pub fn new(child: u32) -> Self {
        Self {
            child,
            core: OnceLock::new(),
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

    pub async fn keep(
        self: Arc<Self>,
        sockets: Vec<(Attachment, UnixListener)>,
        session: Arc<Session>,
    ) {
        let keep = async |index: usize, (attachment, listener): &(Attachment, UnixListener)| {
            loop {
                let stream = crate::platform::accept(listener).await;
                if self.admits(&stream) {
                    session.serve(index, stream);
                } else {
                    tokio::spawn(refuse(stream, attachment.protocol, STRANGER));
                }
            }
        };
        let mut listening = Vec::new();
        for (index, socket) in sockets.iter().enumerate() {
            listening.push(keep(index, socket));
        }
        join_all(listening).await;
    }
}
