//! The providers and types that an option applies to.

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use crate::address::ProviderAddress;

/// Types, by globs of their own names or of their provider's.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Patterns", into = "Patterns")]
pub struct Selection {
    patterns: Patterns,
    included: GlobSet,
    excluded: GlobSet,
}

type Patterns = [Vec<String>; 2];

impl Selection {
    /// The command line has checked the patterns.
    pub fn new(included: Vec<String>, excluded: Vec<String>) -> Self {
        let compile = |patterns: &[String]| {
            GlobSet::new(patterns.iter().flat_map(|pattern| Glob::new(pattern))).unwrap_or_default()
        };
        Self {
            included: compile(&included),
            excluded: compile(&excluded),
            patterns: [included, excluded],
        }
    }

    pub fn is_empty(&self) -> bool {
        let [included, excluded] = &self.patterns;
        included.is_empty() || excluded.iter().any(|pattern| pattern == "*")
    }

    /// The globs that include, and those that exclude.
    pub fn patterns(&self) -> &Patterns {
        &self.patterns
    }

    pub fn holds(&self, provider: &ProviderAddress, type_name: &str) -> bool {
        let matches = |globs: &GlobSet| {
            provider
                .names()
                .chain([type_name])
                .any(|name| globs.is_match(name))
        };
        matches(&self.included) && !matches(&self.excluded)
    }
}

impl From<Patterns> for Selection {
    fn from([included, excluded]: Patterns) -> Self {
        Self::new(included, excluded)
    }
}

impl From<Selection> for Patterns {
    fn from(selection: Selection) -> Self {
        selection.patterns
    }
}
