//! The variables that core sets in its own environment, and that its providers therefore inherit.
//!
//! Only the `s3` backend leaves any set, through the library that it shares with the AWS provider.

use tfrelay_platform::Environment;

use super::record::Initialised;
use crate::arguments::CommandLine;
use crate::invocation::Invocation;

const ENDPOINT: &str = "AWS_EC2_METADATA_SERVICE_ENDPOINT";

/// Core's environment once it has configured its backend, which it does before it starts a provider.
pub fn providers_environment(core: &Invocation, command_line: &CommandLine) -> Environment {
    let mut environment = core.environment.clone();
    if !command_line.command.reads_state() {
        return environment;
    }
    let data_directory = command_line.data_directory(&environment);
    let backend = Initialised::read(&data_directory).ok().flatten();
    let Some(s3) = backend.filter(|backend| backend.name == "s3") else {
        return environment;
    };
    // Before 1.6 the backend had no such setting, and an older library that never exports "false".
    let is_recent = s3.config.get("use_path_style").is_some();
    if let Some(skip) = s3.config["skip_metadata_api_check"].as_bool()
        && (skip || is_recent)
    {
        environment.set("AWS_EC2_METADATA_DISABLED", skip.to_string());
    }
    // Terraform takes the old variable for a setting, and then the library leaves it alone.
    if core.is_named_tofu()
        && s3.text("ec2_metadata_service_endpoint").is_none()
        && environment.get_os(ENDPOINT).is_none()
        && let Some(address) = core.environment.get_os("AWS_METADATA_URL")
    {
        environment.set(ENDPOINT, address);
    }
    environment
}
