//! The wrapper's main job: the same run, direct and relayed.

mod checks;
mod commands;
mod discovery;
mod hashing;
mod init;
mod launchers;
mod logs;
mod messages;
mod nested;
mod processes;
mod reading;
mod unprovisioned;

const PLAN: &str = "plan -no-color";
const APPLY: &str = "apply -no-color -auto-approve";
const VALIDATE: &str = "validate -no-color";

const THINGS: &str = r#"
resource "framework_thing" "a" { name = "a" }
resource "sdk_thing" "b" { name = "b-${framework_thing.a.id}" }
"#;
