//! Whether a reference to a block waits for the same instances once it stands in a local.

use crate::draft::Draft;

const WAITS: &str = "this module is called with count or for_each, and on OpenTofu a local waits for all the module's instances";

/// OpenTofu makes a direct reference wait only for its own instance of the module. Gives what to
/// add to the remark.
pub fn check(draft: &Draft) -> Result<String, String> {
    match (draft.module.directory.is_repeated, draft.scope.with_unsafe) {
        (false, _) => Ok(String::new()),
        (true, true) => Ok(format!(", which is unsafe: {WAITS}")),
        (true, false) => Err(format!("{WAITS}, so it needs --unsafe")),
    }
}
