//! Which run a report is about, and the brief form in which other runs are listed.

use std::path::{Path, PathBuf};

use serde::Serialize;
use tfrelay_profile::Header;

use super::selection::ProfileFile;
use super::units::Time;

#[derive(Clone, Serialize)]
pub struct RunLocation {
    /// The root module's directory, or under Terragrunt the unit's.
    pub directory: String,
    /// Empty when the profile doesn't say.
    pub workspace: String,
    pub repository_path: Option<String>,
}

impl RunLocation {
    pub fn of(header: &Header) -> Self {
        Self {
            directory: header.unit().to_string_lossy().into(),
            workspace: header.workspace.clone(),
            repository_path: header.repository_path.clone(),
        }
    }

    /// Two checkouts of one repository have the same directories.
    pub fn has_directory_of(&self, other: &Self) -> bool {
        self.directory == other.directory
            || (self.repository_path.is_some() && self.repository_path == other.repository_path)
    }

    pub fn has_workspace_of(&self, other: &Self) -> bool {
        let known = !self.workspace.is_empty() && !other.workspace.is_empty();
        !known || self.workspace == other.workspace
    }

    pub fn is(&self, other: &Self) -> bool {
        self.has_directory_of(other) && self.has_workspace_of(other)
    }

    /// The directory as seen from `root`, and the workspace unless it is the default.
    pub fn name_in(&self, root: &Path) -> String {
        let directory = Path::new(&self.directory);
        let name = match directory.strip_prefix(root) {
            Ok(inner) if inner.as_os_str().is_empty() => Path::new("."),
            Ok(inner) => inner,
            Err(_) => directory,
        };
        match self.workspace.as_str() {
            "" | "default" => name.display().to_string(),
            workspace => format!("{} ({workspace})", name.display()),
        }
    }

    /// The deepest directory that holds them all.
    pub fn root_of<'a>(locations: impl Iterator<Item = &'a RunLocation>) -> PathBuf {
        let directories = locations.map(|location| Path::new(&location.directory));
        let root = directories.reduce(|root, next| {
            let mut above = root.ancestors();
            above.find(|above| next.starts_with(above)).unwrap_or(root)
        });
        root.map(Path::to_owned).unwrap_or_default()
    }
}

#[derive(Serialize)]
pub struct ListedRun {
    /// For `--run`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<usize>,
    pub command: String,
    #[serde(flatten)]
    pub location: RunLocation,
    pub started_unix_ms: u64,
    /// None for a run that is still going, or that was killed.
    pub wall_ms: Option<Time>,
    pub exit_code: Option<i32>,
    pub profile: String,
}

impl ListedRun {
    pub fn of(entry: &ProfileFile, number: Option<usize>) -> Self {
        let end = entry.end();
        Self {
            number,
            command: entry.header.command.clone(),
            location: RunLocation::of(&entry.header),
            started_unix_ms: entry.header.started_unix_ms,
            wall_ms: end.as_ref().map(|end| Time(end.at_us)),
            exit_code: end.and_then(|end| end.exit_code),
            profile: entry.name.path.to_string_lossy().into(),
        }
    }
}
