//! Validates, upgrades and plans a large set in pieces, and sends the whole if they fall short.

mod replacement;

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use futures_util::{StreamExt, stream};

use self::replacement::Replacements;
use crate::profile::{Fallback, OwnCallKind, Shortcut, Split as Record};
use crate::relay::call::{Answer, Call, Layer, Next};
use crate::relay::provider::Instance;
use crate::wire::pieces::{Cut, Join, Outline};
use crate::wire::{Method, Role};

pub struct Split {
    instance: Arc<Instance>,
    has_seen_configure: AtomicBool,
    /// Pieces in flight for one call. They only compute, so more than the processors gains nothing.
    at_once: usize,
    replacements: Replacements,
    next: Next,
}

impl Split {
    pub fn layer(instance: &Arc<Instance>, next: Next) -> Next {
        if instance.provider.shared.options.split_sets.is_empty() {
            return next;
        }
        Arc::new(Self {
            instance: instance.clone(),
            has_seen_configure: false.into(),
            at_once: std::thread::available_parallelism().map_or(1, NonZero::get) + 1,
            replacements: Replacements::default(),
            next,
        })
    }

    fn candidate(&self, call: &Call) -> Option<(&'static Method, Arc<Outline>, Bytes)> {
        let (provider, method, request) = (&self.instance.provider, call.method?, call.message()?);
        // What core checks just before a change goes whole, and it checks on a configured provider.
        let changes_nothing = match self.has_seen_configure.load(Relaxed) {
            true => self.instance.is_planning(),
            false => method.role == Role::Validate && self.instance.is_validating(),
        };
        let chosen = &provider.shared.options.split_sets;
        let applies = changes_nothing
            && call.purpose != Some(OwnCallKind::Piece)
            && Cut::may_apply(method, &request)
            && chosen.holds(&provider.address, &call.type_name);
        let outline = applies.then(|| provider.catalog.outline(&call.type_name))??;
        Some((method, outline, request))
    }

    async fn split(
        &self,
        method: &'static Method,
        outline: Arc<Outline>,
        request: Bytes,
        call: Call,
        may_replace: bool,
    ) -> Answer {
        let (shared, whole) = (outline.clone(), request.clone());
        let cutting = tokio::task::spawn_blocking(move || Cut::new(method, &shared, &whole));
        if let Ok(Some(cut)) = cutting.await {
            let mut pieces = 0;
            let joined = match may_replace {
                true => Err(Fallback::MayReplace),
                false => self.ask(method, &cut, &outline, &call, &mut pieces).await,
            };
            call.notes.lock().split = Some(Record {
                sets: cut.sets(),
                pieces,
                fallback: joined.as_ref().err().copied(),
            });
            if let Ok(message) = joined {
                self.replacements
                    .note_joined(method, &call.type_name, &request);
                call.notes.lock().shortcut = Some(Shortcut::Pieces);
                return Answer::Message(message.into());
            }
        }
        if may_replace {
            let refusal =
                self.replacements
                    .refusal(&self.instance, &call.type_name, method, &request);
            if let Some(refusal) = refusal.await {
                return refusal;
            }
        }
        self.next.answer(call).await
    }

    async fn ask(
        &self,
        method: &'static Method,
        cut: &Cut,
        outline: &Outline,
        call: &Call,
        sent: &mut u32,
    ) -> Result<Vec<u8>, Fallback> {
        let provider = &self.instance.provider;
        let is_given_up = || provider.catalog.is_kept_whole(&call.type_name);
        let count = cut.pieces()?;
        let send = |piece| async move {
            let request = cut.request(piece);
            let own = Call::own(OwnCallKind::Piece, provider.protocol, method, &request);
            let answer = self.instance.own_call(own).await;
            (piece, answer.and_then(|answer| answer.message()))
        };
        let wanted = (0..count).take_while(|_| !is_given_up());
        let mut answers = stream::iter(wanted)
            .map(send)
            .buffer_unordered(self.at_once);
        let (mut join, mut fault) = (Join::new(cut, outline), None);
        // Those in flight are left to finish, since a process with a cancelled call isn't used again.
        while let Some((piece, answer)) = answers.next().await {
            *sent += 1;
            let added = answer.map_or(Err(Fallback::Failed), |answer| join.add(piece, &answer));
            if let Err(reason) = added {
                fault.get_or_insert(reason);
                provider.catalog.keep_whole(&call.type_name);
            }
        }
        match fault {
            Some(reason) => Err(reason),
            None if *sent as usize != count => Err(Fallback::Earlier),
            None => (join.finish()).inspect_err(|_| provider.catalog.keep_whole(&call.type_name)),
        }
    }
}

