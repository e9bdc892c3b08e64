//! Plans before and after a patch, and keeps the patch only if nothing differs.

mod command;
mod graph;
mod plan;

use std::time::Duration;

pub use self::command::PlanCommand;
use self::command::Runner;
use crate::{FixError, InstanceCounts, Patch, Scope, SourceTree};

pub struct Proof<'a> {
    /// It has been written.
    pub patch: Patch<'a>,
    /// Of the plans before and after. None if there was nothing to fix.
    pub times: Option<[Duration; 2]>,
}

/// Unless `all` is set, the first plan's instance counts say what pays. `tell` is given each step.
pub async fn prove<'a>(
    tree: &'a SourceTree,
    command: &PlanCommand,
    (all, with_unsafe): (bool, bool),
    tell: impl Fn(&str),
) -> Result<Proof<'a>, FixError> {
    let mut patch = Patch::of(
        tree,
        Scope {
            counts: None,
            with_unsafe,
        },
    )?;
    let mut runner = Runner::new(command)?;
    if patch.files() == 0 {
        return Ok(Proof { patch, times: None });
    }
    tell("planning before the rewrite");
    let before = runner.observe("before").await?;
    if !all {
        let mut counts = InstanceCounts::default();
        counts.add_instances(plan::addresses(&before.plan).into_iter());
        patch = Patch::of(
            tree,
            Scope {
                counts: Some(&counts),
                with_unsafe,
            },
        )?;
        if patch.files() == 0 {
            return Ok(Proof { patch, times: None });
        }
    }
    patch.write()?;
    tell("planning after the rewrite");
    let after = runner.observe("after").await;
    let after = after.map_err(|error| patch.undo(error))?;
    let mut differences = plan::differences(&before.plan, &after.plan, &patch.checkers);
    differences.extend(graph::differences(
        &before.graph,
        &after.graph,
        &patch.checkers,
    ));
    if let Some(signal) = runner.pending_signal().await {
        return Err(patch.undo(FixError::Interrupted(signal)));
    }
    if !differences.is_empty() {
        return Err(patch.undo(FixError::Differs(differences)));
    }
    let times = Some([before.time, after.time]);
    Ok(Proof { patch, times })
}
