//! Finds the current workspace's state from what `init` recorded of the backend.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::StateSource;
use crate::environment::Environment;
use crate::workspace::configuration::{Backend, Module};
use crate::workspace::{CommandLine, WholeReason, files};

/// These take a lock in `state pull` only to create a missing state, which core has done by the
/// time that it asks for a schema. Consul, for one, locks whenever it opens a named workspace.
const PULLED: [&str; 6] = ["s3", "http", "gcs", "azurerm", "pg", "kubernetes"];

#[derive(Default, Deserialize)]
struct Record {
    backend: Option<Initialised>,
}

/// This, not the configuration, has the settings that `-backend-config` gave.
#[derive(Deserialize)]
struct Initialised {
    #[serde(rename = "type")]
    name: String,
    #[serde(default)]
    config: Value,
}

pub fn locate(
    command_line: &CommandLine,
    environment: &Environment,
    data_directory: &Path,
    root: &Module,
) -> Result<StateSource, WholeReason> {
    let (name, uses_variables) = match &root.backend {
        Some(Backend::StateStore(_)) => return Err(WholeReason::StateStore),
        Some(Backend::Named {
            name,
            uses_variables,
        }) => (Some(name.as_str()), *uses_variables),
        None => (None, false),
    };
    let read = |name| {
        let text = files::read_if_present(&data_directory.join(name), name);
        text.map_err(|_| WholeReason::BackendNotInitialised)
    };
    let record: Record = match read("terraform.tfstate")? {
        Some(text) => {
            serde_json::from_str(&text).map_err(|_| WholeReason::BackendNotInitialised)?
        }
        None => Record::default(),
    };
    let initialised = record.backend.filter(|backend| !backend.name.is_empty());
    if initialised.as_ref().map(|backend| backend.name.as_str()) != name {
        return Err(WholeReason::BackendNotInitialised);
    }

    match name.unwrap_or("local") {
        "local" => {
            let settings = initialised
                .map(|backend| backend.config)
                .unwrap_or_default();
            let setting = |key| settings.get(key)?.as_str().filter(|text| !text.is_empty());
            let selected = read("environment")?.unwrap_or_default();
            let workspace = environment.get("TF_WORKSPACE").unwrap_or(selected.trim());
            let path = match (&command_line.options.state, workspace) {
                (Some(path), _) => path.clone(),
                (None, "" | "default") => setting("path").unwrap_or("terraform.tfstate").into(),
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
        name if PULLED.contains(&name) => Ok(StateSource::Remote {
            root: command_line.directory.clone(),
            with_variables: uses_variables,
        }),
        name => Err(WholeReason::Backend(name.to_owned())),
    }
}
