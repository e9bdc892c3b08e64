//! Reading ahead: the refresh that core is about to make, made sooner.
//!
//! [`ExpectedReads`] says which objects each provider configuration owns. Once a connection is known
//! to be one of those, its [`ReadAheadTask`] makes the reads and leaves them in [`ReadAheadAnswers`],
//! where core's own requests find them.

mod answers;
mod back_off;
mod expected;
mod task;
mod window;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use self::answers::{HeldBytes, ReadAheadAnswers};
pub use self::back_off::BackOff;
use self::expected::ExpectedReads;
pub use self::expected::read_has_effects;
pub use self::task::ReadAheadTask;
use self::window::ReadWindow;
use super::catalog::Catalog;
use super::limits::{LimitSet, Limiter};
use super::recorder::Recorder;
use super::scope::Scope;
use tfrelay_profile::ProviderAddress;
use tfrelay_profile::Selection;
use tfrelay_profile::{Phase, Record};
use tfrelay_workspace::{NoReadAheadReason, Owners};

/// What all the aliases of one provider share.
pub struct SharedReadAhead {
    pub provider: ProviderAddress,
    pub owners: Owners,
    pub chosen: Selection,
    pub scope: Arc<Scope>,
    pub catalog: Arc<Catalog>,
    pub recorder: Arc<Recorder>,
    pub limiter: Arc<Limiter>,
    pub back_off: Arc<BackOff>,
    pub windows: Mutex<HashMap<LimitSet, Arc<ReadWindow>>>,
    pub expected: OnceCell<Option<ExpectedReads>>,
}

impl SharedReadAhead {
    /// Call it once core has the schema, by when it has locked the state.
    pub async fn expected(self: &Arc<Self>) -> Option<&ExpectedReads> {
        let work_out = async {
            let expected = self.work_out().await.inspect_err(|reason| {
                let reason = reason.to_string();
                self.recorder.record(&Record::NoReadAhead { reason });
            });
            for (reason, count) in expected.iter().flat_map(|it| &it.left_to_core) {
                self.recorder.record(&Record::Note {
                    subject: self.provider.to_string(),
                    text: format!("{count} of its objects were not read ahead: {reason}"),
                });
            }
            expected.ok()
        };
        self.expected.get_or_init(|| work_out).await.as_ref()
    }

    async fn work_out(self: &Arc<Self>) -> Result<ExpectedReads, NoReadAheadReason> {
        let (it, objects) = (self.clone(), self.scope.objects().await?);
        let work =
            move || ExpectedReads::new(&it.provider, &objects, &it.owners, &it.chosen, &it.catalog);
        (tokio::task::spawn_blocking(work).await).map_err(|_| NoReadAheadReason::Unknown)
    }

    fn limits_on(&self, type_name: &str) -> LimitSet {
        (self.limiter).limits_on(&self.provider, type_name, Phase::Refresh)
    }

    /// Types under the same limits share one, so that waiting for one limit holds up no others.
    fn window(&self, limits: LimitSet) -> Arc<ReadWindow> {
        self.windows.lock().entry(limits).or_default().clone()
    }
}
