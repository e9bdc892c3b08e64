//! What the user is told on standard error, each thing once.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use tfrelay_profile::{CacheOutcome, Call, Phase};

use crate::event::Event;

#[derive(Default)]
pub struct UserMessages {
    unsent: Mutex<Vec<Event>>,
    said: Mutex<BTreeSet<String>>,
    /// By type.
    replayed_plans: Mutex<BTreeMap<String, u64>>,
}

impl UserMessages {
    pub fn warn(&self, text: &str) {
        self.say(Event::Warning, text);
    }

    pub fn fail(&self, text: &str) {
        self.say(Event::Notice, text);
    }

    fn say(&self, kind: fn(String) -> Event, text: &str) {
        if self.said.lock().insert(text.into()) {
            self.unsent.lock().push(kind(format!("tfrelay: {text}\n")));
        }
    }

    /// For text that core would print in a direct run.
    pub fn tell(&self, text: String) {
        self.unsent.lock().push(Event::Notice(text));
    }

    pub(super) fn note_call(&self, call: &Call) {
        if call.cache == CacheOutcome::Differed {
            let of = match call.type_name.is_empty() {
                true => &call.provider,
                false => &call.type_name,
            };
            let (method, of) = (&call.method, of.escape_debug());
            self.warn(&format!("--verify: the cached answer to {method} of {of} differs from the live one, and was evicted"));
        } else if call.cache.is_cached() && matches!(call.phase, Phase::Refresh | Phase::Planning) {
            let type_name = call.type_name.clone();
            *self.replayed_plans.lock().entry(type_name).or_default() += 1;
        }
    }

    /// Nothing checks a cached "no changes", so the user must know that there were any.
    pub fn warn_of_replayed_plans(&self) {
        let replayed = std::mem::take(&mut *self.replayed_plans.lock());
        let count: u64 = replayed.values().sum();
        if count > 0 {
            let types = Vec::from_iter(replayed.into_keys()).join(", ");
            let answers = if count == 1 { "answer" } else { "answers" };
            self.warn(&format!(
                "this plan used {count} cached plan {answers} (--cache-plan) for {types}"
            ));
        }
    }

    pub(super) fn take(&self) -> Vec<Event> {
        std::mem::take(&mut self.unsent.lock())
    }
}
