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

impl Invocation {
    /// A hint only: an executable's name proves nothing.
    pub(super) fn is_named_tofu(&self) -> bool {
        let name = self.program.file_name().unwrap_or_default();
        name.to_string_lossy().contains("tofu")
    }
}
