//! `tfrelay serve`, and reaching a server that runs.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tfrelay_platform::{Environment, process};

use super::options::GlobalOptions;
use crate::server::{self, ServerSettings};
use crate::wrapper::client::Client;

#[derive(clap::Args)]
pub struct ServeArguments {
    /// The Unix socket to listen on
    #[arg(long, value_name = "PATH")]
    socket: PathBuf,
    /// How many provider processes to keep started ahead, in all
    #[arg(long, default_value_t = 10, value_name = "COUNT")]
    spares: usize,
    /// How long to keep one
    #[arg(long, default_value_t = 600, value_name = "SECONDS")]
    spare_seconds: u64,
}

pub fn serve(
    options: &GlobalOptions,
    arguments: ServeArguments,
    environment: &Environment,
) -> anyhow::Result<()> {
    let is_telemetry = |name: &[u8]| name.starts_with(b"OTEL_");
    let telemetry = environment
        .iter()
        .filter(|(name, _)| is_telemetry(name.as_encoded_bytes()))
        .collect();
    // The exporters would otherwise mix these into every run's own settings.
    process::remove_own_variables(|name, _| is_telemetry(name));
    let context = format!("can't serve on {}", arguments.socket.display());
    let settings = ServerSettings {
        socket: arguments.socket,
        store: options.store(environment)?,
        no_cache: options.no_cache,
        spares: arguments.spares,
        spare_lifetime: Duration::from_secs(arguments.spare_seconds),
        telemetry,
    };
    block_on(server::serve(settings))?.context(context)
}

pub async fn connect(options: &GlobalOptions) -> anyhow::Result<Client> {
    let Some(socket) = &options.server else {
        bail!("this needs --server PATH");
    };
    Client::connect(socket).await.map_err(|status| {
        let (socket, message) = (socket.display(), status.message());
        anyhow!("can't use the server at {socket}: {message}")
    })
}

pub fn block_on<T>(future: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let output = runtime.block_on(future);
    runtime.shutdown_background();
    Ok(output)
}
