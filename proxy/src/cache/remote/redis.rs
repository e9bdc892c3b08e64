//! Entries in Redis. A fault is reported at once and never retried, so that it keeps its name.

use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, AsyncConnectionConfig, Client, ErrorKind, RedisError};
use tokio::sync::OnceCell;

use super::address::RemoteAddress;
use crate::cache::entry::EntryKind;
use crate::profile::RemoteState;

/// One run's connection, made on first use. One that a server kept could have gone stale.
pub struct Redis {
    address: RemoteAddress,
    prefix: String,
    connection: OnceCell<Result<MultiplexedConnection, RemoteState>>,
}

impl Redis {
    pub fn new(address: &RemoteAddress) -> Self {
        let prefix = address.parameter("prefix").unwrap_or_default();
        let parts = prefix.split('/').filter(|part| !part.is_empty());
        Self {
            address: address.clone(),
            prefix: parts.flat_map(|part| [part, "/"]).collect(),
            connection: OnceCell::new(),
        }
    }

    pub async fn read(&self, path: &str) -> Result<Option<Vec<u8>>, RemoteState> {
        let mut connection = self.connection().await?;
        connection.get(self.key(path)).await.map_err(state_of)
    }

    /// None deletes the entry.
    pub async fn update(&self, path: &str, sealed: Option<Vec<u8>>) -> Result<(), RemoteState> {
        let (mut connection, key) = (self.connection().await?, self.key(path));
        let seconds = EntryKind::Schema.lifetime().as_secs();
        match sealed {
            Some(sealed) => connection.set_ex(key, sealed, seconds).await,
            None => connection.del(key).await,
        }
        .map_err(state_of)
    }

    fn key(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    async fn connection(&self) -> Result<MultiplexedConnection, RemoteState> {
        let connect = || async {
            crate::tls::install_provider();
            let mut url = self.address.0.clone();
            url.set_query(None);
            // The library takes a fragment as leave to skip TLS's checks.
            url.set_fragment(None);
            // The run's budget is the only deadline.
            let settings = AsyncConnectionConfig::new()
                .set_connection_timeout(None)
                .set_response_timeout(None);
            let client = Client::open(url.as_str()).map_err(state_of)?;
            let connecting = client.get_multiplexed_async_connection_with_config(&settings);
            connecting.await.map_err(state_of)
        };
        self.connection.get_or_init(connect).await.clone()
    }
}

/// The library's own text may quote the URL.
fn state_of(error: RedisError) -> RemoteState {
    match (error.kind(), error.code()) {
        (ErrorKind::AuthenticationFailed, _) | (_, Some("NOAUTH" | "WRONGPASS" | "NOPERM")) => {
            RemoteState::Denied
        }
        (ErrorKind::InvalidClientConfig, _) => RemoteState::Misconfigured,
        (ErrorKind::Io, _) => RemoteState::Unreachable,
        _ => RemoteState::Failed,
    }
}
