//! Finds the large sets in a request, at any depth.

use std::collections::HashSet;

use tfrelay_profile::SetSize;

use super::chunks::Chunk;
use super::mask::{Key, Mask};
use super::{CONFIGURED, LARGE};
use crate::value::Value;

#[derive(Clone)]
enum Step {
    Attribute(String),
    MapKey(String),
    Index(usize),
}

/// One large set, in each form of the resource.
pub struct LargeSet {
    path: Vec<Step>,
    /// None where a form has no known set here.
    pub forms: Vec<Option<Vec<Value>>>,
    /// Of the elements in each form.
    pub keys: Vec<Vec<Key>>,
    pub mask: Mask,
    /// The set is itself a part of some set's element.
    pub is_in_set: bool,
    pub chunks: Vec<Chunk>,
}

/// By the first form. The elements of a large set aren't searched.
pub fn find(forms: &[Value], mask: &Mask) -> Vec<LargeSet> {
    let mut search = Search::default();
    search.visit(&forms.iter().collect::<Vec<_>>(), mask, false);
    search.found
}

#[derive(Default)]
struct Search {
    path: Vec<Step>,
    found: Vec<LargeSet>,
}

impl Search {
    fn visit(&mut self, forms: &[&Value], mask: &Mask, is_in_set: bool) {
        let mut descend = |step: Step, mask: &Mask, is_in_set: bool| {
            let parts: Vec<_> = forms.iter().map(|form| step.take(form)).collect();
            self.path.push(step);
            self.visit(&parts, mask, is_in_set);
            self.path.pop();
        };
        match forms[0] {
            Value::Object(members) => {
                for (name, _) in members.iter().filter(may_hold_a_large_set) {
                    descend(Step::Attribute(name.clone()), mask.member(name), is_in_set);
                }
            }
            Value::Map(members) => {
                for (key, _) in members.iter().filter(may_hold_a_large_set) {
                    descend(Step::MapKey(key.clone()), mask, is_in_set);
                }
            }
            Value::List(elements) => {
                (0..elements.len()).for_each(|index| descend(Step::Index(index), mask, is_in_set));
            }
            Value::Set(elements) if elements.len() >= LARGE => {
                let set = LargeSet::new(self.path.clone(), forms, mask, is_in_set);
                self.found.push(set);
            }
            Value::Set(elements) if are_in_step(forms, mask) => {
                (0..elements.len()).for_each(|index| descend(Step::Index(index), mask, true));
            }
            _ => {}
        }
    }
}

fn may_hold_a_large_set((_, member): &(&String, &Value)) -> bool {
    member.node_count() > LARGE
}

/// Whether each element of a set has the same place in all forms, and stays unlike the others
/// whatever is taken from its own sets.
fn are_in_step(forms: &[&Value], mask: &Mask) -> bool {
    let keys = |form: &Value| Vec::from_iter(form.parts().map(|part| mask.key_without_sets(part)));
    let first = keys(forms[0]);
    let mut others = forms[1..].iter().map(|form| keys(form));
    first.iter().collect::<HashSet<_>>().len() == first.len()
        && others.all(|other| other.is_empty() || other == first)
}

impl Step {
    /// Null if the value has no such part.
    fn take<'a>(&self, value: &'a Value) -> &'a Value {
        let part = match (self, value) {
            (Self::Attribute(name), Value::Object(members))
            | (Self::MapKey(name), Value::Map(members)) => members.get(name),
            (Self::Index(at), Value::List(parts) | Value::Set(parts)) => parts.get(*at),
            _ => None,
        };
        part.unwrap_or(&Value::Null)
    }

    fn take_mut<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        match (self, value) {
            (Self::Attribute(name), Value::Object(members))
            | (Self::MapKey(name), Value::Map(members)) => members.get_mut(name),
            (Self::Index(at), Value::List(parts) | Value::Set(parts)) => parts.get_mut(*at),
            _ => None,
        }
    }
}

impl LargeSet {
    fn new(path: Vec<Step>, forms: &[&Value], mask: &Mask, is_in_set: bool) -> Self {
        let elements = |form: &&Value| match form {
            Value::Set(elements) => Some(elements.clone()),
            _ => None,
        };
        let forms: Vec<_> = forms.iter().map(elements).collect();
        // A set that is left to the provider comes from the prior state, element for element.
        let is_computed = mask.hides_all && forms[CONFIGURED].is_none();
        let mask = match is_computed {
            true => Mask::default(),
            false => mask.clone(),
        };
        let keys = |form: &Option<Vec<_>>| form.iter().flatten().map(|e| mask.key(e)).collect();
        Self {
            path,
            keys: forms.iter().map(keys).collect(),
            forms,
            mask,
            is_in_set,
            chunks: Vec::new(),
        }
    }

    pub fn elements(&self, form: usize) -> &[Value] {
        self.forms[form].as_deref().unwrap_or_default()
    }

    /// A set with fewer chunks than there are pieces goes round again.
    pub fn chunk(&self, piece: usize) -> &Chunk {
        &self.chunks[piece % self.chunks.len()]
    }

    pub fn within<'a>(&self, value: &'a mut Value) -> Option<&'a mut Value> {
        let mut steps = self.path.iter();
        steps.try_fold(value, |value, step| step.take_mut(value))
    }

    /// Whether the way to it leads through the same elements of outer sets in both values. A provider
    /// may sort those by their content, which differs from piece to piece.
    pub fn is_in_place<'a>(
        &self,
        mut asked: &'a Value,
        mut answered: &'a Value,
        mut mask: &Mask,
    ) -> bool {
        self.path.iter().all(|step| {
            let is_set = matches!(answered, Value::Set(_));
            (asked, answered) = (step.take(asked), step.take(answered));
            if let Step::Attribute(name) = step {
                mask = mask.member(name);
            }
            !is_set || mask.key_without_sets(asked) == mask.key_without_sets(answered)
        })
    }

    pub fn size(&self) -> SetSize {
        // Only the schema's names. A map's keys are the user's.
        let names = self.path.iter().filter_map(|step| match step {
            Step::Attribute(name) => Some(name.as_str()),
            _ => None,
        });
        SetSize {
            attribute: Vec::from_iter(names).join("."),
            elements: self.elements(0).len() as u64,
        }
    }
}
