//! Reads a state that core won't lock, before core starts.

use std::time::Duration;

use tfrelay_platform::accept;
use tfrelay_provider::Host;
use tfrelay_run::reattach::ReattachProviders;
use tfrelay_run::{Attachment, Spec};
use tfrelay_wire::Protocol;
use tfrelay_workspace::{EarlierState, Invocation, LockedProvider};

use super::program::CoreProgram;

/// The size of a package is all that is known of its schema yet. Trimming saves about a second for
/// so many of its bytes.
const BYTES_PER_SECOND: f64 = 200e6;
const QUICKEST_PULL: Duration = Duration::from_millis(300);

/// None if there is no need, or if a pull would cost more than trimming saves.
pub async fn read_state(
    spec: &Spec,
    core: &Invocation,
    kind: &CoreProgram,
    host: &Host,
) -> Option<EarlierState> {
    let (workspace, options) = (&spec.workspace, &spec.options);
    if !workspace.may_lose_a_type() || options.no_trim || options.no_cache {
        return None;
    }
    let bytes: u64 = workspace.providers.iter().map(package_bytes).sum();
    let deadline = Duration::from_secs_f64(bytes as f64 / BYTES_PER_SECOND);
    let puller = kind.for_own_commands(&core.program);
    if workspace.state.is_remote() && (puller.is_none() || deadline < QUICKEST_PULL) {
        return None;
    }
    let mut core = core.clone();
    core.program = puller.map_or(core.program, Into::into);
    // A pull calls no provider, but it hashes the package of each one that isn't reattached.
    let (socket, listener) = host.sockets.listen("pull").ok()?;
    let mut entries = ReattachProviders::take_users(&mut core.environment)?;
    for provider in &workspace.providers {
        let (address, protocol) = (provider.address.clone(), Protocol::Five);
        let attachment = Attachment { address, protocol };
        entries.insert(&attachment, &socket, std::process::id());
    }
    entries.write_to(&mut core.environment);
    let source = workspace.state.clone();
    // Whatever connects is a core that the pull has started, which can't be served yet. It is ended
    // with the pull, before it could fail and so leave the backend with other credentials.
    let types = tokio::select! {
        summary = source.read(&core, deadline, false) => summary.ok()?.types,
        _unanswered = accept(&listener) => return None,
    };
    Some(EarlierState { source, types })
}

fn package_bytes(provider: &LockedProvider) -> u64 {
    let files = provider.package.read_dir().into_iter().flatten().flatten();
    let facts = files.flat_map(|file| file.path().metadata());
    facts.map(|facts| facts.len()).sum()
}
