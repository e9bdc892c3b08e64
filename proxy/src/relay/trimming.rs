//! Decides, once for each provider of a run, which types core is told about.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OnceCell, mpsc, oneshot};

use super::{Event, Recorder, StateResult};
use crate::address::ProviderAddress;
use crate::cache::Answer;
use crate::profile::{self, Mode, Record};
use crate::wire::grpc::{self, Response};
use crate::wire::{Method, Role, schema};
use crate::workspace::Workspace;

/// Core takes about this long over each MiB of schema, so a `state pull` may take no longer.
const COST_PER_MIB: Duration = Duration::from_millis(300);
const MIB: usize = 1 << 20;

/// The types that a run can touch.
pub struct Scope {
    configured: Result<BTreeSet<String>, String>,
    state_is_remote: bool,
    state: OnceCell<StateResult>,
    events: mpsc::WeakSender<Event>,
}

impl Scope {
    /// `forbidden` is the user's own reason for whole schemas.
    pub fn new(
        workspace: &Workspace,
        forbidden: Option<&str>,
        events: &mpsc::Sender<Event>,
    ) -> Arc<Self> {
        let configured = match forbidden {
            Some(reason) => Err(reason.into()),
            None => workspace.types.clone().map_err(|reason| reason.to_string()),
        };
        Arc::new(Self {
            configured,
            state_is_remote: workspace.state.is_remote(),
            state: OnceCell::new(),
            events: events.downgrade(),
        })
    }

    /// First called when core asks for a schema, by when it has locked the state.
    async fn state(&self, deadline: Duration) -> &StateResult {
        let read = async {
            let (reply, answer) = oneshot::channel();
            self.events
                .upgrade()?
                .send(Event::ReadState(deadline, reply))
                .await
                .ok()?;
            answer.await.ok()
        };
        self.state
            .get_or_init(|| async { read.await.unwrap_or_else(|| Err("the run ended".into())) })
            .await
    }

    pub(super) fn address(
        &self,
        type_name: &str,
        id: impl FnOnce() -> Option<String>,
    ) -> Option<String> {
        let state = self
            .state
            .get()?
            .as_ref()
            .ok()
            .filter(|state| state.types.contains(type_name))?;
        state.address(type_name, &id()?).map(Into::into)
    }
}

pub struct Trimming {
    address: ProviderAddress,
    pub(super) scope: Arc<Scope>,
    /// What the configuration asks of this provider; none if it must never be trimmed.
    named_types: Option<BTreeSet<(Mode, String)>>,
    recorder: Arc<Recorder>,
    kept: OnceCell<Result<BTreeSet<String>, String>>,
    served: OnceLock<(Bytes, bool)>,
}

impl Trimming {
    pub fn new(
        address: &ProviderAddress,
        scope: &Arc<Scope>,
        named_types: Option<BTreeSet<(Mode, String)>>,
        recorder: &Arc<Recorder>,
    ) -> Self {
        Self {
            address: address.clone(),
            scope: scope.clone(),
            named_types,
            recorder: recorder.clone(),
            kept: OnceCell::new(),
            served: OnceLock::new(),
        }
    }

    /// A stored schema is trimmed before it is framed, since that copies megabytes.
    pub(super) async fn apply(&self, method: &Method, answer: Answer) -> Response {
        let message = match &answer {
            Answer::Stored(message) => Some(message.clone()),
            Answer::Live(response) => grpc::message(response),
        };
        let trimmed = match (method.role, message) {
            (Role::Schema, Some(whole)) if !method.failed(&whole) => self.trim_schema(whole).await,
            (Role::IdentitySchemas, Some(whole)) => {
                let kept = self.kept.get().and_then(|kept| kept.as_ref().ok());
                kept.and_then(|kept| schema::trim_identities(&whole, |name| kept.contains(name)))
            }
            _ => None,
        };
        match (trimmed, answer) {
            (Some(trimmed), _) => grpc::answer(&trimmed),
            (None, Answer::Stored(message)) => grpc::answer(&message),
            (None, Answer::Live(response)) => response,
        }
    }

    async fn trim_schema(&self, whole: Bytes) -> Option<Vec<u8>> {
        let kept = self.kept.get_or_init(|| self.decide(&whole)).await;
        let trimmed = kept
            .as_ref()
            .ok()
            .and_then(|kept| schema::trim(&whole, |name| kept.contains(name)));
        self.served.get_or_init(|| {
            let served = trimmed.clone().map_or_else(|| whole.clone(), Bytes::from);
            self.recorder.record(&Record::Schema(profile::Schema {
                provider: self.address.to_string(),
                whole_bytes: whole.len() as u64,
                served_bytes: served.len() as u64,
                whole_because: kept.as_ref().err().cloned(),
            }));
            (served, schema::call_is_optional(&whole))
        });
        trimmed
    }

    async fn decide(&self, whole: &[u8]) -> Result<BTreeSet<String>, String> {
        let scope = &self.scope;
        let deadline = COST_PER_MIB.mul_f64(whole.len() as f64 / MIB as f64);
        if !scope.state_is_remote {
            // It also gives the calls their addresses, trimmed or not.
            scope.state(deadline).await;
        }
        let configured = scope.configured.as_ref()?;
        let named = self
            .named_types
            .as_ref()
            .ok_or("the provider is under a debugger")?;
        if let Some(missing) = schema::first_missing(whole, named) {
            return Err(format!(
                "the provider has no type {missing}, and core's error suggests one from all names"
            ));
        }
        if scope.state_is_remote && whole.len() < MIB {
            return Err(
                "the schema is so small that pulling the state would cost more than trimming saves"
                    .into(),
            );
        }
        let state = scope.state(deadline).await.as_ref()?;
        Ok(configured.union(&state.types).cloned().collect())
    }

    pub(super) fn schema_call_is_required(&self) -> bool {
        self.served.get().is_some_and(|(_, optional)| !optional)
    }

    pub(super) fn schema_of(&self, mode: Mode, type_name: &str) -> Option<Bytes> {
        schema::of_type(&self.served.get()?.0, mode, type_name)
    }
}
