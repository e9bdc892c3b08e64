//! Says which block a call served where that is certain, and which it may have served otherwise.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use tfrelay_profile::{Block, Call, Mode, Phase, Repetition, without_keys};

use crate::recording::Recording;
use crate::units::{counted, listed};

/// The candidates that a [`CallSource`] keeps.
const CANDIDATES: usize = 20;

/// All that a call says of its block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceKind<'a> {
    pub provider: &'a str,
    pub mode: Mode,
    pub type_name: &'a str,
}

impl<'a> ResourceKind<'a> {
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

#[derive(Serialize)]
pub struct BlockLocation {
    pub address: String,
    /// None for an instance that is only in the state.
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl From<&Block> for BlockLocation {
    fn from(block: &Block) -> Self {
        Self {
            address: block.address.clone(),
            file: Some(block.file.clone()),
            line: Some(block.line),
        }
    }
}

impl std::fmt::Display for BlockLocation {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(out, "{} ({file}:{line})", self.address),
            _ => out.write_str(&self.address),
        }
    }
}

#[derive(Serialize)]
pub struct CallSource {
    pub type_name: String,
    /// Has an address only when that is certain.
    #[serde(flatten)]
    pub place: Option<BlockLocation>,
    /// Only blocks that are known to have instances.
    pub candidates: Vec<BlockLocation>,
    pub candidate_count: usize,
    /// Further candidates, which may have no instances at all.
    pub unsure_count: usize,
}

impl std::fmt::Display for CallSource {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.candidates.iter().map(BlockLocation::to_string);
        let names = listed(names, self.candidate_count);
        let unsure = counted(self.unsure_count as u64, "block") + " with count or for_each";
        let type_name = &self.type_name;
        match (&self.place, self.candidate_count, self.unsure_count) {
            (Some(place), ..) => place.fmt(out),
            (None, 0, 0) => out.write_str(type_name),
            (None, 0, _) => write!(out, "{type_name}, among {unsure}"),
            (None, 1, 0) => write!(out, "{type_name}, perhaps {names}"),
            (None, _, 0) => write!(out, "{type_name}, among {names}"),
            (None, ..) => write!(out, "{type_name}, among {names} and {unsure}"),
        }
    }
}

pub struct Addresses<'a> {
    by_address: HashMap<&'a str, &'a Block>,
    /// Without the blocks that are known to have no instances.
    by_kind: HashMap<ResourceKind<'a>, Vec<&'a Block>>,
    /// The blocks that are known to have some.
    inhabited: HashSet<&'a str>,
    /// The module calls that have `count` or `for_each`.
    repeated: HashSet<&'a str>,
    recording: &'a Recording,
    /// Kinds with instances in the state that no ID named. Their blocks may have been removed.
    unnamed_in_state: HashSet<ResourceKind<'a>>,
}

impl<'a> Addresses<'a> {
    pub fn of(recording: &'a Recording) -> Self {
        let blocks = recording.blocks.iter();
        let by_address: HashMap<_, _> = blocks.clone().map(|it| (&*it.address, it)).collect();
        let empty: HashSet<_> = recording.instances.none.iter().collect();
        let mut by_kind: HashMap<_, Vec<_>> = HashMap::new();
        for block in blocks.filter(|it| !empty.contains(&it.address)) {
            let kind = ResourceKind::of_block(block);
            by_kind.entry(kind).or_default().push(block);
        }
        let kinds = |wanted: fn(&Call) -> bool| -> HashSet<_> {
            let calls = recording.calls.iter().filter(|call| wanted(call));
            calls.filter_map(ResourceKind::of_call).collect()
        };
        let named = kinds(|call| call.phase == Phase::Refresh && call.address.is_some());
        let stored = kinds(|call| call.method == "UpgradeResourceState");
        let mut unnamed_in_state =
            kinds(|call| call.method == "ReadResource" && call.address.is_none());
        unnamed_in_state.extend(stored.difference(&named));
        let repeated = recording.modules.iter().filter(|module| module.repeated);
        let repeated = repeated.map(|module| module.address.as_str()).collect();
        Self {
            inhabited: inhabited(recording, &repeated, &by_address, &by_kind),
            repeated,
            recording,
            by_address,
            by_kind,
            unnamed_in_state,
        }
    }

