//! `instance-fan-out`: each instance of a block or a module gathers all the instances of another.

use std::collections::{BTreeMap, HashMap};

use tfrelay_profile::{Block, Repetition};

use super::core_work::{MANY, WorkByKind, fix_advice, likely_blocks};
use super::{Finding, Kind};
use crate::measure::Measured;
use crate::measure::addresses::{ResourceKind, enclosing_modules};
use crate::units::{Time, listed};

/// A block or a module call with `count` or `for_each`, that may have many instances.
struct Repeated<'a> {
    place: String,
    /// Outside `depends_on`, which gathers nothing.
    uses: Vec<&'a String>,
}

pub fn find(run: &Measured, planning: &WorkByKind) -> Vec<Finding> {
    let large = large(run, planning);
    let targets = |address: &str| {
        let uses = large.get(address).into_iter().flat_map(|it| &it.uses);
        Vec::from_iter(uses.filter_map(|it| Some((it.as_str(), large.get(it.as_str())?))))
    };
    let mut findings = Vec::new();
    for (&kind, work) in planning.iter().filter(|(_, it)| it.instances >= MANY) {
        let (mut suspects, mut referrers, mut named) = (vec![], BTreeMap::new(), BTreeMap::new());
        for block in likely_blocks(run, kind) {
            let mut own = enclosing_modules(&block.address).chain([block.address.as_str()]);
            if let Some(address) = own.find(|it| !targets(it).is_empty()) {
                suspects.push(block);
                referrers.insert(address, &large[address]);
                named.extend(targets(address));
            }
        }
        // Where other blocks of the type may have the instances, the times must tell: core plans
        // what is referred to first, and only the instances that gather it cost more.
        let cost = match suspects.is_empty() {
            true => None,
            false if work.is_due_to(run, &suspects) => work.planning_excess(),
            false => work.rise(),
        };
        let places = |all: &BTreeMap<&str, &Repeated>| {
            listed(all.values().map(|it| it.place.clone()), all.len())
        };
        findings.extend(cost.map(|cost| Finding {
            id: Kind::InstanceFanOut,
            subject: listed(referrers.keys().map(|it| it.to_string()), referrers.len()),
            evidence: format!(
                "Every instance of {} refers to {}, and core gathers all the instances of that \
                 again for each. {}",
                places(&referrers),
                places(&named),
                work.measured(kind),
            ),
            advice: fix_advice("refers to them through a local"),
            cost_ms: Time(cost),
        }));
    }
    findings
}

/// Whether the pattern is there at all, whatever it cost.
pub fn is_possible(run: &Measured, work: &WorkByKind) -> bool {
    let large = large(run, work);
    let mut used = large.values().flat_map(|it| &it.uses);
    used.any(|address| large.contains_key(address.as_str()))
}

/// By address.
fn large<'a>(run: &Measured<'a>, planning: &WorkByKind) -> HashMap<&'a str, Repeated<'a>> {
    let may_be_large = |block: &&Block| {
        let work = planning.get(&ResourceKind::of_block(block));
        work.is_some_and(|it| it.size(run, block).unwrap_or(it.instances) >= MANY)
    };
    let calls = run.recording.modules.iter().filter(|call| call.repeated);
    let mut calls: HashMap<_, _> = calls.map(|call| (call.address.as_str(), call)).collect();
    let mut large = HashMap::new();
    let mut add = |address: &'a str, file: &str, line: u32, uses| {
        let place = format!("{address} ({file}:{line})");
        large.insert(address, Repeated { place, uses });
    };
    for block in run.recording.blocks.iter().filter(may_be_large) {
        if block.repetition != Repetition::Single {
            let named = block.refers_to.iter();
            let uses = named.filter(|it| **it != block.address && !block.depends_on.contains(it));
            add(&block.address, &block.file, block.line, uses.collect());
        }
        for call in enclosing_modules(&block.address).filter_map(|it| calls.remove(it)) {
            let uses = call.refers_to.iter().collect();
            add(&call.address, &call.file, call.line, uses);
        }
    }
    large
}
