//! Where one connection's calls made ahead meet core's requests. An answer is served once, and only
//! for an equal request.

use std::collections::HashMap;
use std::sync::Arc;

use blake3::Hash;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::profile::ReadAheadOutcome;
use crate::relay::call::{Answer, Notes};

/// With this much waiting for core, no further read is started.
const MOST_BYTES: usize = 64 << 20;

/// An answer that waits for core.
struct Held {
    message: Bytes,
    notes: Arc<Mutex<Notes>>,
    /// Dropping it writes the call's record, by when its fate is known.
    _answer: Answer,
    bytes: watch::Sender<usize>,
}

impl Held {
    /// The record holds on to the request, which is about as large.
    fn size(&self) -> usize {
        2 * self.message.len()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.bytes.send_modify(|bytes| *bytes -= self.size());
    }
}

/// Core's side of a call that is made ahead.
pub struct Claim {
    wanted: CancellationToken,
    answer: oneshot::Receiver<Held>,
}

impl Claim {
    /// None if the answer was dropped.
    pub async fn redeem(self) -> Option<Bytes> {
        self.wanted.cancel();
        let held = self.answer.await.ok()?;
        held.notes.lock().fate = Some(ReadAheadOutcome::Used);
        Some(held.message.clone())
    }
}

/// The reader's side. Dropping it sends core's own call to the provider.
pub struct Promise {
    pub wanted: CancellationToken,
    answer: oneshot::Sender<Held>,
    bytes: watch::Sender<usize>,
}

impl Promise {
    pub fn keep(self, message: Bytes, answer: Answer, notes: Arc<Mutex<Notes>>) {
        notes.lock().fate = Some(ReadAheadOutcome::Unasked);
        let held = Held {
            message,
            notes,
            _answer: answer,
            bytes: self.bytes,
        };
        held.bytes.send_modify(|bytes| *bytes += held.size());
        let _ = self.answer.send(held);
    }
}

/// Two objects may make equal requests, so each key has a count.
#[derive(Default)]
struct Slot {
    promised: Vec<Claim>,
    /// Calls that core has made by itself.
    asked: usize,
}

#[derive(Default)]
pub struct Shelf {
    slots: Mutex<HashMap<Hash, Slot>>,
    bytes: watch::Sender<usize>,
}

impl Shelf {
    /// For core's request. With none, core makes the call, and the reader then won't.
    pub fn claim(&self, key: Hash) -> Option<Claim> {
        let mut slots = self.slots.lock();
        let slot = slots.entry(key).or_default();
        let claim = slot.promised.pop();
        slot.asked += usize::from(claim.is_none());
        claim
    }

    /// For the reader's request. None if core has already made it.
    pub fn promise(&self, key: Hash) -> Option<Promise> {
        let mut slots = self.slots.lock();
        let slot = slots.entry(key).or_default();
        if slot.asked > 0 {
            slot.asked -= 1;
            return None;
        }
        let ((sender, answer), wanted) = (oneshot::channel(), CancellationToken::new());
        slot.promised.push(Claim {
            wanted: wanted.clone(),
            answer,
        });
        Some(Promise {
            wanted,
            answer: sender,
            bytes: self.bytes.clone(),
        })
    }

    pub fn has_room(&self) -> bool {
        *self.bytes.borrow() < MOST_BYTES
    }

    pub async fn room(&self) {
        let _ = self
            .bytes
            .subscribe()
            .wait_for(|bytes| *bytes < MOST_BYTES)
            .await;
    }

    pub fn clear(&self) {
        let slots = std::mem::take(&mut *self.slots.lock());
        drop(slots);
    }
}
