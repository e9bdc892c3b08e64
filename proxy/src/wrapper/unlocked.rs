//! Reads a state that core won't lock, before core starts.

use std::path::Path;
use std::time::Duration;

use tfrelay_run::reattach::ReattachProviders;
use tfrelay_run::{Attachment, Spec};
use tfrelay_wire::Protocol;
use tfrelay_workspace::{EarlierState, Invocation, LockedProvider};

/// The size of a package is all that is known of its schema yet. Trimming saves about a second for
/// so many of its bytes.
const BYTES_PER_SECOND: f64 = 200e6;
const QUICKEST_PULL: Duration = Duration::from_millis(300);

/// None if there is no need, or if a pull would cost more than trimming saves. A script of the
/// user's is never run a second time, nor shown the state.
pub async fn read_state(spec: &Spec, core: &Invocation, may_pull: bool) -> Option<EarlierState> {
    let (workspace, options) = (&spec.workspace, &spec.options);
    if !workspace.may_lose_a_type() || options.no_trim || options.no_cache {
        return None;
    }
    let bytes: u64 = workspace.providers.iter().map(package_bytes).sum();
    let deadline = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
    if workspace.state.is_remote() && (!may_pull || deadline < QUICKEST_PULL) {
        return None;
    }
    // A pull calls no provider, but it hashes the package of each one that isn't reattached.
    let mut core = core.clone();
    let mut entries = ReattachProviders::take_users(&mut core.environment)?;
    for provider in &workspace.providers {
        let (address, protocol) = (provider.address.clone(), Protocol::Five);
        let attachment = Attachment { address, protocol };
        entries.insert(&attachment, Path::new("/dev/null"), std::process::id());
    }
    entries.write_to(&mut core.environment);
    let source = workspace.state.clone();
    let types = source.read(&core, deadline, false).await.ok()?.types;
    Some(EarlierState { source, types })
}

fn package_bytes(provider: &LockedProvider) -> u64 {
    let files = provider.package.read_dir().into_iter().flatten().flatten();
    let facts = files.flat_map(|file| file.path().metadata());
    facts.map(|facts| facts.len()).sum()
}
