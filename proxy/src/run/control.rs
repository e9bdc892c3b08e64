//! What both ends of the control service share.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::Status;

use super::RunOptions;
use crate::environment::Environment;
use crate::wire::proto::control::{Caller, Variable};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// The state of 10,000 resources sums up to about a megabyte.
pub const MESSAGE_LIMIT: usize = 256 << 20;

pub fn to_json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::invalid_argument(error.to_string()))
}

pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Status> {
    serde_json::from_str(json)
        .map_err(|_| Status::invalid_argument("client and server are different builds of tfrelay"))
}

/// Who a server works for.
#[derive(Clone)]
pub struct Principal {
    pub environment: Environment,
    pub umask: u32,
    pub options: RunOptions,
}

impl Principal {
    pub fn to_message(&self) -> Result<Caller, Status> {
        let variables = self.environment.iter();
        Ok(Caller {
            version: VERSION.into(),
            environment: variables
                .map(|(name, value)| Variable {
                    name: name.as_bytes().into(),
                    value: value.as_bytes().into(),
                })
                .collect(),
            umask: self.umask,
            options_json: to_json(&self.options)?,
        })
    }

    pub fn from_message(caller: Option<Caller>) -> Result<Self, Status> {
        let caller = caller.unwrap_or_default();
        if caller.version != VERSION {
            return Err(Status::failed_precondition(format!(
                "it is tfrelay {VERSION}, and this is another version"
            )));
        }
        let variables = caller.environment.into_iter();
        Ok(Self {
            environment: variables
                .map(|variable| {
                    (
                        OsString::from_vec(variable.name),
                        OsString::from_vec(variable.value),
                    )
                })
                .collect(),
            umask: caller.umask,
            options: from_json(&caller.options_json)?,
        })
    }
}
