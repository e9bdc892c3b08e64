//! The cache's rules, through real cores and providers.

mod housekeeping;
mod keys;
mod lasting;
mod learning;
mod overtaking;
mod plans;
mod secrets;
mod shared;

use serde_json::Value;
use tfrelay_tests::Project;

const PLAN: &str = "plan -no-color";

const THINGS: &str = r#"
provider "framework" { region = "north" }
provider "sdk" { region = "north" }
resource "framework_thing" "a" { name = "a" }
resource "sdk_thing" "b" { name = "b" }
"#;

/// The distinct reasons for the last run's misses.
fn miss_reasons(project: &Project) -> Vec<Value> {
    let mut reasons = Vec::new();
    for call in project.profile().outcomes("miss") {
        if !reasons.contains(&call["miss"]) {
            reasons.push(call["miss"].clone());
        }
    }
    reasons
}

fn warnings(stderr: &str) -> Vec<&str> {
    stderr
        .lines()
        .filter(|line| line.starts_with("tfrelay:"))
        .collect()
}