impl Layer for Split {
    fn answer(&self, call: Call) -> BoxFuture<'_, Answer> {
        if call.role() == Role::Configure {
            self.has_seen_configure.store(true, Relaxed);
        }
        let may_replace = self.replacements.may_be_one(&call);
        match self.candidate(&call) {
            Some((method, outline, request)) => {
                Box::pin(self.split(method, outline, request, call, may_replace))
            }
            None => self.next.answer(call),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::options::FastOptions;
    use crate::relay::testing::{Fake, SECOND, call, instance_with, method};
    use crate::selection::Selection;
    use crate::wire::Protocol;
    use crate::wire::testing::{object, resource_schema, validation};

    const VALIDATE: &str = "ValidateResourceConfig";

    /// Its provider finds the word `bad` invalid.
    fn rig() -> (Arc<Instance>, Arc<Fake>, Next) {
        let instance = instance_with(FastOptions {
            split_sets: Selection::new(vec!["*".into()], vec!["excepted".into()]),
            ..FastOptions::default()
        });
        let types = ["thing", "other", "excepted"];
        let schemas = types.map(|name| resource_schema(name, &[("words", r#"["set","string"]"#)]));
        (instance.provider.catalog).learn(Protocol::Six, &schemas.concat().into());
        let fake = Fake::new(|call| {
            let request = call.message().unwrap();
            let is_bad = request.windows(3).any(|word| word == b"bad");
            let error = method(VALIDATE).error_answer(&request.len().to_string(), "");
            (SECOND, error.filter(|_| is_bad).unwrap_or_default())
        });
        let layer = Split::layer(&instance, fake.clone());
        instance.enter_at(&layer);
        (instance, fake, layer)
    }

    fn request(type_name: &str, word: &str) -> Bytes {
        let words = (0..1000).map(|number| format!("{word}{number}").into());
        validation(
            type_name,
            &object([("words", rmpv::Value::Array(words.collect()))]),
        )
    }

    async fn validate(layer: &Next, type_name: &str, word: &str) -> (Bytes, Option<Record>) {
        let call = call(VALIDATE, &request(type_name, word));
        let notes = call.notes.clone();
        let answer = layer.answer(call).await.message().unwrap();
        (answer, notes.lock().split.clone())
    }

    #[tokio::test(start_paused = true)]
    async fn the_provider_sees_only_pieces_of_a_chosen_type() {
        let (_instance, fake, layer) = rig();
        let record = validate(&layer, "thing", "good").await.1.unwrap();
        assert_eq!((record.fallback, record.sets[0].elements), (None, 1000));
        assert!(record.pieces > 10);
        assert_eq!(fake.count(VALIDATE), record.pieces as usize);
        assert!(validate(&layer, "excepted", "good").await.1.is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_diagnostic_comes_from_the_whole_and_the_type_is_not_cut_again() {
        let (_instance, fake, layer) = rig();
        let (answer, record) = validate(&layer, "thing", "bad").await;
        let length = request("thing", "bad").len().to_string();
        assert_eq!(answer, method(VALIDATE).error_answer(&length, "").unwrap());
        assert_eq!(record.unwrap().fallback, Some(Fallback::Diagnostic));

        let before = fake.count(VALIDATE);
        let record = validate(&layer, "thing", "good").await.1.unwrap();
        assert_eq!(
            (record.fallback, record.pieces),
            (Some(Fallback::Earlier), 0)
        );
        assert_eq!(fake.count(VALIDATE), before + 1);
        assert_eq!(
            validate(&layer, "other", "good").await.1.unwrap().fallback,
            None
        );
    }

    #[tokio::test(start_paused = true)]
    async fn a_configured_instance_is_split_only_once_it_is_proven_to_plan() {
        let (instance, _, layer) = rig();
        layer.answer(call("ConfigureProvider", b"")).await;
        assert!(validate(&layer, "thing", "good").await.1.is_none());
        instance.note_configure();
        assert!(validate(&layer, "thing", "good").await.1.is_some());
    }

    #[tokio::test(start_paused = true)]
    async fn after_stop_cores_call_goes_to_the_provider_as_it_came() {
        let (instance, fake, layer) = rig();
        instance.stopped.cancel();
        let record = validate(&layer, "thing", "good").await.1.unwrap();
        assert_eq!(
            (record.fallback, fake.count(VALIDATE)),
            (Some(Fallback::Failed), 1)
        );
    }
}
