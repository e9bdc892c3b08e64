//! What a run and each of its providers keep across connections. No layer sees either whole:
//! [`stack`](super::connection::stack) hands each the parts that it needs.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use tfrelay_cache::ProviderCache;
use tfrelay_profile::{Mode, ProviderAddress};
use tfrelay_wire::Protocol;
use tfrelay_workspace::{AddressResolver, Owners};

use super::ahead::{HeldBytes, SharedReadAhead};
use super::api::ApiRequests;
use super::catalog::Catalog;
use super::options::FastOptions;
use super::recorder::Recorder;
use super::residents::Residents;
use super::reuse::Reuse;
use super::scheduling::{ProviderQuotas, Queue};
use super::scope::Scope;
use super::state::Walks;
use super::trimming::Trimming;
use super::upstream::Upstream;

/// What holds across all the providers of a run, and so all that is bounded for a run.
pub struct RunContext {
    pub options: FastOptions,
    pub recorder: Arc<Recorder>,
    pub api: Arc<ApiRequests>,
    pub reuse: Arc<Reuse>,
    pub scope: Arc<Scope>,
    pub resolver: Arc<AddressResolver>,
    pub walks: Arc<Walks>,
    /// None if nothing in this run ever waits.
    pub queue: Option<Arc<Queue>>,
    pub read_ahead_bytes: HeldBytes,
    pub merged_bytes: Arc<AtomicUsize>,
}

pub struct Provider {
    pub run: Arc<RunContext>,
    pub address: ProviderAddress,
    pub protocol: Protocol,
    pub upstream: Upstream,
    pub cache: Option<Arc<ProviderCache>>,
    pub quotas: Option<Arc<ProviderQuotas>>,
    /// None unless `--max-processes` bounds it.
    pub residents: Option<Arc<Residents>>,
    pub(super) trimming: Arc<Trimming>,
    pub(super) catalog: Arc<Catalog>,
    pub(super) read_ahead: Option<Arc<SharedReadAhead>>,
}

impl Provider {
    /// `named_types` is what the configuration asks of it; none if it must never be trimmed.
    pub fn new(
        run: &Arc<RunContext>,
        address: &ProviderAddress,
        protocol: Protocol,
        upstream: Upstream,
        named_types: Option<BTreeSet<(Mode, String)>>,
    ) -> Self {
        Self {
            run: run.clone(),
            address: address.clone(),
            protocol,
            upstream,
            cache: None,
            quotas: None,
            residents: None,
            trimming: Trimming::new(&run.scope, named_types).into(),
            catalog: Arc::default(),
            read_ahead: None,
        }
    }

    pub fn read_ahead(&mut self, owners: &Owners) {
        self.read_ahead = Some(Arc::new(SharedReadAhead {
            provider: self.address.clone(),
            owners: owners.clone(),
            chosen: self.run.options.read_ahead.clone(),
            scope: self.run.scope.clone(),
            catalog: self.catalog.clone(),
            profile: self.run.recorder.profile.clone(),
            messages: self.run.recorder.messages.clone(),
            load: Arc::default(),
            expected: Default::default(),
        }));
    }
}
