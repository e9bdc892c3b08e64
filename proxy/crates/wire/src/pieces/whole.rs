//! Turns a request to plan a new object into a validation of its whole configuration.

use super::{CONFIGURED, Kind, PRIOR};
use crate::fields;
use crate::method::Method;
use crate::value::Value;

/// Whether the request plans a managed resource that has no prior state.
pub fn is_creation(method: &Method, request: &[u8]) -> bool {
    let prior = || fields::get(request, Kind::Plan.fields()[PRIOR]);
    Kind::of(method) == Some(Kind::Plan) && prior() == Some(&Value::Null.encode())
}

/// What a validation request holds besides the configuration, such as core's capabilities.
#[derive(Clone)]
pub struct Validation(Vec<u8>);

impl Validation {
    pub fn like(request: &[u8]) -> Self {
        Self(fields::without(request, Kind::Validation.fields()))
    }

    pub fn of_plan(&self, plan: &[u8]) -> Vec<u8> {
        let configuration = fields::get(plan, Kind::Plan.fields()[CONFIGURED]).unwrap_or_default();
        let field = fields::encode(Kind::Validation.fields()[0], configuration);
        [&self.0[..], &field].concat()
    }
}
