//! Says which block a call served where that is certain, and which it may have served otherwise.

use std::collections::{HashMap, HashSet};

use serde::Serialize;

use crate::profile::{Block, Call, Mode, Phase};
use crate::report::recording::Recording;
use crate::report::units::listed;

/// The candidates that an [`Origin`] keeps.
const CANDIDATES: usize = 20;

/// All that a call says of its block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind<'a> {
    pub provider: &'a str,
    pub mode: Mode,
    pub type_name: &'a str,
}

impl<'a> Kind<'a> {
    pub fn of_call(call: &'a Call) -> Option<Self> {
        (!call.type_name.is_empty()).then_some(Self {
            provider: &call.provider,
            mode: call.mode?,
            type_name: &call.type_name,
        })
    }

    pub fn of_block(block: &'a Block) -> Self {
        Self {
            provider: &block.provider,
            mode: block.mode,
            type_name: &block.type_name,
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Place {
    pub address: String,
    /// None for an instance that is only in the state.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl From<&Block> for Place {
    fn from(block: &Block) -> Self {
        Self {
            address: block.address.clone(),
            file: Some(block.file.clone()),
            line: Some(block.line),
        }
    }
}

impl std::fmt::Display for Place {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, "{} ({file}:{line})", self.address),
            _ => out.write_str(&self.address),
        }
    }
}

#[derive(Clone, Serialize)]
pub struct Origin {
    pub type_name: String,
    /// Has an address only when that is certain.
    #[serde(flatten)]
    pub place: Option<Place>,
    pub candidates: Vec<Place>,
    pub candidate_count: usize,
}

impl std::fmt::Display for Origin {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.candidates.iter().map(Place::to_string);
        let names = listed(names, self.candidate_count);
        match (&self.place, self.candidate_count) {
            (Some(place), _) => place.fmt(out),
            (None, 0) => out.write_str(&self.type_name),
            (None, 1) => write!(out, "{}, perhaps {names}", self.type_name),
            (None, _) => write!(out, "{}, among {names}", self.type_name),
        }
    }
}

pub struct Addresses<'a> {
    by_address: HashMap<&'a str, &'a Block>,
    by_kind: HashMap<Kind<'a>, Vec<&'a Block>>,
    /// Kinds with instances in the state that no ID named. Their blocks may have been removed.
    unnamed_in_state: HashSet<Kind<'a>>,
}

impl<'a> Addresses<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let mut by_address = HashMap::new();
        let mut by_kind: HashMap<_, Vec<_>> = HashMap::new();
        for block in &recording.blocks {
            by_address.insert(block.address.as_str(), block);
            by_kind
                .entry(Kind::of_block(block))
                .or_default()
                .push(block);
        }
        let kinds = |wanted: fn(&Call) -> bool| -> HashSet<_> {
            let calls = recording.calls.iter().filter(|call| wanted(call));
            calls.filter_map(Kind::of_call).collect()
        };
        let named = kinds(|call| call.address.is_some());
        let stored = kinds(|call| call.method == "UpgradeResourceState");
        let mut unnamed_in_state =
            kinds(|call| call.method == "ReadResource" && call.address.is_none());
        unnamed_in_state.extend(stored.difference(&named));
        Self {
            by_address,
            by_kind,
            unnamed_in_state,
        }
    }

    pub fn block(&self, address: &str) -> Option<&'a Block> {
        self.by_address.get(address).copied()
    }

    pub fn blocks(&self, kind: Kind<'a>) -> &[&'a Block] {
        self.by_kind.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The block that the call certainly served.
    pub fn block_of(&self, call: &'a Call) -> Option<&'a Block> {
        if let Some(address) = &call.address {
            return self.block(&without_keys(address));
        }
        let kind = Kind::of_call(call)?;
        let from_a_block =
            call.phase == Phase::Validation || !self.unnamed_in_state.contains(&kind);
        match self.blocks(kind) {
            [only] if from_a_block => Some(only),
            _ => None,
        }
    }

    pub fn origin(&self, call: &'a Call) -> Origin {
        let block = self.block_of(call);
        let place = match &call.address {
            Some(address) => Some(Place {
                address: address.clone(),
                file: block.map(|block| block.file.clone()),
                line: block.map(|block| block.line),
            }),
            None => block.map(Place::from),
        };
        let candidates = match (&place, Kind::of_call(call)) {
            (None, Some(kind)) => self.blocks(kind),
            _ => &[],
        };
        let kept = candidates.iter().take(CANDIDATES);
        Origin {
            type_name: call.type_name.clone(),
            place,
            candidates: kept.map(|&block| block.into()).collect(),
            candidate_count: candidates.len(),
        }
    }
}

/// `module.a.t.b` for `module.a["x]"].t.b[0]`.
fn without_keys(address: &str) -> String {
    let mut block = String::with_capacity(address.len());
    let (mut in_key, mut quoted) = (false, false);
    let mut characters = address.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' if quoted => drop(characters.next()),
            '"' => quoted = !quoted,
            '[' | ']' if !quoted => in_key = character == '[',
            _ if !in_key => block.push(character),
            _ => {}
        }
    }
    block
}