    pub fn block(&self, address: &str) -> Option<&'a Block> {
        self.by_address.get(address).copied()
    }

    pub fn has_instances(&self, block: &Block) -> bool {
        self.inhabited.contains(block.address.as_str())
    }

    pub fn is_in_repeated_module(&self, block: &Block) -> bool {
        enclosing_modules(&block.address).any(|it| self.repeated.contains(it))
    }

    pub fn blocks(&self, kind: ResourceKind<'a>) -> &[&'a Block] {
        self.by_kind.get(&kind).map_or(&[], Vec::as_slice)
    }

    /// The block that the call certainly served.
    pub fn block_of(&self, call: &'a Call) -> Option<&'a Block> {
        if let Some(address) = &call.address {
            return self.block(&without_keys(address));
        }
        let kind = ResourceKind::of_call(call)?;
        let from_a_block =
            call.phase == Phase::Validation || !self.unnamed_in_state.contains(&kind);
        match self.blocks(kind) {
            [only] if from_a_block => Some(only),
            _ => None,
        }
    }

    /// The blocks to which its arguments narrow a call down. Empty if they don't.
    pub fn narrowed(&self, call: &Call) -> &'a [String] {
        let origins = &self.recording.origins;
        let origin = call.arguments.and_then(|it| origins.get(&it));
        origin.map_or(&[], |origin| &origin.blocks)
    }

    pub fn origin(&self, call: &'a Call) -> CallSource {
        let block = self.block_of(call);
        let address = call.address.as_ref().or(block.map(|it| &it.address));
        let place = address.map(|address| BlockLocation {
            address: address.clone(),
            file: block.map(|block| block.file.clone()),
            line: block.map(|block| block.line),
        });
        let mut candidates = match (&place, ResourceKind::of_call(call), self.narrowed(call)) {
            (None, Some(kind), []) => self.blocks(kind).to_vec(),
            (None, _, narrowed) => narrowed.iter().filter_map(|it| self.block(it)).collect(),
            _ => Vec::new(),
        };
        let possible = candidates.len();
        candidates.retain(|block| self.has_instances(block));
        let kept = candidates.iter().take(CANDIDATES);
        CallSource {
            type_name: call.type_name.clone(),
            place,
            candidates: kept.map(|&block| block.into()).collect(),
            candidate_count: candidates.len(),
            unsure_count: possible - candidates.len(),
        }
    }
}

fn inhabited<'a>(
    recording: &'a Recording,
    repeated: &HashSet<&'a str>,
    by_address: &HashMap<&'a str, &'a Block>,
    by_kind: &HashMap<ResourceKind<'a>, Vec<&'a Block>>,
) -> HashSet<&'a str> {
    let single = recording.blocks.iter().filter(|block| {
        let mut modules = enclosing_modules(&block.address);
        block.repetition == Repetition::Single && !modules.any(|it| repeated.contains(it))
    });
    let served = recording.calls.iter().filter(|call| call.configured);
    let served = served.filter_map(|call| match &call.address {
        Some(address) => by_address.get(without_keys(address).as_str()).copied(),
        // Core validates each instance again before it plans or reads it.
        None => match by_kind.get(&ResourceKind::of_call(call)?)?[..] {
            [only] if call.phase != Phase::Refresh || only.mode == Mode::Data => Some(only),
            _ => None,
        },
    });
    let blocks = single.chain(served).map(|block| &block.address);
    let blocks = blocks.chain(&recording.instances.some);
    blocks.map(String::as_str).collect()
}

/// `module.a` and `module.a.module.b` for `module.a.module.b.t.c`.
pub fn enclosing_modules(block: &str) -> impl Iterator<Item = &str> {
    let next = |end: &usize| {
        let from = if *end == 0 { 0 } else { end + 1 };
        let name = block.get(from..)?.strip_prefix("module.")?;
        Some(from + "module.".len() + name.find('.')?)
    };
    std::iter::successors(next(&0), next).map(|end| &block[..end])
}
