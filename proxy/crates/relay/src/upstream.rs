//! Where a provider's calls are answered.

use std::path::PathBuf;

use tfrelay_wire::grpc::Channel;
use tokio::net::{TcpStream, UnixStream};

use super::pool::Pool;

pub enum Upstream {
    Pool(Box<Pool>),
    /// The user's own process, under a debugger: never started, stopped or hurried from here.
    Debugged(DebugAddress),
}

#[derive(Clone, Debug, PartialEq)]
pub enum DebugAddress {
    Unix(PathBuf),
    Tcp(String),
}

impl DebugAddress {
    pub async fn connect(&self) -> std::io::Result<Channel> {
        let channel = match self {
            Self::Unix(path) => Channel::over(UnixStream::connect(path).await?).await,
            Self::Tcp(address) => {
                let stream = TcpStream::connect(address).await?;
                stream.set_nodelay(true)?;
                Channel::over(stream).await
            }
        };
        channel.map_err(std::io::Error::other)
    }
}
