//! Resource limits, which tfrelay shares with core but meets sooner.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

static ORIGINAL_DESCRIPTOR_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// The hard limit, up to which both tfrelay and core raise their own. None if there is none.
pub fn most_descriptors() -> Option<u64> {
    getrlimit(Resource::Nofile).maximum
}

/// Core closes no connection, and each provider process takes several descriptors more.
pub fn raise_descriptor_limit() {
    let mut limit = *ORIGINAL_DESCRIPTOR_LIMIT.get_or_init(|| getrlimit(Resource::Nofile));
    // macOS refuses "unlimited" here.
    limit.current = limit.maximum.or(Some(10_240));
    let _ = setrlimit(Resource::Nofile, limit);
}

/// Async-signal-safe, for use just before `exec`.
pub fn restore_descriptor_limit() {
    if let Some(limit) = ORIGINAL_DESCRIPTOR_LIMIT.get() {
        let _ = setrlimit(Resource::Nofile, *limit);
    }
}
