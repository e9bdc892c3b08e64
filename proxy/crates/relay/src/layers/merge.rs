//! Gives equal reads of a data source one answer, within one instance of a planning walk.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use blake3::Hash;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tfrelay_profile::{ProviderAddress, Selection, Shortcut};
use tfrelay_wire::{Role, digest_message, reads};
use tokio::sync::OnceCell;

use crate::call::{Answer, Call, Layer, Next};
use crate::state::{ConnectionState, Walk};

/// With this much kept in a run, further answers are not kept.
const MOST_BYTES: usize = 16 << 20;

pub struct MergeLayer {
    pub provider: ProviderAddress,
    pub chosen: Selection,
    pub state: Arc<ConnectionState>,
    /// Of the whole run.
    pub bytes: Arc<AtomicUsize>,
    /// None for an answer that can't be shared.
    pub answers: Mutex<HashMap<Hash, Arc<OnceCell<Option<Bytes>>>>>,
    pub next: Next,
}

impl MergeLayer {
    fn key(&self, call: &Call) -> Option<Hash> {
        let method = call.method.filter(|method| method.role == Role::ReadData)?;
        // During an apply, a change may come between two equal reads.
        let is_chosen = self.chosen.holds(&self.provider, &call.type_name);
        if !is_chosen || self.state.walk() != Walk::Planning {
            return None;
        }
        digest_message(method.request, &call.message()?).ok()
    }

    async fn share(&self, key: Hash, call: Call) -> Answer {
        let cell = self.answers.lock().entry(key).or_default().clone();
        let (mut unsent, mut own) = (Some(call), None);
        let shared = cell.get_or_init(|| async {
            let answer = self.next.answer(unsent.take()?).await;
            let message = own.insert(answer).message()?;
            let fits = self.bytes.fetch_add(message.len(), Relaxed) < MOST_BYTES;
            (fits && reads::is_plain_data(&message)).then_some(message)
        });
        match (shared.await, unsent) {
            (Some(message), Some(call)) => {
                call.notes.lock().shortcut = Some(Shortcut::Merged);
                Answer::Message(message.clone())
            }
            (None, Some(call)) => self.next.answer(call).await,
            (_, None) => own.unwrap_or_else(Answer::stopped),
        }
    }
}

impl Layer for MergeLayer {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.key(&call) {
            Some(key) => Box::pin(self.share(key, call)),
            None => self.next.answer(call),
        }
    }
}
