//! What a profile says of a call whose request had large sets, under `--split-sets`.

use serde::{Deserialize, Serialize};

use super::SetSize;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Split {
    pub sets: Vec<SetSize>,
    /// How many were sent. Each is an own call.
    pub pieces: u32,
    /// Why the whole request went to the provider, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Fallback>,
}

/// The texts follow "sent whole, because".
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    thiserror::Error,
    strum::IntoStaticStr,
)]
#[strum(serialize_all = "snake_case", const_into_str)]
#[serde(rename_all = "snake_case")]
pub enum Fallback {
    #[error("a piece had an error or a warning")]
    Diagnostic,
    #[error("a piece was deferred")]
    Deferred,
    #[error("the type is written with SDKv2")]
    Legacy,
    #[error("something forces replacement")]
    Replacement,
    #[error("the new object may replace one, which apply would destroy before any check")]
    MayReplace,
    #[error("the pieces disagreed, so something depends on the whole set")]
    Disagreement,
    #[error("the provider changed configured values")]
    Rewritten,
    #[error("the provider planned a change that the configuration doesn't ask for")]
    OwnChange,
    #[error("its elements can't be paired with their prior forms for certain")]
    Unpaired,
    #[error("pieces would have saved too little")]
    NoGain,
    #[error("pieces of this type had been thrown away earlier in the run")]
    Earlier,
    #[serde(other)]
    #[error("a piece failed")]
    Failed,
}
