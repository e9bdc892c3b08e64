//! Arguments, exit codes and terminal output.

mod arguments;
mod cache;
mod cores;
mod doctor;
mod exports;
mod fix;
mod links;
mod options;
mod output;
mod report;
mod server;
mod settings;
mod setup;
mod terragrunt;
mod values;
mod wrap;

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::bail;
use clap::{ArgMatches, FromArgMatches};
use tfrelay_platform::{Environment, Guard, process, signals, stopwatch};
use tfrelay_run::profiles;

use self::arguments::CliCommand;
use self::cores::{CORES, names_a_core};
use self::options::GlobalOptions;

/// Runs the `tfrelay` command with this process's arguments. Call it first thing in `main`: it
/// changes the environment, and may start this executable again.
pub fn main() -> ExitCode {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    let path = PathBuf::from(arguments.first().cloned().unwrap_or_default());
    let name = path.file_name().unwrap_or_default().to_owned();
    if name == Guard::NAME {
        return ExitCode::from(u8::from(Guard::main().is_err()));
    }
    signals::survive_file_size_limit();
    if name == stopwatch::NAME {
        profiles::record_direct_end();
        return ExitCode::SUCCESS;
    }
    let environment = Environment::current();
    let through_link = names_a_core(&name);
    if through_link {
        process::take_own_name();
        arguments.splice(..1, ["tfrelay".into(), name]);
    }
    // CI systems pass an unset setting as an empty variable.
    process::remove_own_variables(|name, value| name.starts_with(b"TFRELAY_") && value.is_empty());

    // Every error of tfrelay's own exits with 1, since 2 is `-detailed-exitcode`'s "changes".
    let result = match arguments::definition().try_get_matches_from(arguments) {
        Ok(matches) => dispatch(&matches, environment, through_link),
        Err(error) => {
            let error = output::with_plain_quotes(error);
            let _ = error.print();
            Ok(ExitCode::from(u8::from(error.use_stderr())))
        }
    };
    result.unwrap_or_else(|error| {
        output::warn(format_args!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn dispatch(
    matches: &ArgMatches,
    environment: Environment,
    through_link: bool,
) -> anyhow::Result<ExitCode> {
    let options = GlobalOptions::read(matches, &environment)?;
    match CliCommand::from_arg_matches(matches)? {
        CliCommand::Core(words) if words[0] == terragrunt::NAME => {
            return terragrunt::run(&options, words, environment);
        }
        CliCommand::Core(words) if !names_a_core(&words[0]) => {
            bail!(
                "{:?} is not a command\nhint: see `tfrelay --help`; for a core of another name, use `tfrelay run -- PATH`",
                words[0]
            )
        }
        CliCommand::Core(words) | CliCommand::Run { words } => {
            return wrap::run(options, words, environment, through_link);
        }
        CliCommand::Doctor(arguments) => return doctor::run(options, arguments, environment),
        CliCommand::Report(arguments) => return report::run(&options, arguments),
        CliCommand::Fix(arguments) => return fix::run(&options, arguments, environment),
        CliCommand::Setup(arguments) => setup::run(&arguments, &environment)?,
        CliCommand::Cache { action } => cache::run(&options, action)?,
        CliCommand::Env { format, pin } => {
            exports::run(&options.with_file(".".as_ref())?, format, pin, environment)?;
        }
        CliCommand::Serve(arguments) => server::serve(&options, arguments, &environment)?,
        CliCommand::Probe => server::block_on(server::connect(&options))?.map(drop)?,
        CliCommand::Completions { shell } => {
            let mut command = arguments::definition()
                .subcommands(CORES.map(clap::Command::new))
                .subcommand(clap::Command::new(terragrunt::NAME));
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command, "tfrelay", &mut script);
            output::print(script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
