//! Makes the calls that core will make for one configuration's objects.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use prost::Message;
use tokio::sync::broadcast;

use super::crowding::Crowding;
use super::shelf::{Promise, Shelf};
use super::window::Window;
use crate::profile::{Mode, OwnCallKind, ReadAheadOutcome};
use crate::relay::call::{Answer, Call};
use crate::relay::catalog::Stored;
use crate::relay::forecast::Job;
use crate::relay::provider::Instance;
use crate::wire::grpc::{self, Code};
use crate::wire::reads::{self, ReadRequest, Template, Wrapped};
use crate::wire::{Method, value_of_json};

pub struct Reader {
    pub instance: Arc<Instance>,
    pub shelf: Arc<Shelf>,
    pub crowding: Arc<Crowding>,
    pub template: Template,
    /// The types of the reads that core has just made by itself, with success.
    pub succeeded: broadcast::Sender<String>,
}

impl Reader {
    /// Types under the same limits share a lane, so that waiting for one limit holds up no others.
    pub async fn read(&self, jobs: Vec<Job>) {
        let (provider, mut lanes) = (&self.instance.provider, BTreeMap::<_, VecDeque<_>>::new());
        for job in jobs {
            let rules = provider
                .shared
                .limiter
                .rules(&provider.address, job.type_name());
            lanes.entry(rules).or_default().push_back(job);
        }
        let lanes = lanes.into_iter();
        join_all(lanes.map(|(rules, queue)| self.read_lane(queue, !rules.is_empty()))).await;
    }

    /// After a read has failed, the rest of its type wait until core has read one with success.
    async fn read_lane(&self, mut queue: VecDeque<Job>, is_limited: bool) {
        let (mut window, mut flights) = (Window::new(), FuturesUnordered::new());
        let (mut doubted, mut succeeded) = (
            HashMap::<String, Vec<Job>>::new(),
            self.succeeded.subscribe(),
        );
        loop {
            while flights.len() < window.size()
                && self.shelf.has_room()
                && let Some(job) = queue.pop_front()
            {
                match doubted.get_mut(job.type_name()) {
                    Some(waiting) => waiting.push(job),
                    None => flights.push(async move { (self.read_one(&job).await, job) }),
                }
            }
            // Behind a limit, most of those in flight haven't reached the provider.
            if !is_limited {
                self.crowding.set(flights.len() > window.size());
            }
            tokio::select! {
                Some((outcome, job)) = flights.next() => match outcome {
                    Ok(took) => window.note(job.type_name(), took),
                    Err(Some(ReadAheadOutcome::Diagnostic | ReadAheadOutcome::Deferred | ReadAheadOutcome::Broken)) => {
                        doubted.entry(job.type_name().into()).or_default();
                    }
                    Err(_) => {}
                },
                type_name = succeeded.recv(), if !doubted.is_empty() => {
                    let waiting = type_name.ok().and_then(|type_name| doubted.remove(&type_name));
                    queue.extend(waiting.into_iter().flatten());
                }
                () = self.shelf.room(), if !self.shelf.has_room() && !queue.is_empty() => {}
                else => return,
            }
        }
    }

