//! Checks the pieces' answers against each other, and makes one answer of them.

use std::cell::OnceCell;
use std::collections::HashMap;

use blake3::Hash;
use prost::Message;

use super::mask::{Key, Mask};
use super::outline::Outline;
use super::shares::Share;
use super::sites::Site;
use super::{Cut, Kind, PRIOR, PROPOSED, stored};
use crate::profile::Fallback;
use crate::wire::digest::{Layout, digest_message};
use crate::wire::fields::{self, Malformed};
use crate::wire::proto::tfplugin::PlanAnswer;
use crate::wire::value::Value;

const STATE: u32 = 1;

impl From<Malformed> for Fallback {
    fn from(_: Malformed) -> Self {
        Self::Failed
    }
}

/// All of an answer but its large sets' elements.
struct Frame {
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
    frame: Option<Frame>,
    /// For each set, the answer at each of its places.
    answers: Vec<Vec<Option<Value>>>,
}

impl<'a> Join<'a> {
    pub fn new(cut: &'a Cut, outline: &'a Outline) -> Self {
        let unanswered = |site: &Site| vec![None; site.elements(0).len()];
        Self {
            cut,
            outline,
            asked: OnceCell::new(),
            frame: None,
            answers: cut.sites.iter().map(unanswered).collect(),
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
        let digests = (
            digest_message(Layout::OPAQUE, &other_fields)?,
            state.as_ref().map(Value::digest),
        );
        let frame = self.frame.get_or_insert(Frame {
            other_fields,
            state,
            digests,
        });
        match frame.digests == digests {
            true => Ok(()),
            false => Err(Fallback::Disagreement),
        }
    }

    /// Once every piece has been added.
    pub fn finish(self) -> Result<Vec<u8>, Fallback> {
        let (cut, frame) = (self.cut, self.frame.ok_or(Fallback::Failed)?);
        let Some(mut state) = frame.state else {
            return Ok(frame.other_fields);
        };
        if cut.kind == Kind::Plan && !keeps_configuration(cut, &state) {
            return Err(Fallback::Rewritten);
        }
        for (site, answers) in cut.sites.iter().zip(self.answers) {
            if let Some(Value::Set(elements)) = site.within(&mut state) {
                let all: Option<_> = answers.into_iter().collect();
                *elements = all.ok_or(Fallback::Rewritten)?;
            }
        }
        if cut.kind == Kind::Plan && is_own_change(cut, &state) {
            return Err(Fallback::OwnChange);
        }
        Ok([fields::encode(STATE, &state.encode()), frame.other_fields].concat())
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
            // A piece's company can look like a change that the whole doesn't have, and apply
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
        for (site, answers) in self.cut.sites.iter().zip(&mut self.answers) {
            if site.is_in_set && !site.is_in_place(asked(), &state, &self.cut.mask) {
                return Err(Fallback::Rewritten);
            }
            let share = site.share(piece);
            let elements = match site.within(&mut state) {
                Some(Value::Set(elements)) => std::mem::take(elements),
                // A computed set, which all the pieces must find unknown.
                Some(Value::Unknown(_)) if self.cut.kind == Kind::Plan => continue,
                _ => return Err(Fallback::Rewritten),
            };
            if elements.len() != share.picks[0].len() {
                return Err(Fallback::Rewritten);
            }
            let placed = match self.cut.kind {
                Kind::Plan => place_by_key(site, share, elements)?,
                _ => share.picks[0].iter().copied().zip(elements).collect(),
            };
            for (place, element) in placed.into_iter().filter(|_| !share.is_trial) {
                if answers[place].as_ref().is_some_and(|was| *was != element) {
                    return Err(Fallback::Disagreement);
                }
                answers[place] = Some(element);
            }
        }
        Ok(state)
    }
}

/// The planned form of each element that the share owns, in whatever order the provider gave them.
fn place_by_key(
    site: &Site,
    share: &Share,
    planned: Vec<Value>,
) -> Result<Vec<(usize, Value)>, Fallback> {
    let mut by_key = HashMap::<Key, Vec<Value>>::new();
    for element in planned {
        let key = site.mask.key(&element);
        by_key.entry(key).or_default().push(element);
    }
    let place = |place: &usize| {
        let element = by_key.get_mut(&site.keys[PROPOSED][*place])?.pop()?;
        Some((*place, element))
    };
    let placed: Option<_> = share.owned.iter().rev().map(place).collect();
    placed.ok_or(Fallback::Rewritten)
}

/// Core's rule for a planned value, outside the sets: it is the configured one or the prior one,
/// but for what the provider may fill in. Where it is broken, core is to quote the whole's answer.
fn keeps_configuration(cut: &Cut, planned: &Value) -> bool {
    fn keeps(mask: &Mask, planned: &Value, proposed: &Value, prior: &Value) -> bool {
        mask.key(planned) == mask.key(proposed) || planned == prior
    }
    let (Value::Object(planned), forms) = (planned, &cut.forms) else {
        return false;
    };
    planned.iter().all(|(name, planned)| {
        let [proposed, prior] = [PROPOSED, PRIOR].map(|form| forms[form].member(name));
        keeps(cut.mask.member(name), planned, proposed, prior)
    })
}

/// Whether a change is planned where the configuration asks for none. A piece that had no part in
/// it was planned as an unchanged resource, which the whole is not.
fn is_own_change(cut: &Cut, planned: &Value) -> bool {
    let same_sets = |site: &Site| site.forms[PROPOSED] == site.forms[PRIOR];
    let [proposed, prior] = [PROPOSED, PRIOR].map(|form| &cut.forms[form]);
    if !cut.sites.iter().all(same_sets) || cut.mask.key(proposed) != cut.mask.key(prior) {
        return false;
    }
    let mut prior = prior.clone();
    for site in &cut.sites {
        if let Some(set) = site.within(&mut prior) {
            *set = Value::Set(site.elements(PRIOR).into());
        }
    }
    *planned != prior
}
