//! The command line, and each option's twin in the environment.

use std::ffi::OsString;

use clap::builder::FalseyValueParser;
use clap::{Arg, CommandFactory, Parser, Subcommand};

use super::cache::CacheAction;
use super::doctor::DoctorArguments;
use super::exports::ExportFormat;
use super::fix::FixArguments;
use super::options::GlobalOptions;
use super::report::ReportArguments;
use super::server::ServeArguments;
use super::settings::variable_of;
use super::setup::SetupArguments;

const USAGE: &str =
    "tfrelay [OPTIONS] terraform|tofu|terragrunt [ARGS]...\n       tfrelay [OPTIONS] <COMMAND>";

const EXAMPLES: &str = "\
Examples:
  tfrelay terraform plan                    the same plan, sooner
  tfrelay --fast terraform plan             a deployed stack's plan, sooner still
  tfrelay --reuse-reads 15m tofu plan       again after an edit, without reading again
  tfrelay report                            where that run's time went, or a whole repository's
  tfrelay report --format html > plan.html  the same, with a timeline
  tfrelay fix                               a diff that makes a slow configuration faster
  tfrelay --fast terragrunt run --all plan  every unit, with one summary
  tfrelay doctor                            what would be relayed here, and why not
  TFRELAY_DISABLE=1 tfrelay terraform apply run core untouched

Options go before `terraform` or `tofu`; everything after is core's.";

const FIX_EXAMPLES: &str = "\
Examples:
  tfrelay fix                             a diff, for git apply
  tfrelay fix --write                     edit the files
  tfrelay fix --prove -- terraform plan   edit them if the plan stays the same
  tfrelay fix --all --check               for CI, with no state and no run";

const SERVE_EXAMPLES: &str = "\
Examples:
  tfrelay serve --socket ~/.tfrelay/relay.sock &
  tfrelay --server ~/.tfrelay/relay.sock terraform plan
  eval \"$(tfrelay env --server ~/.tfrelay/relay.sock)\" && terraform plan";

/// Runs Terraform or OpenTofu faster, and shows where the rest of the time goes.
#[derive(Parser)]
#[command(name = "tfrelay", version, override_usage = USAGE, after_help = EXAMPLES, arg_required_else_help = true, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: CliCommand,
    #[command(flatten)]
    options: GlobalOptions,
}

pub fn definition() -> clap::Command {
    Cli::command()
        .mut_args(|option| with_variable(GlobalOptions::with_conventions(option)))
        // Nothing may say yes for the user.
        .mut_subcommands(|command| match command.get_name() {
            "setup" | "fix" => command,
            _ => command.mut_args(with_variable),
        })
        .mut_args(put_common_first)
}

/// Only the help has this heading, as the others also say what `.tfrelay.toml` may hold.
fn put_common_first(option: Arg) -> Arg {
    match option.get_long() {
        Some("fast" | "reuse-reads" | "limit" | "disable") => option.help_heading(None),
        _ => option.hide_short_help(true),
    }
}

fn with_variable(mut option: Arg) -> Arg {
    let Some(variable) = option.get_long().map(variable_of) else {
        return option;
    };
    if option.get_env().is_none() {
        option = option.env(variable);
    }
    if !option.get_action().takes_values() {
        option = option.value_parser(FalseyValueParser::new());
    }
    // A value may hold a password, or a terminal's escapes.
    option.hide_env_values(true)
}

#[derive(Subcommand)]
pub enum CliCommand {
    /// Relay a core at any path: tfrelay run -- PATH ARGS...
    Run {
        #[arg(
            required = true,
            trailing_var_arg = true,
            allow_hyphen_values = true,
            value_name = "PATH ARGS"
        )]
        words: Vec<OsString>,
    },
    /// Show where a run's time went, and what to change
    Report(ReportArguments),
    /// Rewrite what makes core slow, and prove that the plan is the same
    #[command(after_help = FIX_EXAMPLES)]
    Fix(FixArguments),
    /// Make a plain terraform, tofu or terragrunt go through tfrelay
    Setup(SetupArguments),
    /// Look at or tidy the local cache
    Cache {
        #[command(subcommand)]
        action: CacheAction,
    },
    /// Say what would be relayed, trimmed and cached here, and why not
    Doctor(DoctorArguments),
    /// Run a long-lived server, or a sidecar
    #[command(after_help = SERVE_EXAMPLES)]
    Serve(ServeArguments),
    /// Print the TF_REATTACH_PROVIDERS that sends an unwrapped core to --server
    #[command(after_help = SERVE_EXAMPLES)]
    Env {
        #[arg(long, env = "TFRELAY_ENV_FORMAT", value_enum, default_value = "sh")]
        format: ExportFormat,
        /// Serve a core that the server can't see with this directory and environment
        #[arg(long)]
        pin: bool,
    },
    /// Exit with 0 if --server is healthy
    Probe,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(external_subcommand)]
    Core(Vec<OsString>),
}
