//! What a profile says of the parts of `--fast`.

use serde::{Deserialize, Serialize};

/// Why tfrelay made a call of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[serde(rename_all = "snake_case")]
pub enum OwnCallKind {
    ReadAhead,
    /// Of a request with a large set.
    Piece,
    /// The live read that must equal its stored answer before any other is reused.
    IdentityCheck,
}

/// What answered a call of core's in the provider's place, other than the cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[serde(rename_all = "snake_case")]
pub enum Shortcut {
    ReadAhead,
    /// An equal read of a data source.
    Merged,
    Pieces,
    /// An earlier plan's read.
    Reused,
    /// The same read, made live in this run before any was reused.
    IdentityCheck,
}

/// What became of the answer to a call that was made ahead.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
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
