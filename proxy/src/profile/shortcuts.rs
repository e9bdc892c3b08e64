//! What a profile says of the parts of `--fast`.

use serde::{Deserialize, Serialize};

/// Why tfrelay made a call of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnCallKind {
    ReadAhead,
    /// Of a request with a large set.
    Piece,
}

impl OwnCallKind {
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
pub enum ReadAheadOutcome {
    Used,
    Diagnostic,
    Deferred,
    Gone,
    Broken,
    Stopped,
    Unasked,
}

impl ReadAheadOutcome {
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
