//! The command line, and each option's twin in the environment.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use clap::builder::FalseyValueParser;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};

use super::doctor::DoctorArguments;
use super::fast::FastArguments;
use super::output;
use super::report::ReportArguments;
use super::settings::{self, Given, Setting, SettingsError, Slot};
use super::values::{glob, size};
use crate::cache::{CacheOptions, StoreSettings};
use crate::environment::Environment;
use crate::run::RunOptions;

const USAGE: &str =
    "tfrelay [OPTIONS] terraform|tofu [ARGS]...\n       tfrelay [OPTIONS] <COMMAND>";

const EXAMPLES: &str = "\
Examples:
  tfrelay terraform plan                    the same plan, sooner
  tfrelay --fast terraform plan             a deployed stack's plan, sooner still
  tfrelay report                            where that run's time went, or a whole repository's
  tfrelay report --format html > plan.html  the same, with a timeline
  tfrelay --cache-plan 'aws_route53_records_exclusive' tofu plan
  tfrelay doctor                            what would be relayed here, and why not
  TFRELAY_DISABLE=1 tfrelay terraform apply run core untouched

Options go before `terraform` or `tofu`; everything after is core's.";

const SERVE_EXAMPLES: &str = "\
Examples:
  tfrelay serve --socket ~/.tfrelay/relay.sock &
  tfrelay --server ~/.tfrelay/relay.sock terraform plan
  eval \"$(tfrelay env --server ~/.tfrelay/relay.sock)\" && terraform plan";

/// Runs Terraform or OpenTofu faster, and shows where the rest of the time goes.
#[derive(Parser)]
#[command(name = "tfrelay", version, override_usage = USAGE, after_help = EXAMPLES, arg_required_else_help = true, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: Options,
}

impl Arguments {
    pub fn read(words: Vec<OsString>) -> Result<Self, clap::Error> {
        let matches = Self::command().try_get_matches_from(words)?;
        let mut arguments = Self::from_arg_matches(&matches)?;
        arguments.options.given = Given::of(&matches);
        Ok(arguments)
    }
}

#[derive(Subcommand)]
pub enum Command {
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
    /// Look at or tidy the local cache
    Cache {
        #[command(subcommand)]
        action: CacheAction,
    },
    /// Say what would be relayed, trimmed and cached here, and why not
    Doctor(DoctorArguments),
    /// Run a long-lived server, or a sidecar
    #[command(after_help = SERVE_EXAMPLES)]
    Serve {
        /// The Unix socket to listen on
        #[arg(long, env = "TFRELAY_SOCKET", value_name = "PATH")]
        socket: PathBuf,
        /// How many provider processes to keep started ahead, in all
        #[arg(
            long,
            env = "TFRELAY_SPARES",
            default_value_t = 10,
            value_name = "COUNT"
        )]
        spares: usize,
        /// How long to keep one
        #[arg(
            long,
            env = "TFRELAY_SPARE_SECONDS",
            default_value_t = 600,
            value_name = "SECONDS"
        )]
        spare_seconds: u64,
    },
    /// Print the TF_REATTACH_PROVIDERS that sends an unwrapped core to --server
    #[command(after_help = SERVE_EXAMPLES)]
    Env {
        #[arg(long, env = "TFRELAY_ENV_FORMAT", value_enum, default_value = "sh")]
        format: ExportFormat,
        /// Serve a core that the server can't see with this directory and environment
        #[arg(long, env = "TFRELAY_PIN", value_parser = FalseyValueParser::new())]
        pin: bool,
    },
    /// Exit with 0 if --server is healthy
    Probe,
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    #[command(external_subcommand)]
    Core(Vec<OsString>),
}

