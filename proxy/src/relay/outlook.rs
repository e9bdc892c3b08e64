//! One provider's forecast of a run's refresh, which is made once the state has been read.

use std::sync::Arc;

use tokio::sync::OnceCell;

use super::forecast::Forecast;
use super::recorder::Recorder;
use super::scope::Scope;
use crate::address::ProviderAddress;
use crate::profile::Record;
use crate::selection::Selection;
use crate::workspace::{NoReadAheadReason, Owners};

pub struct Outlook {
    provider: ProviderAddress,
    owners: Owners,
    chosen: Selection,
    scope: Arc<Scope>,
    recorder: Arc<Recorder>,
    forecast: OnceCell<Option<Forecast>>,
}

impl Outlook {
    pub fn new(
        provider: &ProviderAddress,
        owners: &Owners,
        chosen: &Selection,
        scope: &Arc<Scope>,
        recorder: &Arc<Recorder>,
    ) -> Arc<Self> {
        Arc::new(Self {
            provider: provider.clone(),
            owners: owners.clone(),
            chosen: chosen.clone(),
            scope: scope.clone(),
            recorder: recorder.clone(),
            forecast: OnceCell::new(),
        })
    }

    /// Call it no sooner than core asks for a schema, by when it has locked the state.
    pub(super) async fn forecast(self: &Arc<Self>) -> Option<&Forecast> {
        let make = async {
            let made = self.make().await;
            let made = made.inspect_err(|reason| {
                let reason = reason.to_string();
                self.recorder.record(&Record::NoReadAhead { reason });
            });
            for (reason, count) in made.iter().flat_map(|made| &made.left_to_core) {
                self.note(format!(
                    "{count} of its objects were not read ahead: {reason}"
                ));
            }
            made.ok()
        };
        self.forecast.get_or_init(|| make).await.as_ref()
    }

    async fn make(self: &Arc<Self>) -> Result<Forecast, NoReadAheadReason> {
        let (this, objects) = (self.clone(), self.scope.objects().await?);
        let making = move || Forecast::new(&this.provider, &objects, &this.owners, &this.chosen);
        tokio::task::spawn_blocking(making)
            .await
            .map_err(|_| NoReadAheadReason::Unknown)
    }

    fn note(&self, text: String) {
        let subject = self.provider.to_string();
        self.recorder.record(&Record::Note { subject, text });
    }
}
