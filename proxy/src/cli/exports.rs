//! `tfrelay env`: the variable that sends an unwrapped core to a server, quoted for its reader.

use std::os::unix::process::parent_id;
use std::time::Instant;

use anyhow::{Context, anyhow, bail};
use tfrelay_platform::{Environment, process};
use tfrelay_run::reattach::{ReattachProviders, VARIABLE};
use tfrelay_run::{CoreProcess, Spec};

use super::options::GlobalOptions;
use super::output;
use super::server::{block_on, connect};

/// Stands for the reading shell's own ID until the JSON is quoted. No path holds a NUL.
const SHELL_ID: &str = "\0";
const SHELL_ID_IN_JSON: &str = r#""\u0000""#;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ExportFormat {
    Sh,
    Fish,
    Json,
}

pub fn run(
    options: &GlobalOptions,
    format: ExportFormat,
    pin: bool,
    mut environment: Environment,
) -> anyhow::Result<()> {
    let mut entries = ReattachProviders::take_users(&mut environment)
        .with_context(|| format!("{VARIABLE} is set and doesn't parse"))?;
    let (directory, umask) = (std::env::current_dir()?, process::own_umask());
    let subject = CoreProcess::supposed("validate", directory, environment, umask);
    let wanted = options.for_run();
    let spec = Spec::of(&subject, &wanted, Instant::now()).map_err(|reason| {
        anyhow!("{reason}\nhint: `tfrelay terraform init` or `tfrelay tofu init` may mend that")
    })?;
    if spec.workspace.providers.is_empty() {
        bail!(
            "this directory has no provider to relay\nhint: run `tfrelay terraform init` or `tfrelay tofu init` first"
        );
    }
    let (server, sockets) = block_on(async {
        let client = connect(options).await?;
        let sockets = client.bind(&spec, pin).await;
        let sockets = sockets.map_err(|status| anyhow!("{}", status.message()))?;
        anyhow::Ok((client.process, sockets))
    })??;
    for (attachment, path) in sockets {
        // Core needs a process that it can signal. From another PID namespace that isn't the server.
        match (server, format) {
            (Some(id), _) => entries.insert(&attachment, &path, id),
            (None, ExportFormat::Json) => entries.insert(&attachment, &path, parent_id()),
            (None, _) => entries.insert(&attachment, &path, SHELL_ID),
        }
    }
    output::print(export(format, &entries.to_json()))
}

fn export(format: ExportFormat, json: &str) -> String {
    let quoted = |quote: fn(&str) -> String, id: &str| {
        Vec::from_iter(json.split(SHELL_ID_IN_JSON).map(quote)).join(id)
    };
    match format {
        ExportFormat::Sh => {
            let quote = |text: &str| shell_words::quote(text).into();
            format!("export {VARIABLE}={}\n", quoted(quote, "$$"))
        }
        ExportFormat::Fish => {
            let quote =
                |text: &str| format!("'{}'", text.replace('\\', r"\\").replace('\'', r"\'"));
            format!("set -gx {VARIABLE} {}\n", quoted(quote, "$fish_pid"))
        }
        ExportFormat::Json => format!("{}\n", serde_json::json!({ VARIABLE: json })),
    }
}
