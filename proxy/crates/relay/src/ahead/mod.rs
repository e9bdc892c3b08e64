//! Reading ahead: the refresh that core is about to make, made sooner.
//!
//! [`ExpectedReads`] says which objects each provider configuration owns. Once a connection is known
//! to be one of those, its [`ReadAheadTask`] makes the reads and leaves them in [`ReadAheadAnswers`],
//! where core's own requests find them.

mod answers;
mod expected;
mod load;
mod task;
mod writes;

use std::sync::Arc;

use tokio::sync::OnceCell;

pub use self::answers::{HeldBytes, ReadAheadAnswers};
use self::expected::ExpectedReads;
pub use self::expected::read_has_effects;
pub use self::load::AheadLoad;
pub use self::task::ReadAheadTask;
pub use self::writes::WritingTypes;
use super::catalog::Catalog;
use super::recorder::{ProfileBuffer, UserMessages};
use super::scope::Scope;
use tfrelay_profile::ProviderAddress;
use tfrelay_profile::Record;
use tfrelay_profile::Selection;
use tfrelay_workspace::{NoReadAheadReason, Owners};

/// What all the aliases of one provider share.
pub struct SharedReadAhead {
    pub provider: ProviderAddress,
    pub owners: Owners,
    pub chosen: Selection,
    pub scope: Arc<Scope>,
    pub catalog: Arc<Catalog>,
    pub profile: Arc<ProfileBuffer>,
    pub messages: Arc<UserMessages>,
    pub load: Arc<AheadLoad>,
    pub expected: OnceCell<Option<ExpectedReads>>,
}

impl SharedReadAhead {
    /// Call it once core has the schema, by when it has locked the state.
    pub async fn expected(self: &Arc<Self>) -> Option<&ExpectedReads> {
        let work_out = async {
            let expected = self.work_out().await.inspect_err(|reason| {
                let reason = reason.to_string();
                self.profile.append(&Record::NoReadAhead { reason });
            });
            for (reason, count) in expected.iter().flat_map(|it| &it.left_to_core) {
                self.profile.append(&Record::Note {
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
}
