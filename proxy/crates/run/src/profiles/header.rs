//! A profile's first record: which run this is.

use std::num::NonZero;
use std::path::Path;

use tfrelay_cache::StoreSettings;
use tfrelay_platform::Environment;
use tfrelay_platform::process::ancestor_named;
use tfrelay_profile::{self as profile, Header, Launcher, Settings};
use tfrelay_workspace::terragrunt::unit_of_download;
use tfrelay_workspace::{CommandLine, Invocation};

use super::now_ms;
use crate::RunOptions;

pub fn header(invocation: &Invocation, command_line: &CommandLine) -> Header {
    let core = invocation.program.file_name().unwrap_or_default();
    Header {
        format: profile::FORMAT.into(),
        version: profile::VERSION,
        tfrelay: env!("CARGO_PKG_VERSION").into(),
        started_unix_ms: now_ms(),
        core: core.to_string_lossy().into(),
        command: command_line.command.to_string(),
        directory: command_line.directory.to_string_lossy().into(),
        parallelism: command_line.parallelism,
        ..Header::default()
    }
}

/// Adds what only a profile needs. `process` is core, or will become or start it.
pub fn in_context(header: Header, environment: &Environment, process: Option<u32>) -> Header {
    let directory = Path::new(&header.directory);
    let directory = directory.canonicalize().unwrap_or(directory.into());
    let terragrunt = process.and_then(|id| ancestor_named(id, "terragrunt"));
    let mut header = Header {
        directory: directory.to_string_lossy().into(),
        workspace: workspace(environment, &directory),
        process: std::process::id(),
        cpus: std::thread::available_parallelism().map_or(0, NonZero::get) as u32,
        memory_bytes: tfrelay_platform::limits::most_memory().unwrap_or(0),
        launcher: terragrunt.map(|process| Launcher {
            id: process.identity,
            unit: unit_of_download(&directory).map(|it| it.to_string_lossy().into()),
            directory: process.directory.to_string_lossy().into(),
        }),
        ..header
    };
    header.repository_path = repository_path(header.unit());
    header
}

/// `store` is none when a server holds the cache.
pub fn settings(options: &RunOptions, store: Option<&StoreSettings>) -> Settings {
    let fast = &options.fast;
    let [read_ahead, no_read_ahead] = fast.read_ahead.patterns();
    let [merge_reads, no_merge_reads] = fast.merge_reads.patterns();
    let [split_sets, no_split_sets] = fast.split_sets.patterns();
    let [trust_cache, no_trust_cache] = options.cache.trusted.patterns();
    Settings {
        trust_cache,
        no_trust_cache,
        read_ahead,
        no_read_ahead,
        merge_reads,
        no_merge_reads,
        split_sets,
        no_split_sets,
        limits: fast.limits.iter().map(ToString::to_string).collect(),
        shared_limits: fast.shared_limits.iter().map(ToString::to_string).collect(),
        reuse_reads_seconds: fast.reuse_reads.as_secs(),
        no_cache: options.no_cache,
        no_trim: options.no_trim,
        verify: options.cache.verify,
        cache_plan: options.cache.plan_types.clone(),
        cache_exclude: options.cache.excluded.clone(),
        cache_ignore_env: options.cache.ignored_variables.clone(),
        fast_apply: !fast.fast_apply.is_empty(),
        max_processes: fast.max_processes.map_or(0, |it| it.get() as u32),
        server: store.is_none(),
        cache_secret: store.is_some_and(|store| store.secret.is_some()),
        remote_cache: store.is_some_and(|store| store.remote.is_some()),
    }
}

fn workspace(environment: &Environment, directory: &Path) -> String {
    let selected = || {
        let data = environment.get_os("TF_DATA_DIR");
        let data = directory.join(data.unwrap_or(".terraform".as_ref()));
        let path = data.join("environment");
        // Reading a pipe could hang the command.
        let facts = path.metadata().ok()?;
        (facts.is_file() && facts.len() < 4096).then(|| std::fs::read_to_string(path).ok())?
    };
    let name = environment.get("TF_WORKSPACE").map(String::from);
    let name = name.or_else(selected).unwrap_or_default();
    match name.trim() {
        "" => "default".into(),
        name => name.into(),
    }
}

fn repository_path(unit: &Path) -> Option<String> {
    let top = unit.ancestors().find(|path| path.join(".git").exists())?;
    Some(unit.strip_prefix(top).ok()?.to_string_lossy().into())
}