#[derive(Clone, Copy, Subcommand)]
pub enum CacheAction {
    /// Show the cache's place and size
    Stats,
    /// Remove entries unused for 7 days and old profiles, and keep to --cache-size
    Prune,
    /// Remove every entry and profile
    Clear,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ExportFormat {
    Sh,
    Fish,
    Json,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Summary {
    Auto,
    Always,
    Never,
}

#[derive(Args)]
#[command(next_help_heading = "Relay options")]
pub struct Options {
    /// Run core direct
    #[arg(long, global = true, env = "TFRELAY_DISABLE", value_parser = FalseyValueParser::new())]
    pub disable: bool,
    /// Leave this provider to core; repeatable
    #[arg(
        long,
        global = true,
        env = "TFRELAY_BYPASS",
        value_delimiter = ',',
        value_name = "PROVIDER"
    )]
    bypass: Vec<String>,
    /// Serve whole schemas
    #[arg(long, global = true, env = "TFRELAY_NO_TRIM", value_parser = FalseyValueParser::new())]
    no_trim: bool,
    /// Use a running `tfrelay serve`
    #[arg(long, global = true, env = "TFRELAY_SERVER", value_name = "PATH")]
    pub server: Option<PathBuf>,
    /// Write profiles to this file or directory/ too; /dev/null records nothing
    #[arg(long, global = true, env = "TFRELAY_PROFILE", value_name = "PATH")]
    pub profile: Option<PathBuf>,
    /// A few lines on stderr after the run; auto means on a terminal
    #[arg(
        long,
        global = true,
        env = "TFRELAY_SUMMARY",
        value_enum,
        default_value = "auto",
        value_name = "WHEN"
    )]
    pub summary: Summary,

    /// Forward every call untouched, and trim nothing
    #[arg(long, global = true, env = "TFRELAY_NO_CACHE", value_parser = FalseyValueParser::new(), help_heading = "Cache options")]
    pub no_cache: bool,
    /// Where the cache and profiles are kept [default: the user's cache directory]
    #[arg(
        long,
        global = true,
        env = "TFRELAY_CACHE_DIR",
        value_name = "DIR",
        help_heading = "Cache options"
    )]
    cache_dir: Option<PathBuf>,
    /// The local cache's limit, such as 500M
    #[arg(long, global = true, env = "TFRELAY_CACHE_SIZE", default_value = "1GiB", value_parser = size, value_name = "SIZE", help_heading = "Cache options")]
    pub cache_size: u64,
    /// Also cache plan results for these resource types, in `plan` only; repeatable
    #[arg(long, global = true, env = "TFRELAY_CACHE_PLAN", value_delimiter = ',', value_parser = glob, value_name = "GLOB", help_heading = "Cache options")]
    cache_plan: Vec<String>,
    /// Cache nothing of these providers or types; repeatable
    #[arg(long, global = true, env = "TFRELAY_CACHE_EXCLUDE", value_delimiter = ',', value_parser = glob, value_name = "GLOB", help_heading = "Cache options")]
    cache_exclude: Vec<String>,
    /// Leave these variables out of cache keys; repeatable
    #[arg(long, global = true, env = "TFRELAY_CACHE_IGNORE_ENV", value_delimiter = ',', value_parser = glob, value_name = "GLOB", help_heading = "Cache options")]
    cache_ignore_env: Vec<String>,
    /// Treat these variables as credentials, whose values don't change a schema; repeatable
    #[arg(long, global = true, env = "TFRELAY_CACHE_CREDENTIAL_ENV", value_delimiter = ',', value_parser = glob, value_name = "GLOB", help_heading = "Cache options")]
    cache_credential_env: Vec<String>,
    /// Make every call live too, and report and evict cached answers that differ
    #[arg(long, global = true, env = "TFRELAY_VERIFY", value_parser = FalseyValueParser::new(), help_heading = "Cache options")]
    verify: bool,
    /// A shared cache at redis://, rediss:// or s3://; needs TFRELAY_CACHE_SECRET
    #[arg(
        long,
        global = true,
        env = "TFRELAY_REMOTE_CACHE",
        hide_env_values = true,
        value_name = "URL",
        help_heading = "Cache options"
    )]
    remote_cache: Option<String>,
    /// Never write to the shared cache
    #[arg(long, global = true, env = "TFRELAY_REMOTE_CACHE_READ_ONLY", value_parser = FalseyValueParser::new(), help_heading = "Cache options")]
    remote_cache_read_only: bool,

    #[command(flatten)]
    fast: FastArguments,
    #[arg(skip)]
    given: Given,
}

impl Options {
    /// Adds what the root module's `.tfrelay.toml` says, and returns every setting that it could hold.
    pub fn settle(&mut self, directory: &Path) -> Result<Vec<Setting>, SettingsError> {
        let mut slots = self.fast.slots();
        slots.extend([
            ("bypass", Slot::Providers(&mut self.bypass)),
            ("cache-plan", Slot::Globs(&mut self.cache_plan)),
            ("cache-exclude", Slot::Globs(&mut self.cache_exclude)),
        ]);
        let settings = settings::fill(slots, &self.given, directory)?;
        self.fast.weigh(&settings);
        Ok(settings)
    }

    pub fn cache_directory(&self) -> PathBuf {
        // Without a home, this names a place that can't be made, and nothing is kept.
        let default = || {
            dirs::cache_dir()
                .unwrap_or("/dev/null".into())
                .join("tfrelay")
        };
        self.cache_dir.clone().unwrap_or_else(default)
    }

    pub fn store(&self, environment: &Environment) -> anyhow::Result<StoreSettings> {
        let secret = environment
            .get_os("TFRELAY_CACHE_SECRET")
            .map(|secret| secret.as_encoded_bytes().to_vec());
        // Parsed here because clap's error would quote the URL, password and all.
        let remote = self.remote_cache.as_deref().map(str::parse).transpose();
        let remote =
            remote.map_err(|problem| anyhow!("--remote-cache has a bad URL: {problem}"))?;
        if remote.is_some() && secret.is_none() {
            // A fork's pull request gets no secrets, and must still run.
            output::warn(
                "running without the remote cache, which needs TFRELAY_CACHE_SECRET; make one with `openssl rand -hex 32`, and give it to all who share the cache",
            );
        }
        Ok(StoreSettings {
            directory: self.cache_directory(),
            size_limit: self.cache_size,
            secret,
            key_file: dirs::state_dir()
                .or_else(dirs::data_local_dir)
                .map(|directory| directory.join("tfrelay/key")),
            remote,
            remote_read_only: self.remote_cache_read_only,
        })
    }

    pub fn for_run(&self) -> RunOptions {
        RunOptions {
            no_cache: self.no_cache,
            no_trim: self.no_trim,
            quiet: self.summary == Summary::Never,
            no_profile: self.profile.as_deref() == Some(Path::new("/dev/null")),
            bypass: self.bypass.iter().map(|name| name.trim().into()).collect(),
            fast: self.fast.options(self.no_cache),
            cache: CacheOptions {
                verify: self.verify,
                trusted: self.fast.trusted(),
                plan_types: self.cache_plan.clone(),
                excluded: self.cache_exclude.clone(),
                ignored_variables: self.cache_ignore_env.clone(),
                credential_variables: self.cache_credential_env.clone(),
            },
        }
    }
}
