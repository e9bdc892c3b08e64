//! Every option that isn't one subcommand's own. To add one, add a field: its flag, variable,
//! help, row in the reference and line in `doctor` follow from it, and under the heading
//! `SHORTCUTS` or `TEAM` so does its key in `.tfrelay.toml`.

#[cfg(test)]
mod tests;

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::anyhow;
use clap::{Arg, ArgMatches, Args, Command, FromArgMatches, ValueEnum};
use tfrelay_cache::{CacheOptions, StoreSettings};
use tfrelay_known_providers as known_providers;
use tfrelay_platform::Environment;
use tfrelay_profile::Selection;
use tfrelay_relay::{FastOptions, Limit};
use tfrelay_run::RunOptions;

use super::output;
use super::settings::{SHORTCUTS, SettingList, TEAM, is_shortcut};
use super::values::{age, glob, size};

#[derive(Args)]
#[command(next_help_heading = "Other options")]
pub struct GlobalOptions {
    // Which of a shortcut and its `no-` twin wins depends on their sources, so these fields are
    // read through `settings`.
    /// Turn on every shortcut that still reads all infrastructure live
    #[arg(long, help_heading = SHORTCUTS)]
    fast: bool,
    /// Turn off --fast, and any shortcut that a weaker source turns on
    #[arg(long, help_heading = SHORTCUTS)]
    no_fast: bool,
    /// Start the reads of a refresh before core asks for them
    #[arg(long, help_heading = SHORTCUTS)]
    read_ahead: bool,
    /// Don't read ahead at all, or not these providers or types
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    no_read_ahead: Vec<String>,
    /// Give equal reads of these data sources one answer while planning
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    merge_reads: Vec<String>,
    /// Don't merge reads at all, or not those of these providers or types
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    no_merge_reads: Vec<String>,
    /// Validate and plan the large sets of these providers or types in pieces
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    split_sets: Vec<String>,
    /// Don't split sets at all, or not those of these providers or types
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    no_split_sets: Vec<String>,
    /// Keep the validations and schemas of these providers or types across runs
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    trust_cache: Vec<String>,
    /// Don't trust the cache at all, or not for these providers or types
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    no_trust_cache: Vec<String>,
    /// Relay a command although it may run a local-exec provisioner
    #[arg(long, help_heading = SHORTCUTS)]
    relay_provisioners: bool,
    /// Run such a command direct, even with --fast
    #[arg(long, help_heading = SHORTCUTS)]
    no_relay_provisioners: bool,
    /// Have `init` link the locked providers that are already on this machine, without hashing them again
    #[arg(long, help_heading = SHORTCUTS)]
    fast_init: bool,
    /// Leave every provider to core's `init`, even with --fast
    #[arg(long, help_heading = SHORTCUTS)]
    no_fast_init: bool,
    /// Start every change that is ready as soon as its service has quota for it; not part of --fast
    #[arg(long, help_heading = SHORTCUTS)]
    fast_apply: bool,
    /// Keep all changes, or those of these providers or types, to core's ten at once
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = SHORTCUTS)]
    no_fast_apply: Vec<String>,

    /// Bound a provider's or type's calls in flight (GLOB=N) or their rate (N/s, N/m, N/h); add :reads to count only those
    #[arg(long, value_name = "GLOB=N[/s]", help_heading = TEAM)]
    limit: Vec<Limit>,
    /// The same as --limit, across all runs that share the cache directory or a Redis
    #[arg(long, value_name = "GLOB=N[/s]", help_heading = TEAM)]
    shared_limit: Vec<Limit>,
    /// While planning, keep at most so many configured processes of each known provider
    #[arg(long, value_name = "N", value_parser = count, help_heading = TEAM)]
    max_processes: Option<NonZero<usize>>,
    /// Leave these providers to core, named as aws, as hashicorp/aws or by full address
    #[arg(long, value_name = "PROVIDER", value_parser = glob, help_heading = TEAM)]
    bypass: Vec<String>,
    /// Also cache plan results for these resource types, in `plan` only
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = TEAM)]
    cache_plan: Vec<String>,
    /// Cache nothing of these providers or types, whatever other options say
    #[arg(long, value_name = "GLOB", value_parser = glob, help_heading = TEAM)]
    cache_exclude: Vec<String>,

    /// Let a plan that is only looked at reuse reads up to this old, such as 15m; 0 reads live
    #[arg(long, value_name = "AGE", value_parser = age)]
    reuse_reads: Option<Duration>,
    /// Don't read API requests from providers' logs, which also turns off pacing
    #[arg(long)]
    no_api_requests: bool,
    /// Run core untouched, as if tfrelay weren't there
    #[arg(long)]
    pub disable: bool,
    /// Serve whole schemas
    #[arg(long)]
    no_trim: bool,
    /// Turn off the cache, trimming and every shortcut; limits, traces and the profile still work
    #[arg(long)]
    pub no_cache: bool,
    /// Where the cache and profiles are kept, if not in the user's cache directory
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The local cache's limit, such as 500M
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "1GiB")]
    pub cache_size: u64,
    /// Leave these variables out of cache keys
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    cache_ignore_env: Vec<String>,
    /// Treat these variables as credentials, whose values don't change a schema
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    cache_credential_env: Vec<String>,
    /// Make every call live too, and report and evict cached answers that differ
    #[arg(long)]
    verify: bool,
    /// A shared cache at redis://, rediss://, s3://, gs:// or azblob://; needs TFRELAY_CACHE_SECRET
    #[arg(long, value_name = "URL")]
    remote_cache: Option<String>,
    /// Never write to the shared cache
    #[arg(long)]
    remote_cache_read_only: bool,
    /// Use a running `tfrelay serve`
    #[arg(long, value_name = "PATH")]
    pub server: Option<PathBuf>,
    /// Write profiles to this file or directory/ too; /dev/null records nothing
    #[arg(long, value_name = "PATH")]
    pub profile: Option<PathBuf>,
    /// When to print a few lines on stderr after the run: always, never, or auto for a terminal
    #[arg(long, value_name = "WHEN", value_enum, default_value = "auto")]
    pub summary: SummaryWhen,

    #[arg(skip)]
    pub settings: SettingList,
}

