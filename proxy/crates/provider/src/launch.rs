//! The command that starts a provider as core would have.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;

use tfrelay_platform::{Environment, Guard, SocketDirectory, end_with_parent, limits, signals};
use tfrelay_profile::ProviderAddress;

use super::logs;
use super::package::PackageHash;

const MAGIC_COOKIE: &str = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2";

/// What all provider processes of one tfrelay process share.
pub struct Host {
    pub guard: Guard,
    pub sockets: SocketDirectory,
}

impl Host {
    /// `core` is the command line of the one core to be served, if there is just one.
    pub fn new(core: &[&OsStr]) -> io::Result<Arc<Self>> {
        signals::keep_exit_statuses();
        limits::raise_descriptor_limit();
        let sockets = SocketDirectory::new()?;
        let guard = Guard::start(core)?;
        guard.watch_directory(sockets.path());
        Ok(Arc::new(Self { guard, sockets }))
    }

    /// Call it once every provider has stopped. A process that exits or `exec`s runs no destructor.
    pub fn close(&self) {
        let _ = std::fs::remove_dir_all(self.sockets.path());
        self.guard.dismiss();
    }
}

/// All that a new process depends on: equal launches make interchangeable processes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Launch {
    pub address: ProviderAddress,
    pub executable: PathBuf,
    pub package: PackageHash,
    pub directory: PathBuf,
    pub directory_identity: (u64, u64),
    pub environment: Environment,
    pub umask: u32,
    /// Whether a server starts it.
    pub served: bool,
    pub sees_requests: bool,
    /// To see every request, even of a provider that logs them only under `TF_LOG`.
    pub turns_logging_on: bool,
}

impl Launch {
    pub fn file_name(&self) -> String {
        let name = self.executable.file_name().unwrap_or_default();
        name.to_string_lossy().into_owned()
    }

    pub(super) fn command(&self, host: &Host) -> Command {
        let mut environment = self.environment.clone();
        logs::silence_if_off(&mut environment, &self.address, self.sees_requests);
        if self.turns_logging_on {
            logs::turn_on(&mut environment, &self.address);
        }
        environment.set("TF_PLUGIN_MAGIC_COOKIE", MAGIC_COOKIE);
        environment.set("PLUGIN_PROTOCOL_VERSIONS", "5,6");
        environment.set("PLUGIN_UNIX_SOCKET_DIR", host.sockets.path());
        // Left over from a provider that started this run, these would change the handshake.
        environment.remove("PLUGIN_CLIENT_CERT");
        environment.remove("PLUGIN_MULTIPLEX_GRPC");

        let mut command = Command::new(&self.executable);
        command
            .current_dir(&self.directory)
            .env_clear()
            .envs(environment.iter());
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        end_with_parent(&mut command);
        if self.served {
            // A signal to the server's group must leave providers to finish their runs.
            command.stdin(Stdio::null()).process_group(0);
        }
        command
    }
}
