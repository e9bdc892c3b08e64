//! Checks the pieces' answers against each other, and makes one answer of them.

use std::cell::OnceCell;
use std::collections::HashMap;

use blake3::Hash;
use prost::Message;
use tfrelay_profile::Fallback;

use super::chunks::Chunk;
use super::large_sets::LargeSet;
use super::mask::Key;
use super::outline::Outline;
use super::{Cut, Kind, PRIOR, PROPOSED, stored};
use crate::digest::{Layout, digest_message};
use crate::fields::{self, Malformed};
use crate::proto::tfplugin::PlanAnswer;
use crate::value::Value;

const STATE: u32 = 1;

impl From<Malformed> for Fallback {
    fn from(_: Malformed) -> Self {
        Self::Failed
    }
}

/// All of an answer but its large sets' elements.
struct CommonPart {
    other_fields: Vec<u8>,
    /// None for a validation.
    state: Option<Value>,
    digests: (Hash, Option<Hash>),
}

pub struct Join<'a> {
    cut: &'a Cut,
    outline: &'a Outline,
    /// The request's first form, decoded as an answer is. Only a set within a set needs it.
    asked: OnceCell<Value>,
    common: Option<CommonPart>,
    /// For each set, the answer at each of its places.
    answers: Vec<Vec<Option<Value>>>,
}

impl<'a> Join<'a> {
    pub fn new(cut: &'a Cut, outline: &'a Outline) -> Self {
        let unanswered = |set: &LargeSet| vec![None; set.elements(0).len()];
        Self {
            cut,
            outline,
            asked: OnceCell::new(),
            common: None,
            answers: cut.sets.iter().map(unanswered).collect(),
        }
    }

    /// In any order.
    pub fn add(&mut self, piece: usize, answer: &[u8]) -> Result<(), Fallback> {
        self.check_plain(answer)?;
        let other_fields = fields::without(answer, &[STATE]);
        let state = match self.cut.kind {
            Kind::Validation => None,
            _ => Some(self.take_elements(piece, answer)?),
        };
        let rest = digest_message(Layout::OPAQUE, &other_fields)?;
        let digests = (rest, state.as_ref().map(Value::digest));
        let common = self.common.get_or_insert(CommonPart {
            other_fields,
            state,
            digests,
        });
        match common.digests == digests {
            true => Ok(()),
            false => Err(Fallback::Disagreement),
        }
    }

    /// Once every piece has been added.
    pub fn finish(self) -> Result<Vec<u8>, Fallback> {
        let (cut, common) = (self.cut, self.common.ok_or(Fallback::Failed)?);
        let Some(mut state) = common.state else {
            return Ok(common.other_fields);
        };
        if cut.kind == Kind::Plan && !keeps_configuration(cut, &state) {
            return Err(Fallback::Rewritten);
        }
        for (set, answers) in cut.sets.iter().zip(self.answers) {
            if let Some(Value::Set(elements)) = set.within(&mut state) {
                let all: Option<_> = answers.into_iter().collect();
                *elements = all.ok_or(Fallback::Rewritten)?;
            }
        }
        if cut.kind == Kind::Plan && is_own_change(cut, &state) {
            return Err(Fallback::OwnChange);
        }
        Ok([fields::encode(STATE, &state.encode()), common.other_fields].concat())
    }

    fn check_plain(&self, answer: &[u8]) -> Result<(), Fallback> {
        fields::read(answer).try_for_each(|field| field.map(drop))?;
        if self.cut.method.diagnostics(answer).next().is_some() {
            return Err(Fallback::Diagnostic);
        }
        if self.cut.kind != Kind::Plan {
            return Ok(());
        }
        let plan = PlanAnswer::decode(answer).map_err(Malformed::from)?;
        if plan.is_legacy {
            Err(Fallback::Legacy)
        } else if plan.deferral.is_some() {
            Err(Fallback::Deferred)
        } else if !plan.replaced.is_empty() {
            // A piece's context can look like a change that the whole doesn't have, and apply
            // would destroy the object without asking again.
            Err(Fallback::Replacement)
        } else {
            Ok(())
        }
    }

