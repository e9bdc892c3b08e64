//! What a profile says of the parts of `--fast`.

use serde::{Deserialize, Serialize};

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

/// Why tfrelay made a call of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    ReadAhead,
    /// Of a request with a large set.
    Piece,
}

impl Purpose {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadAhead => "read_ahead",
            Self::Piece => "piece",
        }
    }
}

/// What answered a call of core's in the provider's place, other than the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shortcut {
    ReadAhead,
    /// An equal read of a data source.
    Merged,
    Pieces,
}

impl Shortcut {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadAhead => "read_ahead",
            Self::Merged => "merged",
            Self::Pieces => "pieces",
        }
    }
}

/// What became of the answer to a call that was made ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Used,
    Diagnostic,
    Deferred,
    Gone,
    Broken,
    Stopped,
    Unasked,
}

impl Fate {
    pub fn name(self) -> &'static str {
        match self {
            Self::Used => "used",
            Self::Diagnostic => "diagnostic",
            Self::Deferred => "deferred",
            Self::Gone => "gone",
            Self::Broken => "broken",
            Self::Stopped => "stopped",
            Self::Unasked => "unasked",
        }
    }
}
