//! What the user chooses for one run.

use serde::{Deserialize, Serialize};

use crate::cache::CacheOptions;
use crate::relay::FastOptions;
use crate::workspace::{Choices, Workspace};

/// The options that a client chooses, even when a server does the work.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunOptions {
    pub no_cache: bool,
    pub no_trim: bool,
    pub no_profile: bool,
    /// `--summary never`: no warning is written, only a failure.
    pub quiet: bool,
    pub bypass: Vec<String>,
    pub cache: CacheOptions,
    pub fast: FastOptions,
}

impl RunOptions {
    /// A warning for each setting that matches no provider or type of this root module.
    pub fn unmatched(&self, workspace: &Workspace) -> Vec<String> {
        let matches = |limit: &&crate::relay::Limit| {
            let mut blocks = workspace.blocks.iter();
            let mut providers = workspace.providers.iter();
            providers.any(|provider| limit.covers(&provider.address, ""))
                || blocks
                    .any(|block| limit.covers(&block.provider.as_str().into(), &block.type_name))
        };
        let limits = self.fast.limits.iter().filter(|limit| !matches(limit));
        limits
            .map(|limit| format!("--limit {limit} matches no provider or type of this run"))
            .collect()
    }

    pub fn choices(&self) -> Choices<'_> {
        Choices {
            bypass: &self.bypass,
            relay_provisioners: self.fast.relay_provisioners,
        }
    }
}
