//! All the instances that a run's calls can be about.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tfrelay_profile::{Block, Instances, Mode, without_keys};

use super::expansion::{self, InstanceCandidate};
use super::facts;
use crate::configuration::Tree;
use crate::saved_plan::{Action, PlannedChange};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ResourceIndex {
    /// By their arguments.
    pub(super) configured: Vec<InstanceCandidate>,
    /// By their planned values, when a saved plan is applied.
    pub(super) planned: Option<Vec<InstanceCandidate>>,
    pub instances: Instances,
}

impl ResourceIndex {
    pub(crate) fn new(root: &Tree, blocks: &[Block], changes: Option<&[PlannedChange]>) -> Self {
        let configured = expansion::candidates(root);
        // Whether each block that may have instances is sure to.
        let mut possible = BTreeMap::<String, bool>::new();
        for candidate in configured.iter().flatten() {
            *possible.entry(candidate.block.clone()).or_default() |= candidate.address.is_some();
        }
        let listed = changes.into_iter().flatten();
        possible.extend(listed.map(|change| (without_keys(&change.address), true)));
        let mut instances = Instances::default();
        let has_instances = |block: &&Block| matches!(block.mode, Mode::Managed | Mode::Data);
        for block in blocks.iter().filter(has_instances) {
            match possible.get(&block.address) {
                Some(true) => instances.some.push(block.address.clone()),
                None if configured.is_some() => instances.none.push(block.address.clone()),
                _ if changes.is_some() => instances.none.push(block.address.clone()),
                _ => {}
            }
        }
        let changing = |changes: &[PlannedChange]| {
            let changing = changes.iter().filter(|it| it.action != Action::Nothing);
            changing.map(planned).collect()
        };
        Self {
            configured: configured.unwrap_or_default(),
            planned: changes.and_then(changing),
            instances,
        }
    }
}

fn planned(change: &PlannedChange) -> Option<InstanceCandidate> {
    let block = without_keys(&change.address);
    let steps: Vec<_> = block.split('.').collect();
    let (mode, type_name) = match steps.chunks(2).find(|step| step[0] != "module")? {
        ["data", type_name] => (Mode::Data, type_name),
        step => (Mode::Managed, &step[0]),
    };
    let (facts, _) = facts::of_msgpack(&change.value, false).unwrap_or_default();
    Some(InstanceCandidate {
        mode,
        type_name: type_name.to_string(),
        address: Some(change.address.clone()),
        facts,
        attributes: None,
        block,
    })
}
