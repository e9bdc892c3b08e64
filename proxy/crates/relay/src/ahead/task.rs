//! Makes the calls that core will make for one configuration's objects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use blake3::Hash;
use bytes::Bytes;
use futures_util::future::join_all;
use futures_util::{FutureExt, StreamExt, stream};
use prost::Message;
use tfrelay_profile::ReadAheadOutcome::{self, Broken, Deferred, Diagnostic, Stopped, Used};
use tfrelay_profile::{Mode, OwnCallKind};
use tfrelay_wire::grpc::{self, Code};
use tfrelay_wire::reads::{self, ReadRequest, Template, Wrapped};
use tfrelay_wire::{Method, Role, value_of_json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::time::Instant;

use super::SharedReadAhead;
use super::answers::{AnswerSender, ReadAheadAnswers};
use super::expected::ExpectedRead;
use super::writes::WritingTypes;
use crate::call::{Answer, Call, OwnCalls};
use crate::catalog::StoredType;

/// So many of a type's reads are made ready before their turn.
const WAITING_OF_A_TYPE: usize = 8;

/// Why an answer was dropped. None if no call was made, because core was first or its request can't
/// be foreseen.
type NotRead = Option<ReadAheadOutcome>;

pub struct ReadAheadTask {
    pub shared: Arc<SharedReadAhead>,
    pub own_calls: Arc<OwnCalls>,
    pub answers: ReadAheadAnswers,
    pub writes: Arc<WritingTypes>,
    /// When a read of each type last failed. It may have lacked something that core does first.
    pub paused: watch::Sender<HashMap<String, Instant>>,
}

impl ReadAheadTask {
    /// Waits until one configuration alone can be this connection's, and reads its objects. Returns
    /// only if there is nothing to read, or if a later upgrade contradicts the earlier ones.
    pub async fn run(
        &self,
        template: &Template,
        mut upgraded: mpsc::UnboundedReceiver<Hash>,
    ) -> Option<()> {
        let (expected, mut candidates) = (self.shared.expected().await?, None);
        let configuration = loop {
            expected.narrow(&mut candidates, &upgraded.recv().await?);
            let only = candidates.as_ref().filter(|all| all.len() == 1);
            if let Some(only) = only.filter(|_| upgraded.is_empty()) {
                break only.first()?.clone();
            }
        };
        let contradiction = async {
            while !candidates.as_ref()?.is_empty() {
                expected.narrow(&mut candidates, &upgraded.recv().await?);
            }
            None
        };
        let mut queues = BTreeMap::<_, Vec<_>>::new();
        for read in expected.take(&configuration) {
            let queue = queues.entry(read.type_name().to_owned()).or_default();
            queue.push(read);
        }
        let read_all = |(type_name, queue)| self.read_all(template, type_name, queue);
        let reading = join_all(queues.into_iter().map(read_all));
        tokio::select! {
            biased;
            none = contradiction => none,
            never = reading.then(|_| std::future::pending()) => never,
        }
    }

    /// Each type has a queue of its own, so that a service with no quota left holds up no other.
    async fn read_all(&self, template: &Template, type_name: String, queue: Vec<ExpectedRead>) {
        let type_name = type_name.as_str();
        let places = Arc::new(Semaphore::new(WAITING_OF_A_TYPE));
        let read = async |(place, read): (_, ExpectedRead)| {
            let mut paused = self.paused.subscribe();
            drop(paused.wait_for(|it| !it.contains_key(type_name)).await);
            let _ = Box::pin(self.read_one(template, &read, place)).await;
        };
        let placed = stream::iter(queue).then(|read| async {
            let place = places.clone().acquire_owned().await.ok();
            self.answers.bytes.room().await;
            (place, read)
        });
        placed.for_each_concurrent(None, read).await;
    }

    /// Core has read an object of this type. Only a read that began after the failure proves anything.
    pub fn resume(&self, type_name: &str, began: Instant) {
        self.paused.send_if_modified(|paused| {
            let is_later = paused.get(type_name).is_some_and(|failed| began >= *failed);
            is_later && paused.remove(type_name).is_some()
        });
    }

    async fn read_one(
        &self,
        template: &Template,
        read: &ExpectedRead,
        place: Option<OwnedSemaphorePermit>,
    ) -> Result<(), NotRead> {
        if self.shared.load.halted.is_cancelled() || self.writes.holds(read.type_name()) {
            return Err(None);
        }
        let (catalog, type_name, object) = (&self.shared.catalog, read.type_name(), read.object());
        let of = catalog.type_of(Mode::Managed, type_name).ok_or(None)?;
        let stored = catalog.stored(type_name).ok_or(None)?;
        // Core refuses such an object before it makes any call.
        if stored.version < object.schema_version {
            return Err(None);
        }
        let meta = || value_of_json(stored.provider_meta.as_ref()?, &read.meta);
        let provider_meta = match template.has_provider_meta {
            true => Some(meta().ok_or(None)?),
            false => None,
        };
        let private = BASE64_STANDARD.decode(&object.private).map_err(|_| None)?;

        let upgrade =
            reads::upgrade_request(type_name, object.schema_version, read.json().ok_or(None)?);
        let sender = self.answers.sender(read.key).ok_or(None)?;
        // The identity comes first, so that the read has its sender before core has the upgrade.
        let identity = self.identity(read, &stored).await?;
        let call = self.prepare("UpgradeResourceState", upgrade)?;
        let state = self.ask(call, Some(sender), reads::upgraded).await?;
        let request = template.fill(&ReadRequest {
            type_name: type_name.into(),
            state,
            private: private.into(),
            provider_meta: provider_meta.map(|meta| meta.encode().into()),
            identity,
        });
        let sender = reads::read_key(&of, &request).and_then(|key| self.answers.sender(key));
        let sender = sender.ok_or(None)?;
        let mut call = self.prepare("ReadResource", request)?;
        call.place = place;
        self.ask(call, Some(sender), reads::check_read)
            .await
            .map(drop)
    }

    async fn identity(
        &self,
        read: &ExpectedRead,
        schema: &StoredType,
    ) -> Result<Option<Wrapped>, NotRead> {
        let (type_name, object) = (read.type_name(), read.object());
        let Some(((version, of), json)) = schema.identity.as_ref().zip(object.identity.as_ref())
        else {
            return Ok(None);
        };
        let stored = object.identity_schema_version;
        if stored < *version {
            let request = reads::upgrade_request(type_name, stored, json.get());
            let call = self.prepare("UpgradeResourceIdentity", request)?;
            let upgraded = self.ask(call, None, reads::upgraded).await?;
            return Wrapped::decode(upgraded).map(Some).map_err(|_| None);
        }
        let json = serde_json::from_str(json.get()).map_err(|_| None)?;
        let value = value_of_json(of, &json).filter(|_| stored == *version);
        let content = value.ok_or(None)?.encode().into();
        Ok(Some(Wrapped { content }))
    }

    /// Frees the request, of which the call has a copy.
    fn prepare(&self, method: &str, request: Vec<u8>) -> Result<Call, NotRead> {
        let (kind, method) = (OwnCallKind::ReadAhead, Method::named(method).ok_or(None)?);
        Ok(self.own_calls.prepare(kind, method, &request))
    }

    /// Makes one call, and leaves its answer for core if `check` passes it.
    async fn ask<T>(
        &self,
        mut call: Call,
        sender: Option<AnswerSender>,
        check: fn(&Bytes) -> Result<T, ReadAheadOutcome>,
    ) -> Result<T, NotRead> {
        call.wanted = sender.as_ref().map(|sender| sender.wanted.clone());
        let (notes, type_name, role) = (call.notes.clone(), call.type_name.clone(), call.role());
        notes.lock().outcome = Some(Stopped);
        let answer = self.own_calls.send(call).await.ok_or(Some(Stopped))?;
        self.mention_crash(&answer, &type_name);
        let failure = if notes.lock().sent { Broken } else { Stopped };
        let message = answer.message().ok_or(Some(failure));
        let checked = (message.clone()).and_then(|message| check(&message).map_err(Some));
        notes.lock().outcome = checked
            .as_ref()
            .map_or_else(|outcome| *outcome, |_| Some(Used));
        if let Err(Some(Diagnostic | Deferred | Broken)) = checked {
            (self.paused)
                .send_modify(|paused| _ = paused.insert(type_name.clone(), Instant::now()));
        }
        let message = message?;
        // A second read would find the change made, and hide what this one has to say.
        let is_for_core = checked.is_ok()
            || (role == Role::Read && self.writes.may_have_written(&type_name).await);
        if let Some(sender) = sender.filter(|_| is_for_core) {
            sender.send(message, answer, notes);
        }
        checked
    }

    fn mention_crash(&self, answer: &Answer, type_name: &str) {
        if matches!(answer, Answer::Response(response) if grpc::code(response) == Some(Code::Unavailable))
        {
            self.shared.messages.warn(&format!(
                "{} stopped answering while {} was being read ahead; --no-read-ahead shows whether that is the cause",
                self.shared.provider,
                type_name.escape_debug()
            ));
        }
    }
}
