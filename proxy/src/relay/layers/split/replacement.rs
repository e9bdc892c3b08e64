//! Apply destroys a replaced object before it checks the successor, so that check can't be left to
//! apply. Core plans a successor with no prior state, after it has asked about the old object, and
//! the request looks like that for any new object of the type.

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;

use crate::profile::OwnCallKind;
use crate::relay::call::{Answer, Call};
use crate::relay::provider::Instance;
use crate::wire::pieces::{Validation, is_creation};
use crate::wire::{Method, Role};

/// What one connection has shown of each type.
#[derive(Default)]
pub struct Replacements {
    have_objects: Mutex<HashSet<String>>,
    validated_in_pieces: Mutex<HashMap<String, (&'static Method, Validation)>>,
}

impl Replacements {
    /// Takes note of a call, and says whether it may plan a successor.
    pub fn may_be_one(&self, call: &Call) -> bool {
        if call.purpose.is_some() || !matches!(call.role(), Role::Plan | Role::Read) {
            return false;
        }
        let mut asked = call.method.zip(call.message()).into_iter();
        let mut have_objects = self.have_objects.lock();
        if asked.any(|(method, request)| is_creation(method, &request)) {
            return have_objects.contains(&call.type_name);
        }
        have_objects.insert(call.type_name.clone());
        false
    }

    pub fn note_joined(&self, method: &'static Method, type_name: &str, request: &[u8]) {
        if method.role == Role::Validate {
            let like = (method, Validation::like(request));
            (self.validated_in_pieces.lock()).insert(type_name.into(), like);
        }
    }

    /// The answer to this plan if its whole configuration turns out invalid.
    pub async fn refusal(
        &self,
        instance: &Instance,
        type_name: &str,
        planning: &Method,
        plan: &[u8],
    ) -> Option<Answer> {
        let (method, like) = self.validated_in_pieces.lock().get(type_name).cloned()?;
        let protocol = instance.provider.protocol;
        let call = Call::own(OwnCallKind::Piece, protocol, method, &like.of_plan(plan));
        let answer = instance
            .own_call(call)
            .await
            .unwrap_or_else(Answer::stopped);
        let Some(validated) = answer.message() else {
            return Some(answer);
        };
        let refusal = planning.answer_with(method.diagnostics(&validated))?;
        (method.failed(&validated)).then(|| Answer::Message(refusal.into()))
    }
}
