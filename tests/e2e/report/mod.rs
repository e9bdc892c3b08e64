//! `tfrelay report` on the profiles of real runs.

mod account;
mod findings;
mod formats;
mod page;

use serde_json::Value;
use tfrelay_tests::{Outcome, Project};

/// `tfrelay report` of the last relayed run.
fn report(project: &Project, arguments: &str) -> Outcome {
    let outcome = project.tfrelay(&format!("report ../profile {arguments}"));
    outcome.success();
    outcome
}

fn json(project: &Project) -> Value {
    report(project, "--format json").json()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}
