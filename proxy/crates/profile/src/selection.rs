//! The providers and types that an option applies to.

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use crate::ProviderAddress;

/// Types, by globs of their own names or of their provider's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Selection {
    included: Globs,
    excluded: Globs,
    /// Included even where `excluded` matches.
    overruling: Globs,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Vec<String>", into = "Vec<String>")]
struct Globs(Vec<String>, GlobSet);

impl Selection {
    /// The command line has checked the patterns.
    pub fn new(included: Vec<String>, excluded: Vec<String>) -> Self {
        Self {
            included: included.into(),
            excluded: excluded.into(),
            overruling: Globs::default(),
        }
    }

    /// No exclusion applies to these of the included globs.
    pub fn overruled_by(self, patterns: Vec<String>) -> Self {
        let overruling = patterns.into();
        Self { overruling, ..self }
    }

    pub fn is_empty(&self) -> bool {
        let excludes_all = self.excluded.0.iter().any(|pattern| pattern == "*");
        self.overruling.0.is_empty() && (self.included.0.is_empty() || excludes_all)
    }

    /// The globs that include, and those that exclude.
    pub fn patterns(&self) -> [Vec<String>; 2] {
        [self.included.0.clone(), self.excluded.0.clone()]
    }

    pub fn holds(&self, provider: &ProviderAddress, type_name: &str) -> bool {
        let matches = |Globs(_, globs): &Globs| {
            let mut names = provider.names().chain([type_name]);
            names.any(|name| globs.is_match(name))
        };
        matches(&self.overruling) || (matches(&self.included) && !matches(&self.excluded))
    }
}

impl From<Vec<String>> for Globs {
    fn from(patterns: Vec<String>) -> Self {
        let globs = GlobSet::new(patterns.iter().flat_map(|pattern| Glob::new(pattern)));
        Self(patterns, globs.unwrap_or_default())
    }
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.0
    }
}

/// The texts don't quote the glob, which may be huge.
#[derive(Debug, thiserror::Error)]
pub enum GlobError {
    #[error("a glob can have 256 characters at most")]
    TooLong,
    #[error("a glob can't hold a control character")]
    Control,
    #[error("bad glob: {}", .0.kind())]
    Syntax(#[from] globset::Error),
}

/// Checks a user's glob. `Glob::compile_matcher` would panic on one that is too complex.
pub fn compile_glob(pattern: &str) -> Result<GlobSet, GlobError> {
    if pattern.len() > 256 {
        return Err(GlobError::TooLong);
    }
    if pattern.contains(char::is_control) {
        return Err(GlobError::Control);
    }
    Ok(GlobSet::new([Glob::new(pattern)?])?)
}
