//! What a profile says of a run's surroundings: who started it, and with which options.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Header;

/// Terragrunt copies a unit below this directory of the unit's own, and runs core there.
const TERRAGRUNT_COPIES: &str = ".terragrunt-cache";

/// The options that advice has to agree with. Of a secret or a URL, only that there was one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub no_cache: bool,
    pub no_trim: bool,
    pub verify: bool,
    pub trust_cache: Vec<String>,
    pub no_trust_cache: Vec<String>,
    pub cache_plan: Vec<String>,
    pub cache_exclude: Vec<String>,
    pub cache_ignore_env: Vec<String>,
    pub read_ahead: Vec<String>,
    pub no_read_ahead: Vec<String>,
    pub merge_reads: Vec<String>,
    pub no_merge_reads: Vec<String>,
    pub split_sets: Vec<String>,
    pub no_split_sets: Vec<String>,
    pub limits: Vec<String>,
    pub shared_limits: Vec<String>,
    /// Zero without `--reuse-reads`.
    pub reuse_reads_seconds: u64,
    pub fast_apply: bool,
    /// Zero without `--max-processes`.
    pub max_processes: u32,
    /// A server has a cache of its own, to which the two fields below don't apply.
    pub server: bool,
    pub cache_secret: bool,
    pub remote_cache: bool,
}

/// The Terragrunt process that started a command.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Launcher {
    /// Equal for the commands of one process.
    pub id: String,
    pub directory: String,
    /// Where the run's directory doesn't show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
}

/// The runs of the same command, in the same directory, that led up to this one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Streak {
    pub runs: u64,
    pub wall_us: u64,
}

/// What an `init` had to work with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct InitFacts {
    /// The providers in the lock file before it ran; zero without one.
    pub locked: usize,
    /// Those of them that were in place, in the plugin cache or in an unpacked mirror.
    pub on_machine: usize,
    /// Those of them that the quick `init` linked.
    pub taken_over: usize,
    pub plugin_cache: bool,
}

/// A `module` block, once for each call of the module that holds it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ModuleCall {
    /// Without instance keys: `module.net.module.subnets`.
    pub address: String,
    pub file: String,
    pub line: u32,
    /// A local path or a registry's address. Of a URL, which may hold a token, its last name.
    pub source: String,
    /// Whether it has `count` or `for_each`.
    pub repeated: bool,
    /// The variables that the called module declares.
    pub variables: u32,
    /// Addresses of the module calls in its `depends_on`.
    pub depends_on: Vec<String>,
    /// Addresses of the blocks and calls of the same module that it names, but not in `depends_on`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub refers_to: Vec<String>,
}

impl Header {
    /// The directory that the user thinks of: the root module's, or under Terragrunt the unit's.
    pub fn unit(&self) -> &Path {
        let named = self.launcher.as_ref().and_then(|it| it.unit.as_ref());
        unit_of(Path::new(named.unwrap_or(&self.directory)))
    }
}

/// The directory itself, unless it is one of Terragrunt's copies.
pub fn unit_of(directory: &Path) -> &Path {
    let copies = directory
        .ancestors()
        .filter(|path| path.ends_with(TERRAGRUNT_COPIES));
    copies.last().and_then(Path::parent).unwrap_or(directory)
}
