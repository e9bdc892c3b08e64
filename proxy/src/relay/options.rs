//! What the user asks for beyond the default promise.

use globset::{Glob, GlobSet};
use serde::{Deserialize, Serialize};

use super::limits::Limit;
use crate::address::ProviderAddress;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FastOptions {
    pub read_ahead: Selection,
    pub merge_reads: Selection,
    pub split_sets: Selection,
    pub limits: Vec<Limit>,
}

/// Data sources that only look up who and where the caller is, so that asking has no effect.
pub const LOOK_UPS: [&str; 16] = [
    "aws_availability_zones",
    "aws_caller_identity",
    "aws_canonical_user_id",
    "aws_iam_account_alias",
    "aws_iam_session_context",
    "aws_organizations_organization",
    "aws_partition",
    "aws_region",
    "aws_regions",
    "azuread_client_config",
    "azurerm_client_config",
    "azurerm_subscription",
    "google_client_openid_userinfo",
    "google_compute_regions",
    "google_compute_zones",
    "google_project",
];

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
