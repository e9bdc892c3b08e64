//! What the user says about caching.

use std::path::PathBuf;

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};
use tfrelay_profile::Selection;

use super::remote::RemoteAddress;

/// Where entries live. A server has these for all of its runs.
#[derive(Clone)]
pub struct StoreSettings {
    pub directory: PathBuf,
    pub size_limit: u64,
    pub secret: Option<Vec<u8>>,
    /// Holds the key when there is no secret.
    pub key_file: Option<PathBuf>,
    pub remote: Option<RemoteAddress>,
    pub remote_read_only: bool,
}

/// What one run may cache. The lists hold globs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CacheOptions {
    pub verify: bool,
    /// `--trust-cache`: whose validations and schemas may be kept across runs.
    pub trusted: Selection,
    pub plan_types: Vec<String>,
    /// Providers and types.
    pub excluded: Vec<String>,
    pub ignored_variables: Vec<String>,
    pub credential_variables: Vec<String>,
}

/// The command line has checked the patterns.
pub(super) fn globs(patterns: &[String]) -> GlobSet {
    GlobSet::new(patterns.iter().flat_map(|pattern| Glob::new(pattern))).unwrap_or_default()
}
