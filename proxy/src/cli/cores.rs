//! The names that core goes by.

use std::ffi::OsStr;

pub const CORES: [&str; 2] = ["terraform", "tofu"];

/// Alone, or with a version as Atlantis and version managers add it: `terraform1.15.5`,
/// `tofu-v1.11`, `opentofu_1.12.0-rc1`.
pub fn names_a_core(name: &OsStr) -> bool {
    let name = name.to_str().unwrap_or_default();
    let is_version = |rest: &str| {
        let rest = rest.strip_prefix(['-', '_', '.', '@']).unwrap_or(rest);
        let rest = rest.strip_prefix('v').unwrap_or(rest);
        rest.starts_with(|first: char| first.is_ascii_digit()) && !rest.contains('/')
    };
    let stems = CORES.into_iter().chain(["opentofu"]);
    stems
        .filter_map(|stem| name.strip_prefix(stem))
        .any(|rest| rest.is_empty() || is_version(rest))
}

#[test]
fn a_cores_name_may_end_in_a_version() {
    let names = "tofu terraform1.15.5 tofu-v1.11 opentofu_1.12.0-rc1";
    assert!(names.split(' ').all(|name| names_a_core(name.as_ref())));
    let others = "tfrelay terraform-docs tofuenv tofu1/plan plan";
    assert!(!others.split(' ').any(|name| names_a_core(name.as_ref())));
}
