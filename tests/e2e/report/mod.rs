//! `tfrelay report` on the profiles of real runs.

mod account;
mod advice;
mod browser;
mod findings;
mod formats;
mod monorepo;
mod naming;
mod page;
mod profiles;
mod pull_request;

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

/// One field of each item of a list.
fn texts<'a>(items: &'a Value, field: &str) -> Vec<&'a str> {
    let items = list(items).iter();
    items.map(|item| item[field].as_str().unwrap()).collect()
}
