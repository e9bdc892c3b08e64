//! Answers core's reads from calls that were made ahead, and starts those at core's first read.

use std::sync::Arc;

use blake3::Hash;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{broadcast, mpsc};

use crate::profile::{Mode, Shortcut};
use crate::relay::ahead::{Crowding, Reader, Shelf};
use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::outlook::Outlook;
use crate::relay::provider::Instance;
use crate::wire::Role;
use crate::wire::reads::{self, Template};

pub struct ReadAhead {
    instance: Arc<Instance>,
    outlook: Arc<Outlook>,
    shelf: Arc<Shelf>,
    crowding: Arc<Crowding>,
    /// The keys of the objects that core upgrades, which tell whose connection this is.
    upgrades: mpsc::UnboundedSender<Hash>,
    /// Taken by the first read.
    upgraded: Mutex<Option<mpsc::UnboundedReceiver<Hash>>>,
    succeeded: broadcast::Sender<String>,
    next: Next,
}

impl ReadAhead {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        let Some(outlook) = instance.provider.outlook.clone() else {
            return next;
        };
        let (upgrades, upgraded) = mpsc::unbounded_channel();
        Arc::new(Self {
            instance: instance.clone(),
            outlook,
            shelf: Arc::default(),
            crowding: Arc::default(),
            upgrades,
            upgraded: Some(upgraded).into(),
            succeeded: broadcast::Sender::new(64),
            next,
        })
    }

    /// A read proves that this walk refreshes, and shows what core puts into its requests.
    fn begin(&self, request: &[u8]) {
        let Some(upgraded) = self.upgraded.lock().take() else {
            return;
        };
        let reader = Reader {
            instance: self.instance.clone(),
            shelf: self.shelf.clone(),
            crowding: self.crowding.clone(),
            template: Template::of(request),
            succeeded: self.succeeded.clone(),
        };
        let outlook = self.outlook.clone();
        tokio::spawn(async move {
            let instance = &reader.instance;
            tokio::select! {
                biased;
                () = instance.stopped.cancelled() => {}
                () = instance.provider.shared.applying.cancelled() => {}
                _ = follow(&reader, &outlook, upgraded) => {}
            }
            reader.shelf.clear();
            reader.crowding.set(false);
        });
    }

    fn key(&self, call: &Call) -> Option<Hash> {
        let (method, request) = (
            call.method.filter(|_| call.purpose.is_none())?,
            call.message()?,
        );
        if method.role == Role::Read {
            self.begin(&request);
            let of = self
                .instance
                .provider
                .catalog
                .type_of(Mode::Managed, &call.type_name)?;
            return reads::read_key(&of, &request);
        }
        method.request.stored_state?;
        let key = reads::upgrade_key(&request)?;
        let _ = self.upgrades.send(key);
        Some(key)
    }

    async fn meet(&self, key: Hash, call: Call) -> Answer {
        if let Some(claim) = self.shelf.claim(key) {
            if let Some(message) = claim.redeem().await {
                call.notes.lock().shortcut = Some(Shortcut::ReadAhead);
                return Answer::Message(message);
            } else if self.instance.stopped.is_cancelled() {
                return Answer::stopped();
            }
        }
        let (role, type_name) = (call.role(), call.type_name.clone());
        let _turn = match role {
            Role::Read => self.crowding.turn().await,
            _ => None,
        };
        let answer = self.next.answer(call).await;
        if let (Role::Read, Some(message)) = (role, answer.message())
            && reads::check_read(&message).is_ok()
        {
            let _ = self.succeeded.send(type_name);
        }
        answer
    }
}

/// Waits until one configuration alone can be this connection's, and reads its objects. Returns
/// only if there is nothing to read, or if a later upgrade contradicts the earlier ones.
async fn follow(
    reader: &Reader,
    outlook: &Arc<Outlook>,
    mut upgraded: mpsc::UnboundedReceiver<Hash>,
) -> Option<()> {
    let (forecast, mut candidates) = (outlook.forecast().await?, None);
    let configuration = loop {
        forecast.narrow(&mut candidates, &upgraded.recv().await?);
        if let Some(only) = candidates
            .as_ref()
            .filter(|all| all.len() == 1 && upgraded.is_empty())
        {
            break only.first()?.clone();
        }
    };
    let contradiction = async {
        while !candidates.as_ref()?.is_empty() {
            forecast.narrow(&mut candidates, &upgraded.recv().await?);
        }
        None
    };
    let reading = reader.read(forecast.take(&configuration));
    tokio::select! {
        biased;
        none = contradiction => none,
        never = reading.then(|()| std::future::pending()) => never,
    }
}

impl Layer for ReadAhead {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if call.role() == Role::Schema {
            // A remote state takes a while to pull, which core meanwhile spends on validation.
            let (instance, outlook) = (self.instance.clone(), self.outlook.clone());
            tokio::spawn(async move {
                instance
                    .stopped
                    .run_until_cancelled(outlook.forecast())
                    .await;
            });
        }
        match self.key(&call) {
            Some(key) => Box::pin(self.meet(key, call)),
            None => self.next.answer(call),
        }
    }
}

#[cfg(test)]
mod tests;
