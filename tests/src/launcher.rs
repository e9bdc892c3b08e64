//! A launcher that tfrelay knows, and that does what a test wants.

use std::path::{Path, PathBuf};

use crate::Project;

impl Project {
    /// Writes a script that is one `aws-vault exec`. The `aws-vault` that it starts runs `body`, with
    /// core's arguments as its own.
    pub fn launcher(&self, relative: impl AsRef<Path>, body: &str) -> PathBuf {
        let vault = self.script("../vault/aws-vault", &format!("shift 4\n{body}"));
        let core = self.core.path();
        let (vault, core) = (vault.display(), core.display());
        let command = format!("exec '{vault}' exec test -- '{core}' \"$@\"");
        self.script(relative, &command)
    }
}
