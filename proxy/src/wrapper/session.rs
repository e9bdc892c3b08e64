//! A run as the wrapper sees it, whether this process or a server holds the providers.

use tokio::net::UnixStream;

use super::client::ServedRun;
use crate::profile::End;
use crate::run::{Attachment, Run};

pub enum Session {
    Own(Run),
    Served(ServedRun),
}

impl Session {
    pub fn attachments(&self) -> Vec<Attachment> {
        match self {
            Self::Own(run) => run.attachments(),
            Self::Served(run) => run
                .sockets
                .iter()
                .map(|(attachment, _)| attachment.clone())
                .collect(),
        }
    }

    pub fn traceparent(&self) -> Option<String> {
        match self {
            Self::Own(run) => run.traceparent(),
            Self::Served(run) => run.traceparent.clone(),
        }
    }

    pub fn serve(&self, index: usize, stream: UnixStream) {
        match self {
            Self::Own(run) => tokio::spawn(run.serve(index, stream)),
            Self::Served(run) => tokio::spawn(run.pipe(index, stream)),
        };
    }

    pub async fn finish(&self, end: End) {
        match self {
            Self::Own(run) => run.finish(end).await,
            Self::Served(run) => run.finish(end).await,
        }
    }
}
