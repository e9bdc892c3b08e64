//! Cuts a request's large sets into pieces, and joins the answers.
//!
//! The plugin framework's work on a set grows with its square, so many small requests cost far less
//! than one large one. Each piece is the whole request with a chunk of each large set.
//!
//! The framework relates an element to the rest in three ways, and a piece keeps all three. So it
//! also holds some elements only as context, whose answers are discarded:
//!
//! - Plan modifiers get the prior element at the same position, related or not. So a piece has the
//!   same positions of the configured, proposed and prior set.
//! - Providers find an element's other forms by content. So a piece has all three forms of each of
//!   its elements and, if one is new or edited, every removed element.
//! - Computed attributes become unknown only if something has changed. So a piece has one of the
//!   set's changes, if the type has a computed attribute.

mod chunks;
mod join;
mod large_sets;
mod mask;
mod outline;
mod pairing;
mod stored;
#[cfg(test)]
mod tests;
mod whole;

use bytes::Bytes;
use prost::Message;

pub use join::Join;
use large_sets::LargeSet;
use mask::Mask;
pub use outline::Outline;
pub use whole::{Validation, is_creation};

use crate::fields::{self, Malformed};
use crate::method::{Method, Role};
use crate::proto::tfplugin::UpgradeRequest;
use crate::value::Value;
use tfrelay_profile::{Fallback, Mode, Phase, SetSize};

/// A set with fewer elements is left alone.
const LARGE: usize = 64;
/// At this size, a set's quadratic work equals its linear work. Measured: 25 to 55.
const BREAK_EVEN: usize = 40;
/// What a call costs by itself, counted in values as [`Value::node_count`] counts them.
const CALL: usize = 8;
/// What the pieces may cost, in percent of the whole. If they are thrown away, that is lost once in
/// a run. Measured on two processors, it is 30% of the whole's time.
const MOST_COST: usize = 67;

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Validation,
    Upgrade,
    Plan,
}

impl Kind {
    /// Only a managed resource's, since only that is checked whole before it takes effect.
    fn of(method: &Method) -> Option<Self> {
        match (method.mode?, method.role, method.phase) {
            (Mode::Managed, Role::Validate, _) => Some(Self::Validation),
            (Mode::Managed, Role::Plan, Phase::Refresh) => Some(Self::Upgrade),
            (Mode::Managed, Role::Plan, _) => Some(Self::Plan),
            _ => None,
        }
    }

    /// The request's fields that hold a form of the resource. The answer follows the first.
    fn fields(self) -> &'static [u32] {
        match self {
            Self::Validation => &[2],
            Self::Upgrade => &[3],
            Self::Plan => &[3, 4, 2],
        }
    }
}

/// A plan's forms, in the order of [`Kind::fields`].
const PROPOSED: usize = 0;
const CONFIGURED: usize = 1;
const PRIOR: usize = 2;

/// A request with large sets.
pub struct Cut {
    method: &'static Method,
    kind: Kind,
    /// The request's fields that hold no form.
    other_fields: Vec<u8>,
    /// With the large sets emptied.
    forms: Vec<Value>,
    mask: Mask,
    sets: Vec<LargeSet>,
    /// Large sets that can't be cut, and so are whole in every piece.
    uncut: Vec<SetSize>,
}

impl Cut {
    /// A quick test that spares most calls a look inside.
    pub fn may_apply(method: &Method, request: &[u8]) -> bool {
        Kind::of(method).is_some() && request.len() > LARGE
    }

