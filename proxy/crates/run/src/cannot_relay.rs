//! Why a core isn't relayed. Before it has started it then runs direct, and afterwards it gets a
//! diagnostic.

use std::io;
use std::sync::Arc;

use tfrelay_profile::ProviderAddress;
use tfrelay_relay::ProcessError;
use tfrelay_workspace::DirectReason;

use super::packages::PackageError;

#[derive(Clone, Debug, thiserror::Error)]
pub enum CannotRelay {
    #[error("this command is never relayed")]
    Command,
    #[error("no locked provider is on this machine with a hash that the lock file has")]
    NothingToLink,
    #[error("a version manager's shim may have changed how `init` installs providers")]
    Shim,
    #[error("--disable is set")]
    Disabled,
    #[error(transparent)]
    Workspace(#[from] DirectReason),
    #[error(transparent)]
    Providers(Arc<OpenError>),
    /// In the server's words.
    #[error("{0}")]
    Server(String),
    #[error(
        "a script or launcher that tfrelay doesn't know is in core's place, and may sandbox core or change its command; have it start tfrelay instead"
    )]
    UnknownProgram,
    #[error(
        "core differs from tfrelay in its {}, as in a sandbox, which providers that tfrelay starts would escape",
        .0.join(", ")
    )]
    Confined(Vec<&'static str>),
    #[error("core's process can't be seen in /proc, so its directory and credentials are unknown")]
    Unseen,
    #[error("{0} is not installed as it was when its socket was opened")]
    OtherProvider(ProviderAddress),
    #[error("`ulimit -n` allows {limit} open files, and relaying this run may take {needed}")]
    Descriptors { limit: u64, needed: u64 },
    #[error("the relay can't be set up: {0}")]
    Setup(Arc<io::Error>),
}

/// Why a run's providers can't be made ready.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Package(#[from] PackageError),
    #[error(transparent)]
    Process(#[from] ProcessError),
    #[error("{0} makes a socket that any user can reach under this umask")]
    Exposed(ProviderAddress),
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl From<io::Error> for CannotRelay {
    fn from(error: io::Error) -> Self {
        Self::Setup(error.into())
    }
}

impl From<tokio::task::JoinError> for CannotRelay {
    fn from(error: tokio::task::JoinError) -> Self {
        io::Error::from(error).into()
    }
}
