//! Makes the calls that core will make for one configuration's objects.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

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
use tfrelay_wire::{Method, value_of_json};
use tokio::sync::{OwnedMutexGuard, OwnedSemaphorePermit, Semaphore, mpsc, watch};
use tokio::time::Instant;

use super::SharedReadAhead;
use super::answers::{AnswerSender, ReadAheadAnswers};
use super::expected::ExpectedRead;
use super::window::WindowSlot;
use crate::call::{Answer, Call, OwnCalls};
use crate::catalog::StoredType;
use crate::pacing::InstancePacer;

/// So many of a type's reads are made ready before their turn.
const WAITING_OF_A_TYPE: usize = 8;

/// Why an answer was dropped. None if no call was made, because core was first or its request can't
/// be foreseen.
type NotRead = Option<ReadAheadOutcome>;

pub struct ReadAheadTask {
    pub shared: Arc<SharedReadAhead>,
    pub own_calls: Arc<OwnCalls>,
    pub answers: ReadAheadAnswers,
    pub pacer: Arc<InstancePacer>,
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
        let window = self.shared.window(self.shared.limits_on(type_name));
        let places = Arc::new(Semaphore::new(WAITING_OF_A_TYPE));
        let admit = async || {
            self.answers.bytes.room().await;
            match self.pacer.is_paced(type_name) {
                true => None,
                false => Some(window.admit().await),
            }
        };
        let read = async |(place, mut slot, read): (_, Option<WindowSlot>, ExpectedRead)| {
            while self.paused.borrow().contains_key(type_name) {
                drop(slot);
                let mut paused = self.paused.subscribe();
                drop(paused.wait_for(|it| !it.contains_key(type_name)).await);
                slot = admit().await;
            }
            match Box::pin(self.read_one(template, &read, place)).await {
                Ok(took) => {
                    let is_telling = !took.is_zero() && !self.pacer.sees_requests();
                    if let Some(slot) = slot {
                        slot.finish(type_name, is_telling.then_some(took));
                    }
                }
                Err(Some(Diagnostic | Deferred | Broken)) => self.paused.send_modify(|paused| {
                    paused.insert(type_name.into(), Instant::now());
                }),
                Err(_) => {}
            }
        };
        let admitted = stream::iter(queue).then(|read| async {
            let place = places.clone().acquire_owned().await.ok();
            (place, admit().await, read)
        });
        admitted.for_each_concurrent(None, read).await;
    }

    /// Core has read an object of this type. Only a read that began after the failure proves anything.
    pub fn resume(&self, type_name: &str, began: Instant) {
        self.paused.send_if_modified(|paused| {
            let is_later = paused.get(type_name).is_some_and(|failed| began >= *failed);
            is_later && paused.remove(type_name).is_some()
        });
    }

    /// Behind a limit there is nothing to wait for, as most reads ahead haven't reached the provider.
    pub async fn turn_for_core(&self, type_name: &str) -> Option<OwnedMutexGuard<()>> {
        let limits = Some(self.shared.limits_on(type_name)).filter(|limits| !limits.is_narrow)?;
        self.shared.window(limits).turn_for_core().await
    }

    /// Says how long the provider took over the read.
    async fn read_one(
        &self,
        template: &Template,
        read: &ExpectedRead,
        place: Option<OwnedSemaphorePermit>,
    ) -> Result<Duration, NotRead> {
        if self.shared.back_off.halted.is_cancelled() {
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
        let (state, _) = self.ask(call, Some(sender), reads::upgraded).await?;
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
        Ok(self.ask(call, Some(sender), reads::check_read).await?.1)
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
            let (upgraded, _) = self.ask(call, None, reads::upgraded).await?;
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
    ) -> Result<(T, Duration), NotRead> {
        call.wanted = sender.as_ref().map(|sender| sender.wanted.clone());
        let (notes, type_name) = (call.notes.clone(), call.type_name.clone());
        notes.lock().outcome = Some(Stopped);
        let answer = self.own_calls.send(call).await.ok_or(Some(Stopped))?;
        self.mention_crash(&answer, &type_name);
        let failure = if notes.lock().sent { Broken } else { Stopped };
        let message = answer.message().ok_or(failure);
        let checked = message.and_then(|message| Ok((check(&message)?, message)));
        notes.lock().outcome = Some(checked.as_ref().map_or_else(|outcome| *outcome, |_| Used));
        let ((found, message), took) = (checked?, notes.lock().took);
        if let Some(sender) = sender {
            sender.send(message, answer, notes);
        }
        Ok((found, took))
    }

    fn mention_crash(&self, answer: &Answer, type_name: &str) {
        if matches!(answer, Answer::Response(response) if grpc::code(response) == Some(Code::Unavailable))
        {
            self.shared.recorder.messages.warn(&format!(
                "{} stopped answering while {} was being read ahead; --no-read-ahead shows whether that is the cause",
                self.shared.provider,
                type_name.escape_debug()
            ));
        }
    }
}
