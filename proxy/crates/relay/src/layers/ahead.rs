//! Answers core's reads from calls that were made ahead, and starts those at core's first read.

use std::sync::Arc;

use blake3::Hash;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tfrelay_profile::{Mode, Shortcut};
use tfrelay_wire::Role;
use tfrelay_wire::reads::{self, Template};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::ahead::{HeldBytes, ReadAheadAnswers, ReadAheadTask, SharedReadAhead, WritingTypes};
use crate::call::{Answer, Call, Layer, Next, OwnCalls};

pub struct ReadAheadLayer {
    task: Arc<ReadAheadTask>,
    applying: CancellationToken,
    /// The keys of the objects that core upgrades, which tell whose connection this is.
    upgrades: mpsc::UnboundedSender<Hash>,
    /// Taken by the first read.
    upgraded: Mutex<Option<mpsc::UnboundedReceiver<Hash>>>,
    next: Next,
}

impl ReadAheadLayer {
    pub fn new(
        shared: &Arc<SharedReadAhead>,
        own_calls: &Arc<OwnCalls>,
        writes: Arc<WritingTypes>,
        bytes: &HeldBytes,
        applying: &CancellationToken,
        next: Next,
    ) -> Arc<Self> {
        let (upgrades, upgraded) = mpsc::unbounded_channel();
        let task = ReadAheadTask {
            shared: shared.clone(),
            own_calls: own_calls.clone(),
            answers: ReadAheadAnswers::new(bytes.clone()),
            paused: Default::default(),
            writes,
        };
        Arc::new(Self {
            task: task.into(),
            applying: applying.clone(),
            upgrades,
            upgraded: Some(upgraded).into(),
            next,
        })
    }

    /// A read proves that this walk refreshes, and shows what core puts into its requests.
    fn begin(&self, request: &[u8]) {
        let Some(upgraded) = self.upgraded.lock().take() else {
            return;
        };
        let (task, template) = (self.task.clone(), Template::of(request));
        let applying = self.applying.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = task.own_calls.stopped.cancelled() => {}
                () = applying.cancelled() => {}
                _ = task.run(&template, upgraded) => {}
            }
            task.answers.clear();
        });
    }

    fn key(&self, call: &Call) -> Option<Hash> {
        let (method, request) = call.contents().filter(|_| call.own.is_none())?;
        if method.role == Role::Read {
            self.begin(&request);
            let catalog = &self.task.shared.catalog;
            let of = catalog.type_of(Mode::Managed, &call.type_name)?;
            return reads::read_key(&of, &request);
        }
        method.request.stored_state?;
        let key = reads::upgrade_key(&request)?;
        let _ = self.upgrades.send(key);
        Some(key)
    }

    async fn serve(&self, key: Hash, call: Call) -> Answer {
        if let Some(receiver) = self.task.answers.receiver(key) {
            if let Some(message) = receiver.receive().await {
                call.notes.lock().shortcut = Some(Shortcut::ReadAhead);
                return Answer::Message(message);
            } else if self.task.own_calls.stopped.is_cancelled() {
                return Answer::stopped();
            }
        }
        if call.role() != Role::Read {
            return self.next.answer(call).await;
        }
        let (type_name, began) = (call.type_name.clone(), Instant::now());
        let answer = self.next.answer(call).await;
        let message = answer.message();
        if message.is_some_and(|message| reads::check_read(&message).is_ok()) {
            self.task.resume(&type_name, began);
        }
        answer
    }
}

impl Layer for ReadAheadLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        // A state takes a while to pull and go through, which core spends on these calls.
        if let role @ (Role::Schema | Role::Configure) = call.role() {
            let shared = self.task.shared.clone();
            let stopped = self.task.own_calls.stopped.clone();
            tokio::spawn(stopped.run_until_cancelled_owned(async move {
                match role {
                    Role::Schema => shared.scope.objects().await.is_ok(),
                    _ => shared.expected().await.is_some(),
                }
            }));
        }
        match self.key(&call) {
            Some(key) => Box::pin(self.serve(key, call)),
            None => self.next.answer(call),
        }
    }
}
