//! Where one connection's calls made ahead meet core's requests. An answer is served once, and only
//! for an equal request.

use std::collections::HashMap;
use std::sync::Arc;

use blake3::Hash;
use bytes::Bytes;
use parking_lot::Mutex;
use tfrelay_profile::ReadAheadOutcome;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::call::{Answer, CallNotes};

/// With this much waiting for core, no further read is started.
const MOST_BYTES: usize = 64 << 20;

/// The size of all the answers that wait for core in one run.
#[derive(Clone, Default)]
pub struct HeldBytes(watch::Sender<usize>);

impl HeldBytes {
    pub async fn room(&self) {
        let mut held = self.0.subscribe();
        drop(held.wait_for(|bytes| *bytes < MOST_BYTES).await);
    }
}

/// An answer that waits for core.
struct HeldAnswer {
    message: Bytes,
    notes: Arc<Mutex<CallNotes>>,
    /// Dropping it writes the call's record, by when its outcome is known.
    _answer: Answer,
    bytes: HeldBytes,
}

impl HeldAnswer {
    /// The record holds on to the request, which is about as large.
    fn size(&self) -> usize {
        2 * self.message.len()
    }
}

impl Drop for HeldAnswer {
    fn drop(&mut self) {
        self.bytes.0.send_modify(|bytes| *bytes -= self.size());
    }
}

/// Core's side of a call that is made ahead.
pub struct AnswerReceiver {
    wanted: CancellationToken,
    answer: oneshot::Receiver<HeldAnswer>,
}

impl AnswerReceiver {
    /// None if the answer was dropped.
    pub async fn receive(self) -> Option<Bytes> {
        self.wanted.cancel();
        let held = self.answer.await.ok()?;
        held.notes.lock().outcome = Some(ReadAheadOutcome::Used);
        Some(held.message.clone())
    }
}

/// The task's side. Dropping it sends core's own call to the provider.
pub struct AnswerSender {
    pub wanted: CancellationToken,
    answer: oneshot::Sender<HeldAnswer>,
    bytes: HeldBytes,
}

impl AnswerSender {
    pub fn send(self, message: Bytes, answer: Answer, notes: Arc<Mutex<CallNotes>>) {
        notes.lock().outcome = Some(ReadAheadOutcome::Unasked);
        let held = HeldAnswer {
            message,
            notes,
            _answer: answer,
            bytes: self.bytes,
        };
        held.bytes.0.send_modify(|bytes| *bytes += held.size());
        let _ = self.answer.send(held);
    }
}

/// Two objects may make equal requests, so each key has a count.
#[derive(Default)]
struct EqualRequests {
    made_ahead: Vec<AnswerReceiver>,
    /// Calls that core has made by itself.
    asked: usize,
}

pub struct ReadAheadAnswers {
    slots: Mutex<HashMap<Hash, EqualRequests>>,
    pub bytes: HeldBytes,
}

impl ReadAheadAnswers {
    pub fn new(bytes: HeldBytes) -> Self {
        let slots = Mutex::default();
        Self { slots, bytes }
    }

    /// For core's request. With none, core makes the call, and the task then won't.
    pub fn receiver(&self, key: Hash) -> Option<AnswerReceiver> {
        let mut slots = self.slots.lock();
        let slot = slots.entry(key).or_default();
        let receiver = slot.made_ahead.pop();
        slot.asked += usize::from(receiver.is_none());
        receiver
    }

    /// For the task's request. None if core has already made it.
    pub fn sender(&self, key: Hash) -> Option<AnswerSender> {
        let mut slots = self.slots.lock();
        let slot = slots.entry(key).or_default();
        if slot.asked > 0 {
            slot.asked -= 1;
            return None;
        }
        let ((sender, answer), wanted) = (oneshot::channel(), CancellationToken::new());
        slot.made_ahead.push(AnswerReceiver {
            wanted: wanted.clone(),
            answer,
        });
        Some(AnswerSender {
            wanted,
            answer: sender,
            bytes: self.bytes.clone(),
        })
    }

    pub fn clear(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        drop(slots);
    }
}
