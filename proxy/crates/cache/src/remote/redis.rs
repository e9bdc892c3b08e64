//! Entries in Redis. A fault is reported at once and never retried, so that it keeps its name.

use std::sync::Arc;

use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, AsyncConnectionConfig, Client, ErrorKind, RedisError};
use tfrelay_profile::RemoteState;
use tokio::sync::OnceCell;

use super::address::RemoteAddress;
use crate::entry::EntryKind;

/// One run's connection, made on first use. One that a server kept could have gone stale.
pub struct Redis {
    address: RemoteAddress,
    prefix: String,
    connection: Mutex<Arc<OnceCell<Result<MultiplexedConnection, RemoteState>>>>,
}

impl Redis {
    pub fn new(address: &RemoteAddress) -> Self {
        let prefix = address.parameter("prefix").unwrap_or_default();
        let parts = prefix.split('/').filter(|part| !part.is_empty());
        Self {
            address: address.clone(),
            prefix: parts.flat_map(|part| [part, "/"]).collect(),
            connection: Mutex::default(),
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

    /// With the server's time in seconds, which all runners agree on.
    pub async fn read_with_time(&self, path: &str) -> Result<(Vec<u8>, f64), RemoteState> {
        let (mut connection, mut commands) = (self.connection().await?, redis::pipe());
        commands.get(self.key(path)).cmd("TIME");
        let reading = commands.query_async(&mut connection);
        let (text, (seconds, micros)): (Option<Vec<u8>>, (f64, f64)) =
            reading.await.map_err(state_of)?;
        Ok((text.unwrap_or_default(), seconds + micros / 1e6))
    }

    /// False if it is no longer `old`.
    pub async fn swap(&self, path: &str, old: &[u8], new: &[u8]) -> Result<bool, RemoteState> {
        const SCRIPT: &str = "if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end \
    redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[3]) return 1";
        let (mut connection, mut command) = (self.connection().await?, redis::cmd("EVAL"));
        command.arg((SCRIPT, 1, self.key(path))).arg(old).arg(new);
        command.arg(EntryKind::Schema.lifetime().as_secs());
        command.query_async(&mut connection).await.map_err(state_of)
    }

    /// The next command connects anew.
    pub fn disconnect(&self) {
        *self.connection.lock() = Arc::default();
    }

    fn key(&self, path: &str) -> String {
        format!("{}{path}", self.prefix)
    }

    async fn connection(&self) -> Result<MultiplexedConnection, RemoteState> {
        let connect = || async {
            tfrelay_platform::tls::install_provider();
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
        let connection = self.connection.lock().clone();
        connection.get_or_init(connect).await.clone()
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
