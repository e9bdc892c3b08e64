//! Gives equal reads of a data source one answer, within one instance of a planning walk.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use blake3::Hash;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::profile::Shortcut;
use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::provider::Instance;
use crate::wire::{Role, digest_message, reads};

/// Beyond this, further answers are not kept.
const MOST_BYTES: usize = 16 << 20;

pub struct Merge {
    instance: Arc<Instance>,
    /// None for an answer that can't be shared.
    answers: Mutex<HashMap<Hash, Arc<OnceCell<Option<Bytes>>>>>,
    bytes: AtomicUsize,
    next: Next,
}

impl Merge {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        if instance.provider.shared.options.merge_reads.is_empty() {
            return next;
        }
        Arc::new(Self {
            instance: instance.clone(),
            answers: Mutex::default(),
            bytes: 0.into(),
            next,
        })
    }

    fn key(&self, call: &Call) -> Option<Hash> {
        let provider = &self.instance.provider;
        let method = call.method.filter(|method| method.role == Role::ReadData)?;
        let chosen = &provider.shared.options.merge_reads;
        // During an apply, a change may come between two equal reads.
        if !chosen.holds(&provider.address, &call.type_name) || !self.instance.is_planning() {
            return None;
        }
        digest_message(method.request, &call.message()?).ok()
    }

    async fn share(&self, key: Hash, call: Call) -> Answer {
        let cell = self.answers.lock().entry(key).or_default().clone();
        let (mut unsent, mut own) = (Some(call), None);
        let shared = cell.get_or_init(|| async {
            let message = own
                .insert(self.next.answer(unsent.take()?).await)
                .message()?;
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

impl Layer for Merge {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        match self.key(&call) {
            Some(key) => Box::pin(self.share(key, call)),
            None => self.next.answer(call),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;
    use crate::relay::options::FastOptions;
    use crate::relay::testing::{Fake, SECOND, call, instance_with, method};
    use crate::selection::Selection;
    use crate::wire::testing::{object, validation};

    /// How many reach the provider of two reads at once and one later.
    async fn forwarded(reads: [(&str, &str); 3], answer: Vec<u8>, planning: bool) -> usize {
        let instance = instance_with(FastOptions {
            merge_reads: Selection::new(vec!["who*".into()], vec!["whose".into()]),
            ..FastOptions::default()
        });
        if planning {
            instance.note_configure();
        }
        let expected = answer.clone();
        let fake = Fake::new(move |_| (SECOND, answer.clone()));
        let layer = Merge::layer(&instance, fake.clone());
        let [one, two, later] = reads.map(|(type_name, text)| {
            call(
                "ReadDataSource",
                &validation(type_name, &object([("a", text.into())])),
            )
        });
        let mut answers = join_all([layer.answer(one), layer.answer(two)]).await;
        answers.push(layer.answer(later).await);
        assert!(
            answers
                .iter()
                .all(|answer| answer.message().unwrap() == expected)
        );
        fake.count("ReadDataSource")
    }

    #[tokio::test(start_paused = true)]
    async fn equal_reads_of_a_named_type_share_an_answer() {
        let answer = || crate::wire::testing::field(1, b"state");
        assert_eq!(forwarded([("who", "a"); 3], answer(), true).await, 1);
        let differing = [("who", "a"), ("who", "b"), ("whom", "a")];
        assert_eq!(forwarded(differing, answer(), true).await, 3);
        for other in ["http", "whose"] {
            assert_eq!(forwarded([(other, "a"); 3], answer(), true).await, 3);
        }
    }

    #[tokio::test(start_paused = true)]
    async fn nothing_is_shared_of_an_error_or_outside_a_planning_walk() {
        let error = method("ReadDataSource").error_answer("no", "").unwrap();
        assert_eq!(forwarded([("who", "a"); 3], error, true).await, 3);
        assert_eq!(forwarded([("who", "a"); 3], Vec::new(), false).await, 3);
    }
}
