//! One provider of one run, and one of core's instances of it.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};

use tokio_util::sync::CancellationToken;

use super::call::{Answer, Call, Layer, Next};
use super::catalog::Catalog;
use super::limits::Limiter;
use super::options::FastOptions;
use super::outlook::Outlook;
use super::recorder::Recorder;
use super::trimming::Trimming;
use super::upstream::Upstream;
use super::walks::Walks;
use crate::address::ProviderAddress;
use crate::cache::ProviderCache;
use crate::wire::Protocol;
use crate::workspace::{AddressResolver, Stages};

/// What holds across all the providers of a run.
pub struct Shared {
    pub options: FastOptions,
    pub limiter: Arc<Limiter>,
    /// Cancelled by core's first call that changes something.
    pub applying: CancellationToken,
    pub interrupted: CancellationToken,
    pub directory: AddressResolver,
    walks: Walks,
}

impl Shared {
    pub fn new(options: FastOptions, stages: Stages, directory: AddressResolver) -> Arc<Self> {
        Arc::new(Self {
            limiter: Limiter::new(options.limits.clone()).into(),
            applying: CancellationToken::new(),
            interrupted: CancellationToken::new(),
            walks: Walks::new(stages),
            options,
            directory,
        })
    }
}

pub struct Provider {
    pub address: ProviderAddress,
    pub protocol: Protocol,
    pub upstream: Upstream,
    pub cache: Option<Arc<ProviderCache>>,
    pub trimming: Trimming,
    pub catalog: Catalog,
    /// None unless the run's refresh is to be read ahead.
    pub outlook: Option<Arc<Outlook>>,
    pub recorder: Arc<Recorder>,
    pub shared: Arc<Shared>,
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
    /// Its number among the run's configured instances.
    configured: OnceLock<u32>,
    first_layer: OnceLock<Weak<dyn Layer>>,
}

impl Instance {
    pub fn new(provider: Arc<Provider>) -> Arc<Self> {
        Arc::new(Self {
            number: provider.recorder.number_connection(),
            stopped: provider.shared.interrupted.child_token(),
            provider,
            asked_for_schema: false.into(),
            configured: OnceLock::new(),
            first_layer: OnceLock::new(),
        })
    }

    pub(super) fn enter_at(&self, first_layer: &Next) {
        self.first_layer.get_or_init(|| Arc::downgrade(first_layer));
    }

    /// Takes the same way as core's calls. None once the instance is stopped.
    pub async fn own_call(&self, call: Call) -> Option<Answer> {
        let first = self.first_layer.get()?.upgrade()?;
        let answer = async { first.answer(call).await };
        self.stopped.run_until_cancelled(answer).await
    }

    pub(super) fn note_configure(&self) {
        let walks = &self.provider.shared.walks;
        self.configured.get_or_init(|| walks.number_instance());
    }

    pub(super) fn note_call(&self, refreshes: bool) {
        if let Some(number) = self.configured.get() {
            self.provider.shared.walks.note_call(*number, refreshes);
        }
    }

    /// Whether, while unconfigured, it is proven to belong to the walk that only validates.
    pub fn is_validating(&self) -> bool {
        self.provider.shared.walks.unconfigured_only_validate()
    }

    /// Whether it is configured, and proven to belong to a walk that changes nothing.
    pub fn is_planning(&self) -> bool {
        let walks = &self.provider.shared.walks;
        self.configured
            .get()
            .is_some_and(|number| walks.is_planning(*number))
    }
}
