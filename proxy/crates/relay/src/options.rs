//! What the user asks for beyond the default promise.

use std::num::NonZero;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tfrelay_profile::Selection;

use super::scheduling::Limit;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FastOptions {
    pub read_ahead: Selection,
    pub merge_reads: Selection,
    pub split_sets: Selection,
    pub fast_apply: Selection,
    pub relay_provisioners: bool,
    pub limits: Vec<Limit>,
    pub shared_limits: Vec<Limit>,
    pub max_processes: Option<NonZero<usize>>,
    /// How old a read may be for a plan to reuse it. Zero turns that off.
    pub reuse_reads: Duration,
}
