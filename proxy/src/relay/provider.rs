//! One provider of one run, and one of core's instances of it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tokio_util::sync::CancellationToken;

use super::catalog::Catalog;
use super::recorder::Recorder;
use super::trimming::Trimming;
use super::upstream::Upstream;
use crate::address::ProviderAddress;
use crate::cache::ProviderCache;
use crate::wire::Protocol;

pub struct Provider {
    pub address: ProviderAddress,
    pub protocol: Protocol,
    pub upstream: Upstream,
    pub cache: Option<Arc<ProviderCache>>,
    pub trimming: Trimming,
    pub catalog: Catalog,
    pub recorder: Arc<Recorder>,
}

/// What the layers of one connection share.
pub struct Instance {
    pub provider: Arc<Provider>,
    /// From 1, within the run.
    pub number: u32,
    /// Core has asked, whether or not the cache answered.
    pub asked_for_schema: AtomicBool,
    /// Core has sent Stop, or has left.
    pub stopped: CancellationToken,
}

impl Instance {
    pub fn new(provider: Arc<Provider>) -> Arc<Self> {
        Arc::new(Self {
            number: provider.recorder.number_connection(),
            provider,
            asked_for_schema: false.into(),
            stopped: CancellationToken::new(),
        })
    }
}