    /// Gives the answer's state, with its large sets emptied.
    fn take_elements(&mut self, piece: usize, answer: &[u8]) -> Result<Value, Fallback> {
        let state = fields::get(answer, STATE).ok_or(Malformed)?;
        let mut state = Value::decode(&self.outline.of, state)?;
        let asked = || {
            self.asked.get_or_init(|| match self.cut.kind {
                Kind::Upgrade => stored::decode(&self.cut.forms[0]),
                _ => self.cut.forms[0].clone(),
            })
        };
        for (set, answers) in self.cut.sets.iter().zip(&mut self.answers) {
            if set.is_in_set && !set.is_in_place(asked(), &state, &self.cut.mask) {
                return Err(Fallback::Rewritten);
            }
            let chunk = set.chunk(piece);
            let elements = match set.within(&mut state) {
                Some(Value::Set(elements)) => std::mem::take(elements),
                // A computed set, which all the pieces must find unknown.
                Some(Value::Unknown(_)) if self.cut.kind == Kind::Plan => continue,
                _ => return Err(Fallback::Rewritten),
            };
            if elements.len() != chunk.picks[0].len() {
                return Err(Fallback::Rewritten);
            }
            let placed = match self.cut.kind {
                Kind::Plan => place_by_key(set, chunk, elements)?,
                _ => chunk.picks[0].iter().copied().zip(elements).collect(),
            };
            for (place, element) in placed.into_iter().filter(|_| !chunk.is_trial) {
                if answers[place].as_ref().is_some_and(|was| *was != element) {
                    return Err(Fallback::Disagreement);
                }
                answers[place] = Some(element);
            }
        }
        Ok(state)
    }
}

/// The planned form of each element that the chunk owns, in whatever order the provider gave them.
fn place_by_key(
    set: &LargeSet,
    chunk: &Chunk,
    planned: Vec<Value>,
) -> Result<Vec<(usize, Value)>, Fallback> {
    let mut by_key = HashMap::<Key, Vec<Value>>::new();
    for element in planned {
        let key = set.mask.key(&element);
        by_key.entry(key).or_default().push(element);
    }
    let place = |place: &usize| {
        let element = by_key.get_mut(&set.keys[PROPOSED][*place])?.pop()?;
        Some((*place, element))
    };
    let placed: Option<_> = chunk.owned.iter().rev().map(place).collect();
    placed.ok_or(Fallback::Rewritten)
}

/// Core's rule for a planned value, outside the sets: it is the configured one or the prior one,
/// but for what the provider may fill in. Where it is broken, core is to quote the whole's answer.
fn keeps_configuration(cut: &Cut, planned: &Value) -> bool {
    let Value::Object(planned) = planned else {
        return false;
    };
    planned.iter().all(|(name, planned)| {
        let [proposed, prior] = [PROPOSED, PRIOR].map(|form| cut.forms[form].member(name));
        let mask = cut.mask.member(name);
        mask.key(planned) == mask.key(proposed) || planned == prior
    })
}

/// Whether a change is planned where the configuration asks for none. A piece that had no part in
/// it was planned as an unchanged resource, which the whole is not.
fn is_own_change(cut: &Cut, planned: &Value) -> bool {
    let same_sets = |set: &LargeSet| set.forms[PROPOSED] == set.forms[PRIOR];
    let [proposed, prior] = [PROPOSED, PRIOR].map(|form| &cut.forms[form]);
    if !cut.sets.iter().all(same_sets) || cut.mask.key(proposed) != cut.mask.key(prior) {
        return false;
    }
    let mut prior = prior.clone();
    for set in &cut.sets {
        if let Some(value) = set.within(&mut prior) {
            *value = Value::Set(set.elements(PRIOR).into());
        }
    }
    *planned != prior
}