    /// Says how long the provider took over the read. The error is the fate of a dropped answer, or
    /// none if no call was made because core was first or its request can't be foreseen.
    async fn read_one(&self, job: &Job) -> Result<Duration, Option<ReadAheadOutcome>> {
        let (catalog, type_name, object) = (
            &self.instance.provider.catalog,
            job.type_name(),
            job.object(),
        );
        let of = catalog.type_of(Mode::Managed, type_name).ok_or(None)?;
        // Core refuses such an object before it makes any call.
        let stored = catalog
            .stored(type_name)
            .filter(|stored| stored.version >= object.schema_version)
            .ok_or(None)?;
        let provider_meta = match self.template.has_provider_meta {
            true => Some(
                stored
                    .provider_meta
                    .as_ref()
                    .and_then(|of| value_of_json(of, &job.meta))
                    .ok_or(None)?,
            ),
            false => None,
        };
        let private = BASE64_STANDARD.decode(&object.private).map_err(|_| None)?;
        let json = object.attributes.as_ref().ok_or(None)?.get();

        let upgrade = reads::upgrade_request(type_name, object.schema_version, json);
        let promise = self.shelf.promise(job.key).ok_or(None)?;
        // The identity comes first, so that the read is promised before core has the upgrade.
        let identity = self.identity(job, &stored).await?;
        let (state, _) = self
            .ask(
                "UpgradeResourceState",
                upgrade,
                Some(promise),
                reads::upgraded,
            )
            .await?;
        let request = self.template.fill(&ReadRequest {
            type_name: type_name.into(),
            state,
            private: private.into(),
            provider_meta: provider_meta.map(|meta| meta.encode().into()),
            identity,
        });
        let promise = reads::read_key(&of, &request).and_then(|key| self.shelf.promise(key));
        let promise = Some(promise.ok_or(None)?);
        Ok(self
            .ask("ReadResource", request, promise, reads::check_read)
            .await?
            .1)
    }

    async fn identity(
        &self,
        job: &Job,
        schema: &Stored,
    ) -> Result<Option<Wrapped>, Option<ReadAheadOutcome>> {
        let (type_name, object) = (job.type_name(), job.object());
        let Some(((version, of), json)) = schema.identity.as_ref().zip(object.identity.as_ref())
        else {
            return Ok(None);
        };
        let stored = object.identity_schema_version;
        if stored < *version {
            let request = reads::upgrade_request(type_name, stored, json.get());
            let (upgraded, _) = self
                .ask("UpgradeResourceIdentity", request, None, reads::upgraded)
                .await?;
            return Wrapped::decode(upgraded).map(Some).map_err(|_| None);
        }
        let json = serde_json::from_str(json.get()).map_err(|_| None)?;
        let value = value_of_json(of, &json)
            .filter(|_| stored == *version)
            .ok_or(None)?;
        Ok(Some(Wrapped {
            content: value.encode().into(),
        }))
    }

    /// Makes one call, and leaves its answer for core if `check` passes it.
    async fn ask<T>(
        &self,
        method: &str,
        request: Vec<u8>,
        promise: Option<Promise>,
        check: fn(&Bytes) -> Result<T, ReadAheadOutcome>,
    ) -> Result<(T, Duration), Option<ReadAheadOutcome>> {
        let protocol = self.instance.provider.protocol;
        let mut call = Call::own(
            OwnCallKind::ReadAhead,
            protocol,
            Method::named(method).ok_or(None)?,
            &request,
        );
        drop(request);
        call.wanted = promise.as_ref().map(|promise| promise.wanted.clone());
        let (notes, type_name) = (call.notes.clone(), call.type_name.clone());
        notes.lock().fate = Some(ReadAheadOutcome::Stopped);
        let answer = self
            .instance
            .own_call(call)
            .await
            .ok_or(Some(ReadAheadOutcome::Stopped))?;
        self.mention_crash(&answer, &type_name);
        let message = answer.message().ok_or(ReadAheadOutcome::Broken);
        let checked = message.and_then(|message| Ok((check(&message)?, message)));
        notes.lock().fate = Some(
            checked
                .as_ref()
                .map_or_else(|fate| *fate, |_| ReadAheadOutcome::Used),
        );
        let ((found, message), took) = (checked?, notes.lock().took);
        if let Some(promise) = promise {
            promise.keep(message, answer, notes);
        }
        Ok((found, took))
    }

    fn mention_crash(&self, answer: &Answer, type_name: &str) {
        let provider = &self.instance.provider;
        if matches!(answer, Answer::Response(response) if grpc::code(response) == Some(Code::Unavailable))
        {
            provider.recorder.warn(&format!(
                "{} stopped answering while {} was being read ahead; --no-read-ahead shows whether that is the cause",
                provider.address,
                type_name.escape_debug()
            ));
        }
    }
}
