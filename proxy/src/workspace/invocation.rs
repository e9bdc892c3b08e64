//! What starts a run.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::environment::Environment;

/// A core command as the user gave it.
#[derive(Clone)]
pub struct Invocation {
    /// The core executable, as an absolute path.
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    /// Where core starts, before any `-chdir`.
    pub directory: PathBuf,
    pub environment: Environment,
}
