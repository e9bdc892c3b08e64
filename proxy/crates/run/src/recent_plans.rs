//! Counts a root module's plans of one state, which tells the report that someone is in an edit loop.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use tfrelay_cache::Store;

const WITHIN_SECONDS: u64 = 15 * 60;
/// More make no difference.
const MOST_KEPT: usize = 100;

/// Adds this plan, and says how many there are. Writes a file.
pub fn count(store: &Store, directory: &Path, state_version: &str) -> u32 {
    let name = [b"recent plans", directory.as_os_str().as_bytes()];
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let stored = store.recall(&name);
    let stored = stored.and_then(|text| serde_json::from_slice(&text).ok());
    let mut plans: Vec<(u64, String)> = stored.unwrap_or_default();
    plans.retain(|(at, version)| now.abs_diff(*at) < WITHIN_SECONDS && version == state_version);
    plans.truncate(MOST_KEPT);
    plans.insert(0, (now, state_version.into()));
    store.remember(&name, serde_json::to_vec(&plans).unwrap_or_default().into());
    plans.len() as u32
}
