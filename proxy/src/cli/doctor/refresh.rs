//! Whether a plan in this directory can be read ahead.

use std::collections::BTreeMap;
use std::time::Duration;

use tfrelay_known_providers as known_providers;
use tfrelay_profile::Selection;
use tfrelay_workspace::{Invocation, LeftToCore, NoReadAheadReason, Objects, Workspace};

use crate::cli::server::block_on;

/// `chosen` is what `--fast` would read ahead under the user's settings.
pub fn describe(
    workspace: &Workspace,
    invocation: &Invocation,
    chosen: &Selection,
) -> Result<String, NoReadAheadReason> {
    if chosen.is_empty() {
        return Ok("is not read ahead, as you asked".into());
    }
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
    let with_effects = known_providers::reads_with_effects().map(Into::into);
    let with_effects = Selection::new(with_effects.collect(), Vec::new());
    let (mut all, mut left) = (0, BTreeMap::<_, usize>::new());
    for resource in &objects.ok_or(NoReadAheadReason::LargeState)?.resources {
        for object in &resource.instances {
            all += 1;
            let mut providers = workspace.providers.iter().map(|it| &it.address);
            let meta = owners.of(resource, object).and_then(|owner| owner.meta);
            let reason = match (providers.find(|it| resource.is_of(object, it)), meta) {
                (None, _) => "of a provider that stays with core".into(),
                (_, Err(reason)) => reason.to_string(),
                _ if object.attributes.is_none() => LeftToCore::Flat.to_string(),
                (Some(provider), _) if with_effects.holds(provider, &resource.type_name) => {
                    "reading it has an effect".into()
                }
                (Some(provider), _) if !chosen.holds(provider, &resource.type_name) => {
                    LeftToCore::Excepted.to_string()
                }
                _ => continue,
            };
            *left.entry(reason).or_default() += 1;
        }
    }
    let ahead = all - left.values().sum::<usize>();
    let mut text = format!("{ahead} of the state's {all} objects can be read ahead with --fast");
    for (reason, count) in left {
        text += &format!("; {reason}: {count}");
    }
    Ok(text)
}
