//! Why a run can't be opened, so that core must run direct.

use std::io;

use super::packages::PackageError;
use crate::address::ProviderAddress;
use crate::relay::ProcessError;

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
