//! Whether a plan in this directory can be read ahead.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::cli::block_on;
use crate::workspace::{Invocation, NoReadAheadReason, Objects, Workspace};

pub fn describe(workspace: &Workspace, invocation: &Invocation) -> String {
    count(workspace, invocation).unwrap_or_else(|reason| format!("can't be read ahead: {reason}"))
}

fn count(workspace: &Workspace, invocation: &Invocation) -> Result<String, NoReadAheadReason> {
    let owners = workspace.owners.as_ref().map_err(Clone::clone)?;
    if workspace.state.is_remote() {
        return Ok("can be read ahead with --fast, provided that `state pull` works".into());
    }
    let state = block_on(workspace.state.read(invocation, Duration::ZERO, true));
    let state = state
        .or(Err(NoReadAheadReason::Unknown))?
        .map_err(NoReadAheadReason::State)?;
    if state.types.is_empty() {
        return Ok("the state is empty, so there is nothing to read ahead yet".into());
    }
    let objects = state.text.as_ref().and_then(Objects::parse);
    let (mut all, mut left) = (0, BTreeMap::<_, usize>::new());
    for resource in &objects.ok_or(NoReadAheadReason::LargeState)?.resources {
        for object in &resource.instances {
            all += 1;
            let mut providers = workspace.providers.iter();
            let reason = match providers.any(|it| resource.is_of(object, &it.address)) {
                true => owners
                    .of(resource, object)
                    .and_then(|owner| owner.meta)
                    .err()
                    .map(|it| it.to_string()),
                false => Some("of a provider that stays with core".into()),
            };
            reason
                .into_iter()
                .for_each(|reason| *left.entry(reason).or_default() += 1);
        }
    }
    let ahead = all - left.values().sum::<usize>();
    let reasons: String = left
        .iter()
        .map(|(reason, count)| format!("; {reason}: {count}"))
        .collect();
    Ok(format!(
        "{ahead} of the state's {all} objects can be read ahead with --fast{reasons}"
    ))
}
