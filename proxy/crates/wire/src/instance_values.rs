//! The values in a request by which its instance can be told from others.

use tfrelay_profile::Phase;

use super::fields;
use super::method::{Method, Role};
use super::msgpack::{Item, MsgpackReader};

/// Each is an object in msgpack.
pub struct InstanceValues<'a> {
    pub configured: &'a [u8],
    /// What a saved plan has for the instance, with more filled in perhaps.
    pub planned: Option<&'a [u8]>,
    /// Whether `configured` may hold prior values.
    pub may_ignore_changes: bool,
}

impl<'a> InstanceValues<'a> {
    pub fn of(method: &Method, request: &'a [u8]) -> Option<Self> {
        let value = |number| fields::get(fields::get(request, number)?, 1);
        let has_prior =
            || value(2).is_some_and(|prior| MsgpackReader(prior).item() != Ok(Item::Null));
        let (configured, planned) = match (method.role, method.phase) {
            (Role::Validate, _) => (2, None),
            (Role::ReadData, _) => (2, value(2)),
            (Role::Plan, Phase::Planning) => (4, None),
            (Role::Live, Phase::Applying) => (4, value(3)),
            _ => return None,
        };
        Some(Self {
            configured: value(configured)?,
            planned,
            may_ignore_changes: method.role == Role::Plan && has_prior(),
        })
    }
}

/// What a change does to its object. A replacement is two changes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChangeAction {
    Create,
    Update,
    Delete,
}

impl ChangeAction {
    /// None for any call but a change.
    pub fn of(method: &Method, request: &[u8]) -> Option<Self> {
        let is_null = |number| {
            let value = fields::get(fields::get(request, number)?, 1)?;
            Some(MsgpackReader(value).item() == Ok(Item::Null))
        };
        (method.name() == "ApplyResourceChange").then_some(())?;
        Some(match (is_null(2)?, is_null(3)?) {
            (true, _) => Self::Create,
            (false, true) => Self::Delete,
            (false, false) => Self::Update,
        })
    }
}
