//! Decides, once for each provider of a run, which types core is told about.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use tfrelay_profile::Mode;
use tfrelay_wire::schema;
use tokio::sync::OnceCell;

use super::scope::{Scope, Untrimmed};

/// Core takes about this long over each MiB of schema, so it waits no longer for a `state pull`.
const COST_PER_MIB: Duration = Duration::from_millis(300);
const MIB: usize = 1 << 20;

type Kept = Result<BTreeSet<String>, Untrimmed>;

pub struct Trimming {
    scope: Arc<Scope>,
    /// What the configuration asks of this provider; none if it must never be trimmed.
    named_types: Option<BTreeSet<(Mode, String)>>,
    kept: OnceCell<Kept>,
}

impl Trimming {
    pub fn new(scope: &Arc<Scope>, named_types: Option<BTreeSet<(Mode, String)>>) -> Self {
        Self {
            scope: scope.clone(),
            named_types,
            kept: OnceCell::new(),
        }
    }

    /// By the first schema that it is shown.
    pub(super) async fn decide(&self, whole: &[u8]) -> &Kept {
        self.kept.get_or_init(|| self.work_out(whole)).await
    }

    /// None unless the schema was trimmed.
    pub(super) fn kept(&self) -> Option<&BTreeSet<String>> {
        self.kept.get()?.as_ref().ok()
    }

    async fn work_out(&self, whole: &[u8]) -> Kept {
        let scope = &self.scope;
        let deadline = COST_PER_MIB.mul_f64(whole.len() as f64 / MIB as f64);
        if !scope.state_is_remote {
            // It also gives the calls their addresses, trimmed or not.
            let _ = scope.state(deadline).await;
        }
        let configured = scope.configured.as_ref().map_err(Clone::clone)?;
        let named = self.named_types.as_ref().ok_or(Untrimmed::Debugged)?;
        if let Some(missing) = schema::first_missing(whole, named) {
            return Err(Untrimmed::MissingType(missing.into()));
        }
        if scope.state_is_remote && whole.len() < MIB {
            return Err(Untrimmed::Small);
        }
        let state = scope.state(deadline).await.map_err(Untrimmed::Workspace)?;
        let mut kept: BTreeSet<_> = configured.union(&state.types).cloned().collect();
        if scope.imports {
            // A provider may answer with objects of other types. Core decodes those by the schema of the
            // type that it asked for, and so accepts them only if they have the same attributes.
            kept.extend(schema::twins(whole, configured).map(String::from));
        }
        Ok(kept)
    }
}
