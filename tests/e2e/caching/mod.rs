//! The cache's rules, through real cores and providers.

mod azure;
mod buckets;
mod defaults;
mod housekeeping;
mod keys;
mod lasting;
mod overtaking;
mod plans;
mod secrets;
mod shared;

use serde_json::Value;
use tfrelay_tests::{Core, Project, Running, tfrelay_binary};

const PLAN: &str = "plan -no-color";
const VALIDATE: &str = "validate -no-color";

const THINGS: &str = r#"
provider "framework" { region = "north" }
provider "sdk" { region = "north" }
resource "framework_thing" "a" { name = "a" }
resource "sdk_thing" "b" { name = "b" }
"#;

/// A project whose runs keep every validation and schema.
fn trusting(core: Core, configuration: &str) -> Project {
    let mut project = Project::with(core, configuration);
    project.env("TFRELAY_TRUST_CACHE", "*");
    project
}

/// A server with the project's cache, and the option that makes a run use it.
fn serve(project: &Project) -> (Running, String) {
    let socket = project.root().join("relay.sock").display().to_string();
    let serve = format!("serve --spares 0 --socket {socket}");
    let mut server = Running::spawn(&mut project.command(tfrelay_binary(), &serve));
    server.until("it listens", |server| {
        server.stderr().contains("serving on")
    });
    (server, format!("--server {socket}"))
}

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
