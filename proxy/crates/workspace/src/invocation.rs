//! What starts a run.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use tfrelay_platform::Environment;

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
    /// The program and its arguments.
    pub fn words(&self) -> Vec<&OsStr> {
        let arguments = self.arguments.iter().map(OsString::as_os_str);
        std::iter::once(self.program.as_os_str())
            .chain(arguments)
            .collect()
    }

    /// A hint only: an executable's name proves nothing.
    pub(super) fn is_named_tofu(&self) -> bool {
        let name = self.program.file_name().unwrap_or_default();
        name.to_string_lossy().contains("tofu")
    }
}
