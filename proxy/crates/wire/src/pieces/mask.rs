//! Tells an element's forms from other elements', by the parts that only the configuration decides.

use std::collections::BTreeMap;

use blake3::Hash;

use super::outline::Traits;
use crate::value::Value;

/// The same for an element's configured, proposed, prior and planned forms.
pub type Key = Hash;

/// The attributes that the provider may fill in. Like a schema, it passes through collections.
#[derive(Clone, Default)]
pub struct Mask {
    pub hides_all: bool,
    members: BTreeMap<String, Mask>,
}

static NOTHING: Mask = Mask {
    hides_all: false,
    members: BTreeMap::new(),
};

impl Mask {
    /// A computed attribute that every element configures is as good as any other.
    pub fn of(traits: &Traits, configuration: &Value) -> Self {
        let mut mask = Self::default();
        mask.widen(traits, configuration);
        mask
    }

    fn widen(&mut self, traits: &Traits, configured: &Value) {
        let Value::Object(members) = configured else {
            return configured.parts().for_each(|part| self.widen(traits, part));
        };
        for (name, traits) in &traits.members {
            let member = members.get(name).unwrap_or(&Value::Null);
            if traits.write_only || (traits.computed && matches!(member, Value::Null)) {
                self.members.entry(name.clone()).or_default().hides_all = true;
            } else if !traits.members.is_empty() {
                let inner = self.members.entry(name.clone()).or_default();
                inner.widen(traits, member);
            }
        }
    }

    pub fn member(&self, name: &str) -> &Self {
        match self.hides_all {
            true => self,
            false => self.members.get(name).unwrap_or(&NOTHING),
        }
    }

    pub fn hides_any(&self) -> bool {
        self.hides_all || self.members.values().any(Self::hides_any)
    }

    pub fn key(&self, value: &Value) -> Key {
        let mut shown = value.clone();
        self.hide(&mut shown, false);
        shown.digest()
    }

    /// The key of an element whose own sets may be cut.
    pub fn key_without_sets(&self, value: &Value) -> Key {
        let mut shown = value.clone();
        self.hide(&mut shown, true);
        shown.digest()
    }

    fn hide(&self, value: &mut Value, sets: bool) {
        match value {
            _ if self.hides_all => *value = Value::Null,
            Value::Set(_) if sets => *value = Value::Null,
            // The framework drops refinements.
            Value::Unknown(refinements) => refinements.clear(),
            Value::List(elements) | Value::Set(elements) => {
                elements.iter_mut().for_each(|part| self.hide(part, sets));
            }
            Value::Map(members) => members.values_mut().for_each(|part| self.hide(part, sets)),
            Value::Object(members) => {
                for (name, member) in members {
                    self.member(name).hide(member, sets);
                }
            }
            Value::Dynamic(_, inner) => self.hide(inner, sets),
            _ => {}
        }
    }
}
