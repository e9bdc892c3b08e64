//! Arguments, exit codes and terminal output.

mod arguments;
mod cache;
mod doctor;
mod exports;
mod fast;
mod output;
mod report;
mod settings;
mod values;
mod wrap;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::CommandFactory;

use self::arguments::{Arguments, Command, Options};
use crate::environment::Environment;
use crate::platform::{Guard, process, signals, stopwatch};
use crate::run::{nested, profiles};
use crate::server::{self, ServerSettings};
use crate::wrapper::client::Client;

const CORES: [&str; 2] = ["terraform", "tofu"];

/// Runs the `tfrelay` command with this process's arguments. Call it first thing in `main`: it
/// changes the environment, and may start this executable again.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let name = arguments
        .first()
        .and_then(|path| Path::new(path).file_name())
        .unwrap_or_default()
        .to_owned();
    if name == Guard::NAME {
        return ExitCode::from(u8::from(Guard::main().is_err()));
    }
    signals::survive_file_size_limit();
    if name == stopwatch::NAME {
        profiles::record_direct_end();
        return ExitCode::SUCCESS;
    }
    let mut environment = Environment::current();
    let called = arguments.first().map(Path::new).unwrap_or(Path::new(""));
    let is_nested = nested::remove_links(&mut environment) && called == name;
    if nested::NAMES.iter().any(|link| name == *link) && (is_nested || nested::is_link(called)) {
        return wrap::run_nested(&name, arguments.split_off(1), environment);
    }
    let through_link = names_a_core(&name);
    if through_link {
        process::take_own_name();
        arguments.splice(..1, ["tfrelay".into(), name]);
    }
    // CI systems pass an unset setting as an empty variable.
    process::remove_own_variables(|name, value| name.starts_with(b"TFRELAY_") && value.is_empty());

    // Every error of tfrelay's own exits with 1, since 2 is `-detailed-exitcode`'s "changes".
    let result = match Arguments::read(arguments) {
        Ok(arguments) => dispatch(arguments, environment, through_link),
        Err(error) => {
            let _ = error.print();
            Ok(ExitCode::from(u8::from(error.use_stderr())))
        }
    };
    result.unwrap_or_else(|error| {
        output::warn(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

/// Alone, or with a version as Atlantis and version managers add it: `terraform1.15.5`,
/// `tofu-v1.11`, `opentofu_1.12.0-rc1`.
fn names_a_core(name: &OsStr) -> bool {
    let name = name.to_str().unwrap_or_default();
    let is_version = |rest: &str| {
        let rest = rest.strip_prefix(['-', '_', '.', '@']).unwrap_or(rest);
        let rest = rest.strip_prefix('v').unwrap_or(rest);
        rest.starts_with(|first: char| first.is_ascii_digit()) && !rest.contains('/')
    };
    let stems = CORES.into_iter().chain(["opentofu"]);
    stems
        .filter_map(|stem| name.strip_prefix(stem))
        .any(|rest| rest.is_empty() || is_version(rest))
}

fn dispatch(
    Arguments {
        mut options,
        command,
    }: Arguments,
    environment: Environment,
    through_link: bool,
) -> anyhow::Result<ExitCode> {
    match command {
        Command::Core(words) if !names_a_core(&words[0]) => {
            bail!(
                "{:?} is not a command\nhint: see `tfrelay --help`; for a core of another name, use `tfrelay run -- PATH`",
                words[0]
            )
        }
        Command::Core(words) | Command::Run { words } => {
            return wrap::run(&mut options, words, environment, through_link);
        }
        Command::Doctor(arguments) => return doctor::run(&mut options, arguments, environment),
        Command::Report(arguments) => return report::run(&options, arguments),
        Command::Cache { action } => cache::run(&options, action)?,
        Command::Env { format, pin } => {
            options.settle(Path::new("."))?;
            exports::run(&options, format, pin, environment)?;
        }
        Command::Serve {
            socket,
            spares,
            spare_seconds,
        } => {
            let is_telemetry = |name: &[u8]| name.starts_with(b"OTEL_");
            let telemetry = environment
                .iter()
                .filter(|(name, _)| is_telemetry(name.as_encoded_bytes()))
                .collect();
            // The exporters would otherwise mix these into every run's own settings.
            process::remove_own_variables(|name, _| is_telemetry(name));
            let context = format!("can't serve on {}", socket.display());
            let (store, spare_lifetime) = (
                options.store(&environment)?,
                Duration::from_secs(spare_seconds),
            );
            let settings = ServerSettings {
                socket,
                store,
                no_cache: options.no_cache,
                spares,
                spare_lifetime,
                telemetry,
            };
            block_on(server::serve(settings))?.context(context)?;
        }
        Command::Probe => block_on(connect(&options))?.map(drop)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(
                shell,
                &mut Arguments::command().subcommands(CORES.map(clap::Command::new)),
                "tfrelay",
                &mut script,
            );
            output::print(script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

async fn connect(options: &Options) -> anyhow::Result<Client> {
    let socket = options
        .server
        .as_ref()
        .context("this needs --server PATH")?;
    let client = Client::connect(socket).await;
    client.map_err(|status| {
        anyhow!(
            "can't use the server at {}: {}",
            socket.display(),
            status.message()
        )
    })
}

fn block_on<T>(future: impl Future<Output = T>) -> std::io::Result<T> {
    let runtime = tokio::runtime::Runtime::new()?;
    let output = runtime.block_on(future);
    runtime.shutdown_background();
    Ok(output)
}
