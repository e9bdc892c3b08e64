//! What `init` and `workspace select` recorded in the data directory.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tfrelay_platform::Environment;

use crate::files;
use crate::reasons::WholeReason;

#[derive(Deserialize)]
struct BackendRecord {
    backend: Option<Initialised>,
}

/// This, not the configuration, has the settings that `-backend-config` gave.
#[derive(Deserialize)]
pub struct Initialised {
    #[serde(rename = "type")]
    pub name: String,
    /// Every setting that this core's backend knows, null where it is unset.
    #[serde(default)]
    pub config: Value,
}

impl Initialised {
    pub fn read(data_directory: &Path) -> Result<Option<Self>, WholeReason> {
        let Some(text) = read(data_directory, "terraform.tfstate")? else {
            return Ok(None);
        };
        let record: BackendRecord =
            serde_json::from_str(&text).map_err(|_| WholeReason::BackendNotInitialised)?;
        Ok(record.backend.filter(|backend| !backend.name.is_empty()))
    }

    pub fn text(&self, setting: &str) -> Option<&str> {
        self.config[setting].as_str().filter(|it| !it.is_empty())
    }
}

pub fn workspace(environment: &Environment, data_directory: &Path) -> Result<String, WholeReason> {
    let selected = read(data_directory, "environment")?.unwrap_or_default();
    let name = environment.get("TF_WORKSPACE").unwrap_or(selected.trim());
    Ok(if name.is_empty() { "default" } else { name }.into())
}

fn read(data_directory: &Path, name: &str) -> Result<Option<String>, WholeReason> {
    files::read_if_present(&data_directory.join(name), name)
        .map_err(|_| WholeReason::BackendNotInitialised)
}
