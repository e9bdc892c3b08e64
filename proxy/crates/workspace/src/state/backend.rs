//! Finds the current workspace's state from what `init` recorded of the backend.

use std::path::Path;

use tfrelay_platform::Environment;

use super::pull::PulledState;
use super::record::{self, Initialised};
use super::source::StateSource;
use crate::arguments::CommandLine;
use crate::configuration::{Backend, Configuration};
use crate::reasons::WholeReason;

/// These take a lock in `state pull` only to create a missing state, which core has done by the
/// time that it asks for a schema. Consul, for one, locks whenever it opens a named workspace.
const PULLED: [&str; 6] = ["s3", "http", "gcs", "azurerm", "pg", "kubernetes"];

pub fn locate(
    command_line: &CommandLine,
    environment: &Environment,
    configuration: &Configuration,
) -> Result<StateSource, WholeReason> {
    let root = &configuration.root.module;
    let data_directory = &command_line.data_directory(environment);
    let (name, uses_variables) = match &root.backend {
        Some(Backend::StateStore(_)) => return Err(WholeReason::StateStore),
        Some(Backend::Named {
            name,
            uses_variables,
        }) => (Some(name.as_str()), *uses_variables),
        None => (None, false),
    };
    let initialised = Initialised::read(data_directory)?;
    if initialised.as_ref().map(|backend| backend.name.as_str()) != name {
        return Err(WholeReason::BackendNotInitialised);
    }

    let workspace = record::workspace(environment, data_directory)?;
    match name.unwrap_or("local") {
        "local" => {
            let setting = |key| initialised.as_ref()?.text(key);
            let path = match (&command_line.options.state, workspace.as_str()) {
                (Some(path), _) => path.clone(),
                (None, "default") => setting("path").unwrap_or("terraform.tfstate").into(),
                (None, _) => Path::new(setting("workspace_dir").unwrap_or("terraform.tfstate.d"))
                    .join(workspace)
                    .join("terraform.tfstate"),
            };
            Ok(StateSource::File(command_line.directory.join(path)))
        }
        // Deriving the key again is slow, and may ask a key service or a person.
        _ if root.encrypted || environment.get_os("TF_ENCRYPTION").is_some() => {
            Err(WholeReason::Encrypted)
        }
        name if PULLED.contains(&name) => Ok(StateSource::Remote(PulledState {
            root: command_line.directory.clone(),
            workspace,
            with_variables: uses_variables,
            has_locking: initialised.is_some_and(|backend| has_locking(&backend, environment)),
        })),
        name => Err(WholeReason::Backend(name.to_owned())),
    }
}

fn has_locking(backend: &Initialised, environment: &Environment) -> bool {
    let has = |setting| backend.text(setting).is_some();
    match backend.name.as_str() {
        "s3" => has("dynamodb_table") || backend.config["use_lockfile"] == true,
        "http" => has("lock_address") || environment.get_os("TF_HTTP_LOCK_ADDRESS").is_some(),
        _ => true,
    }
}
