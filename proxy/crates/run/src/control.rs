//! What both ends of the control service share: a [`Spec`] as a message.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tonic::Status;

use self::proto::{Caller, Open, Variable};
use super::Spec;

pub mod proto {
    tonic::include_proto!("tfrelay.control.v1");
}

/// Builds of one version can differ. Those that would misread each other differ in the revision,
/// unless one just has a field in its JSON that the other lacks: [`from_json`] refuses that.
const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), ", control revision 4");
/// The state of 10,000 resources sums up to about a megabyte.
pub const MESSAGE_LIMIT: usize = 256 << 20;

pub fn to_json(value: &impl Serialize) -> Result<String, Status> {
    serde_json::to_string(value).map_err(|error| Status::invalid_argument(error.to_string()))
}

/// Refuses what it would otherwise drop, such as an option of a later build.
pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T, Status> {
    const OTHER_BUILD: &str = "client and server are different builds of tfrelay";
    let (mut text, mut unknown) = (serde_json::Deserializer::from_str(json), None);
    let value = serde_ignored::deserialize(&mut text, |path| unknown = Some(path.to_string()));
    match unknown {
        Some(field) => Err(Status::invalid_argument(format!(
            "{OTHER_BUILD}, and one doesn't know `{field}`"
        ))),
        None => value.map_err(|_| Status::invalid_argument(OTHER_BUILD)),
    }
}

impl TryFrom<&Spec> for Open {
    type Error = Status;

    fn try_from(spec: &Spec) -> Result<Self, Status> {
        let variables = spec.environment.iter().map(|(name, value)| Variable {
            name: name.as_bytes().into(),
            value: value.as_bytes().into(),
        });
        Ok(Self {
            caller: Some(Caller {
                version: VERSION.into(),
                environment: variables.collect(),
                umask: spec.umask,
                options_json: to_json(&spec.options)?,
            }),
            header_json: to_json(&spec.header)?,
            workspace_json: to_json(&spec.workspace)?,
            elapsed_us: spec.began.elapsed().as_micros() as u64,
        })
    }
}

impl TryFrom<Open> for Spec {
    type Error = Status;

    fn try_from(open: Open) -> Result<Self, Status> {
        let (now, caller) = (Instant::now(), open.caller.unwrap_or_default());
        if caller.version != VERSION {
            return Err(Status::failed_precondition(format!(
                "it is tfrelay {VERSION}, and this is another version"
            )));
        }
        let variables = caller.environment.into_iter();
        let variables = variables
            .map(|Variable { name, value }| (OsString::from_vec(name), OsString::from_vec(value)));
        Ok(Self {
            options: from_json(&caller.options_json)?,
            header: from_json(&open.header_json)?,
            workspace: from_json(&open.workspace_json)?,
            environment: variables.collect(),
            telemetry: None,
            debugged: Vec::new(),
            umask: caller.umask,
            began: now
                .checked_sub(Duration::from_micros(open.elapsed_us))
                .unwrap_or(now),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CoreProcess, RunOptions};
    use tfrelay_platform::Environment;

    /// Why a server refuses a message that `alter` has made another build's.
    fn refusal(alter: impl FnOnce(&mut Caller, &mut String)) -> Option<String> {
        let directory = tempfile::tempdir().unwrap();
        let environment = Environment::from_iter([("HOME", directory.path())]);
        let core = CoreProcess::supposed("plan", directory.path().into(), environment, 0);
        let spec = Spec::of(&core, &RunOptions::default(), Instant::now()).unwrap();
        let mut open = Open::try_from(&spec).unwrap();
        alter(open.caller.as_mut().unwrap(), &mut open.workspace_json);
        Some(Spec::try_from(open).err()?.message().into())
    }

    #[test]
    fn a_server_refuses_what_it_would_drop() {
        assert_eq!(refusal(|_, _| {}), None);
        let add = |json: &mut String, within: &str| {
            *json = json.replacen(within, &format!(r#"{within}"later":[1],"#), 1);
        };
        let refusals = [
            refusal(|caller, _| add(&mut caller.options_json, "{")),
            refusal(|caller, _| add(&mut caller.options_json, r#""cache":{"#)),
            refusal(|_, workspace| add(workspace, r#""options":{"#)),
        ];
        let fields = ["`later`", "`cache.later`", "`command_line.options.later`"];
        for (refusal, field) in refusals.into_iter().zip(fields) {
            assert!(refusal.unwrap().ends_with(field));
        }
    }

    #[test]
    fn a_server_refuses_another_revision() {
        let refusal = refusal(|caller, _| caller.version = "0.1.0".into());
        assert!(refusal.unwrap().contains("another version"));
    }
}