fn count(text: &str) -> Result<NonZero<usize>, &'static str> {
    text.trim()
        .parse()
        .or(Err("write a whole number, 1 or more"))
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum SummaryWhen {
    Auto,
    Always,
    Never,
}

impl GlobalOptions {
    pub fn definition() -> Command {
        Self::augment_args(Command::new("tfrelay")).mut_args(Self::with_conventions)
    }

    /// What all of these options have in common.
    pub fn with_conventions(option: Arg) -> Arg {
        let is_list = matches!(option.get_action(), clap::ArgAction::Append);
        let option = option.global(true).value_delimiter(is_list.then_some(','));
        if is_list && is_shortcut(&option) && option.get_id().as_str().starts_with("no_") {
            let optional = option.num_args(0..=1).require_equals(true);
            return optional.default_missing_value("*");
        }
        option
    }

    pub fn read(matches: &ArgMatches, environment: &Environment) -> anyhow::Result<Self> {
        let settings = SettingList::given(&Self::definition(), matches, environment);
        Self::of(settings)
    }

    /// Adds what this root module's `.tfrelay.toml` says.
    pub fn with_file(&self, directory: &Path) -> anyhow::Result<Self> {
        Self::of(self.settings.with_file(Self::definition(), directory)?)
    }

    fn of(settings: SettingList) -> anyhow::Result<Self> {
        let definition = Self::definition().no_binary_name(true);
        let arguments = settings.arguments(&definition);
        let mut options = Self::from_arg_matches(&definition.try_get_matches_from(arguments)?)?;
        options.settings = settings;
        Ok(options)
    }

    pub fn cache_directory(&self) -> PathBuf {
        // Without a home, this names a place that can't be made, and nothing is kept.
        let caches = || dirs::cache_dir().unwrap_or("/dev/null".into());
        let directory = self.cache_dir.clone();
        directory.unwrap_or_else(|| caches().join("tfrelay"))
    }

    pub fn store(&self, environment: &Environment) -> anyhow::Result<StoreSettings> {
        let secret = environment.get_os("TFRELAY_CACHE_SECRET");
        // Parsed here because clap's error would quote the URL, password and all.
        let remote = self.remote_cache.as_deref().map(str::parse).transpose();
        let remote =
            remote.map_err(|problem| anyhow!("--remote-cache has a bad URL: {problem}"))?;
        if remote.is_some() && secret.is_none() && self.summary != SummaryWhen::Never {
            // A fork's pull request gets no secrets, and must still run.
            output::warn(
                "running without the remote cache, which needs TFRELAY_CACHE_SECRET; make one with `openssl rand -hex 32`, and give it to all who share the cache",
            );
        }
        Ok(StoreSettings {
            directory: self.cache_directory(),
            size_limit: self.cache_size,
            secret: secret.map(|secret| secret.as_encoded_bytes().to_vec()),
            key_file: dirs::state_dir()
                .or_else(dirs::data_local_dir)
                .map(|directory| directory.join("tfrelay/key")),
            remote,
            remote_read_only: self.remote_cache_read_only,
        })
    }

    pub fn shortcut(&self, key: &str, preset: &[&str], fast: bool) -> Selection {
        match self.no_cache {
            true => Selection::default(),
            false => self.settings.shortcut(key, preset, fast),
        }
    }

    fn is_fast(&self) -> bool {
        !self.settings.shortcut("fast", &["*"], false).is_empty()
    }

    pub fn inits_fast(&self) -> bool {
        let chosen = self.shortcut("fast-init", &["*"], self.is_fast());
        !chosen.is_empty()
    }

    pub fn for_run(&self) -> RunOptions {
        let fast = self.is_fast();
        let shortcut = |key, preset: &[&str]| self.shortcut(key, preset, fast);
        let look_ups = Vec::from_iter(known_providers::look_ups());
        RunOptions {
            no_cache: self.no_cache,
            no_trim: self.no_trim,
            no_api_requests: self.no_api_requests,
            quiet: self.summary == SummaryWhen::Never,
            no_profile: self.profile.as_deref() == Some(Path::new("/dev/null")),
            bypass: self.bypass.clone(),
            fast: FastOptions {
                read_ahead: shortcut("read-ahead", &["*"]),
                merge_reads: shortcut("merge-reads", &look_ups),
                split_sets: shortcut("split-sets", &["*"]),
                fast_apply: self.shortcut("fast-apply", &["*"], false),
                relay_provisioners: !shortcut("relay-provisioners", &["*"]).is_empty(),
                limits: self.limit.clone(),
                shared_limits: self.shared_limit.clone(),
                max_processes: self.max_processes,
                reuse_reads: self.reuse_reads.unwrap_or_default(),
            },
            cache: CacheOptions {
                verify: self.verify,
                trusted: shortcut("trust-cache", &["*"]),
                plan_types: self.cache_plan.clone(),
                excluded: self.cache_exclude.clone(),
                ignored_variables: self.cache_ignore_env.clone(),
                credential_variables: self.cache_credential_env.clone(),
            },
        }
    }
}