    /// None for a request without a large set.
    pub fn new(method: &'static Method, outline: &Outline, request: &Bytes) -> Option<Self> {
        let kind = Kind::of(method)?;
        let mut forms = read_forms(kind, outline, request).ok()?;
        let mask = match kind {
            Kind::Plan => Mask::of(&outline.traits, &forms[CONFIGURED]),
            _ => Mask::default(),
        };
        let (mut sets, mut uncut) = (Vec::new(), Vec::new());
        for mut set in large_sets::find(&forms, &mask) {
            let chunks = match kind {
                Kind::Plan => pairing::divide(&set, outline.traits.holds_computed()),
                _ => Some(chunks::by_content(set.elements(0), &set.keys)),
            };
            let Some(chunks) = chunks else {
                uncut.push(set.size());
                continue;
            };
            set.chunks = chunks;
            for form in &mut forms {
                if let Some(Value::Set(elements)) = set.within(form) {
                    *elements = Vec::new();
                }
            }
            sets.push(set);
        }
        (!sets.is_empty() || !uncut.is_empty()).then(|| Self {
            method,
            kind,
            other_fields: fields::without(request, kind.fields()),
            forms,
            mask,
            sets,
            uncut,
        })
    }

    pub fn sets(&self) -> Vec<SetSize> {
        match self.sets.is_empty() {
            true => self.uncut.clone(),
            false => self.sets.iter().map(LargeSet::size).collect(),
        }
    }

    /// How many pieces there are, if they are worth sending.
    pub fn pieces(&self) -> Result<usize, Fallback> {
        let counts = self.sets.iter().map(|set| set.chunks.len());
        let count = counts.max().ok_or(Fallback::Unpaired)?;
        let rest = CALL + cost(&self.forms[0]);
        let (mut whole, mut pieces) = (rest, rest * count);
        for set in &self.sets {
            let elements = set.elements(0);
            let nodes = elements.iter().map(Value::node_count).sum::<usize>() / elements.len();
            let inside = elements.iter().map(cost).sum::<usize>() / elements.len();
            // The path to each value holds the outer element, which the framework compares whole.
            // The bound keeps the product from overflowing.
            let again = |size: usize| if set.is_in_set { size.min(1000) } else { 1 };
            let of = |size: usize| size * inside + size * size * nodes / BREAK_EVEN * again(size);
            whole += of(elements.len());
            for piece in 0..count {
                pieces += of(set.chunk(piece).picks[0].len());
            }
        }
        match pieces * 100 <= whole * MOST_COST {
            true => Ok(count),
            false => Err(Fallback::NoGain),
        }
    }

    pub fn request(&self, piece: usize) -> Vec<u8> {
        let mut request = self.other_fields.clone();
        for (form, field) in self.kind.fields().iter().enumerate() {
            let mut value = self.forms[form].clone();
            for set in &self.sets {
                let (elements, picks) = (set.elements(form), &set.chunk(piece).picks[form]);
                if let Some(Value::Set(picked)) = set.within(&mut value) {
                    picked.extend(picks.iter().map(|index| elements[*index].clone()));
                }
            }
            let payload = match self.kind {
                Kind::Upgrade => fields::encode(1, stored::text(&value).as_bytes()),
                _ => value.encode(),
            };
            request.extend(fields::encode(*field, &payload));
        }
        request
    }
}

fn read_forms(kind: Kind, outline: &Outline, request: &[u8]) -> Result<Vec<Value>, Malformed> {
    fields::read(request).try_for_each(|field| field.map(drop))?;
    // State of another version has a shape that only the provider's upgrader knows.
    if kind == Kind::Upgrade && UpgradeRequest::decode(request)?.version != outline.version {
        return Err(Malformed);
    }
    let form = |field: &u32| {
        let payload = fields::get(request, *field).ok_or(Malformed)?;
        match kind {
            Kind::Upgrade => stored::read(&outline.of, fields::get(payload, 1).ok_or(Malformed)?),
            _ => Value::decode(&outline.of, payload),
        }
    };
    kind.fields().iter().map(form).collect()
}

/// An estimate of the framework's work on a value.
fn cost(value: &Value) -> usize {
    let square = match value {
        Value::Set(elements) => elements.len() * value.node_count() / BREAK_EVEN,
        _ => 0,
    };
    1 + square + value.parts().map(cost).sum::<usize>()
}
