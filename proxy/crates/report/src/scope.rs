//! How much of its configuration a run worked on. A profile has none of core's arguments, so this
//! goes by the calls that are missing.

use tfrelay_profile::{Command, Mode};

use crate::measure::Measured;
use crate::measure::addresses::ResourceKind;
use crate::measure::walks::Stage;
use crate::sums::grouped;

#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum Scope {
    #[strum(to_string = "the whole configuration")]
    Whole,
    #[strum(to_string = "only some of the resources (as with -target)")]
    Targeted,
    #[strum(to_string = "no refresh (as with -refresh=false)")]
    Unrefreshed,
}

impl Scope {
    /// None for a run that made no plan.
    pub fn of(run: &Measured) -> Option<Self> {
        let recording = run.recording;
        let plans = matches!(recording.header.command(), Command::Plan | Command::Apply);
        if !plans || run.walks.iter().all(|it| it.stage != Stage::Plan) {
            return None;
        }
        let has = |method: &str| recording.calls.iter().any(|it| it.method == method);
        Some(if skipped_instances(run) {
            Self::Targeted
        } else if has("UpgradeResourceState") && !has("ReadResource") {
            Self::Unrefreshed
        } else {
            Self::Whole
        })
    }
}

/// Whether some type had fewer plans than it is certain to have instances.
fn skipped_instances(run: &Measured) -> bool {
    let recording = run.recording;
    let relayed = grouped(&recording.calls, |call| Some(&call.provider));
    let plans = grouped(&recording.calls, |call| {
        ResourceKind::of_call(call).filter(|_| call.method == "PlanResourceChange")
    });
    let blocks = grouped(&recording.blocks, |block| {
        let is_planned = block.mode == Mode::Managed && relayed.contains_key(&block.provider);
        (is_planned && run.addresses.has_instances(block)).then(|| ResourceKind::of_block(block))
    });
    blocks.iter().any(|(kind, blocks)| {
        let instances = blocks.iter().map(|it| it.instances.unwrap_or(1));
        (plans.get(kind).map_or(0, Vec::len) as u64) < instances.fold(0, u64::saturating_add)
    })
}
