//! `tfrelay doctor`: what would be relayed, trimmed and cached here, and why not. It runs neither
//! core nor a provider.

mod notes;
mod refresh;
mod terragrunt;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::builder::FalseyValueParser;

use self::notes::Notes;
use self::terragrunt::Unit;
use super::arguments::Options;
use super::output::{mebibytes, print};
use super::{CORES, block_on, connect};
use crate::cache::{self, Store, StoreSettings, housekeeping};
use crate::environment::Environment;
use crate::profile::RemoteState;
use crate::run::reattach::Entries;
use crate::run::{RunOptions, check_package};
use crate::workspace::{self, CommandLine, DirectReason, Invocation, Workspace};
use crate::wrapper::locate;

#[derive(clap::Args)]
pub struct DoctorArguments {
    /// The core to look for [default: terraform, else tofu]
    core: Option<OsString>,
    /// List the environment variables that are part of cache keys
    #[arg(long, env = "TFRELAY_VARIABLES", value_parser = FalseyValueParser::new())]
    variables: bool,
}

pub fn run(
    options: &mut Options,
    arguments: DoctorArguments,
    mut environment: Environment,
) -> anyhow::Result<ExitCode> {
    let (mut notes, directory) = (Notes::default(), std::env::current_dir()?);
    notes.lists_variables = arguments.variables;
    let unit = Unit::at(&directory, &environment);
    let names = match (arguments.core, &unit) {
        (Some(core), _) => vec![core],
        (None, Some(_)) => Unit::cores(&environment),
        (None, None) => CORES.map(OsString::from).into(),
    };
    let program = find_core(&mut notes, &names, &environment, &directory);
    describe_settings(&mut notes, options, &directory);
    if options.server.is_some() {
        match block_on(connect(options))? {
            Ok(_) => notes.add(
                "server",
                "healthy; its own cache settings apply, not those below",
            ),
            Err(error) => notes.fault(
                format!("{error}; commands would run without it"),
                "Start `tfrelay serve --socket` at that path, or leave --server out.",
            ),
        }
    }
    let (run_options, settings) = (options.for_run(), options.store(&environment)?);
    let store = (!run_options.no_cache)
        .then(|| Store::open(settings.clone(), 0))
        .transpose()?;
    match &store {
        Some(store) => describe_cache(&mut notes, store, &settings, &run_options, &environment)?,
        None => notes.add(
            "cache",
            "--no-cache is set, so nothing is cached or trimmed",
        ),
    }
    let entries = Entries::take_users(&mut environment).unwrap_or_default();
    for debugged in entries.debugged() {
        let address = debugged.address;
        let text = format!("{address} is under your debugger: traced, never cached");
        notes.add("provider", text);
    }

    let outlook = match unit.map_or(Some(directory.clone()), |unit| unit.working_directory) {
        _ if options.disable => "--disable is set, so every command runs direct".into(),
        None => "Terragrunt hasn't initialised this unit; `terragrunt init` lets doctor check its \
                 providers"
            .into(),
        Some(working_directory) => {
            if working_directory != directory {
                let place = working_directory.display();
                notes.add("unit", format!("Terragrunt runs core in {place}"));
            }
            let invocation = Invocation {
                program,
                arguments: Vec::new(),
                directory: working_directory,
                environment,
            };
            describe_commands(&mut notes, invocation, &run_options, store.as_deref())
        }
    };
    print(notes.text(&outlook))?;
    Ok(ExitCode::from(u8::from(notes.is_faulty())))
}

fn find_core(
    notes: &mut Notes,
    names: &[OsString],
    environment: &Environment,
    directory: &Path,
) -> PathBuf {
    let mut found = names.iter();
    let program = found.find_map(|name| locate(name, environment, directory, false));
    match &program {
        Some(path) => notes.add("core", path.to_string_lossy()),
        None => notes.fault(
            format!("{} is not on PATH", names.join(" or ".as_ref()).display()),
            "Install it, or give its path: tfrelay doctor PATH.",
        ),
    }
    program.unwrap_or("core".into())
}

fn describe_settings(notes: &mut Notes, options: &mut Options, directory: &Path) {
    let settings = match options.settle(directory) {
        Ok(settings) => settings,
        Err(error) => {
            return notes.fault(
                error,
                "Mend the file. Until then, each command that would be relayed fails.",
            );
        }
    };
    let (set, unset): (Vec<_>, Vec<_>) = settings.iter().partition(|it| it.source.rank() > 0);
    set.iter()
        .for_each(|setting| notes.add("setting", setting.to_string()));
    let unset = unset
        .iter()
        .map(|setting| setting.key)
        .filter(|key| !key.starts_with("no-"));
    let unset = Vec::from_iter(unset).join(", ");
    if !unset.is_empty() {
        notes.add("not set", unset);
    }
}

/// Returns which commands would be relayed, for the verdict.
fn describe_commands(
    notes: &mut Notes,
    mut invocation: Invocation,
    options: &RunOptions,
    store: Option<&Store>,
) -> String {
    let (mut packages_pass, mut relayed, mut direct) = (None, Vec::new(), Vec::new());
    for command in ["validate", "plan", "apply"] {
        invocation.arguments = vec![command.into()];
        let command_line = CommandLine::parse(&invocation);
        match workspace::inspect(&invocation, command_line, options.choices()) {
            Err(reason) if reason.is_fault() => notes.fault(&reason, next_step(&reason)),
            Err(reason) => notes.add(command, format!("runs direct: {reason}")),
            Ok(workspace) => {
                let environment = &invocation.environment;
                let describe =
                    || describe_providers(notes, &workspace, store, options, environment);
                if *packages_pass.get_or_insert_with(describe) {
                    let trimming = describe_trimming(&workspace, options);
                    notes.add(command, format!("relayed, {trimming}"));
                    if command == "plan" {
                        notes.add("refresh", refresh::describe(&workspace, &invocation));
                    }
                    relayed.push(command);
                    continue;
                }
            }
        }
        direct.push(command);
    }
    match (relayed.join(", "), direct.join(", ")) {
        (relayed, _) if direct.is_empty() => format!("tfrelay would relay {relayed}"),
        (_, direct) if relayed.is_empty() => format!("{direct} would run direct"),
        (relayed, direct) => format!("tfrelay would relay {relayed}; {direct} would run direct"),
    }
}

fn next_step(reason: &DirectReason) -> &'static str {
    match reason {
        DirectReason::ReattachVariable => "Unset it, or copy it again from the provider's output.",
        DirectReason::Unreadable { .. } => "Check that file's permissions and encoding.",
        DirectReason::ModuleNotInstalled(_) | DirectReason::PackageNotInstalled(_) => {
            "Run `init` here."
        }
        DirectReason::Constraint(_) => "Run `init -upgrade`, or loosen the constraint.",
        _ => "Run `validate`, which shows what is wrong there.",
    }
}

fn describe_cache(
    notes: &mut Notes,
    store: &Store,
    settings: &StoreSettings,
    options: &RunOptions,
    environment: &Environment,
) -> anyhow::Result<()> {
    let (directory, used) = (
        settings.directory.display(),
        housekeeping::usage(&settings.directory).unwrap_or_default(),
    );
    match store.local_problem() {
        None => notes.add(
            "cache",
            format!(
                "{directory}, {} of {}",
                mebibytes(used.bytes),
                mebibytes(settings.size_limit)
            ),
        ),
        Some(problem) => notes.fault(
            format!("{directory}: {problem}"),
            "Point --cache-dir at a directory of your own, and set TFRELAY_CACHE_SECRET if your \
             home is read-only.",
        ),
    }
    match (&settings.secret, &settings.key_file) {
        (None, Some(file)) => notes.add("key", file.to_string_lossy()),
        (None, None) => {}
        (Some(_), _) => notes.add("key", "from TFRELAY_CACHE_SECRET"),
    }
    if let Some(remote) = block_on(store.try_remote())? {
        match remote.state {
            RemoteState::Fine if remote.read_only => notes.add("remote", "answers; used read-only"),
            RemoteState::Fine => notes.add("remote", "answers"),
            // So does a store that two teams share, each with its own secret.
            state @ RemoteState::OtherSecret => {
                notes.add("remote", format!("answers, and {state}"))
            }
            state => notes.fault(
                format!("the remote cache {state}"),
                "Mend that, or leave --remote-cache out. Runs still work without it.",
            ),
        }
    }
    let list = |globs: &[String], none: &str| {
        if globs.is_empty() {
            none.into()
        } else {
            globs.join(", ")
        }
    };
    let plans = list(&options.cache.plan_types, "no type (see --cache-plan)");
    notes.add(
        "cached",
        format!(
            "schemas and validation; plans of {plans}; excluded: {}",
            list(&options.cache.excluded, "nothing")
        ),
    );
    let inputs = cache::input_variables(environment, &options.cache);
    let inputs = match notes.lists_variables {
        true => format!(
            "these variables, whose change costs a miss until a provider is known to ignore them \
             (see --cache-ignore-env): {}",
            list(&inputs, "none")
        ),
        false => format!("{} variables, which --variables lists", inputs.len()),
    };
    notes.add("keyed by", inputs);
    Ok(())
}

/// Whether every package passes.
fn describe_providers(
    notes: &mut Notes,
    workspace: &Workspace,
    store: Option<&Store>,
    options: &RunOptions,
    environment: &Environment,
) -> bool {
    for (address, reason) in &workspace.left_to_core {
        notes.add("provider", format!("{address} is left to core: {reason}"));
    }
    if workspace.providers.is_empty() && workspace.left_to_core.is_empty() {
        notes.add("provider", "none is locked here; `init` installs them");
    }
    let mut pass = true;
    for provider in &workspace.providers {
        match check_package(provider, store) {
            Ok(_) => {
                let (address, version) = (&provider.address, &provider.version);
                notes.add(
                    "provider",
                    format!("{address} {version} passes the lock file's checks"),
                );
            }
            Err(error) => {
                let next_step = "Delete .terraform/providers and run `init` again. If the lock \
                                 file is from another platform, run `providers lock`.";
                notes.fault(error, next_step);
                pass = false;
            }
        }
    }
    pass
}

fn describe_trimming(workspace: &Workspace, options: &RunOptions) -> String {
    match &workspace.types {
        _ if options.no_trim || options.no_cache => "with whole schemas, as you asked".into(),
        Err(reason) => format!("with whole schemas: {reason}"),
        Ok(types) if workspace.state.is_remote() => {
            format!(
                "large schemas trimmed to the types in use ({} named, and those that `state pull` shows)",
                types.len()
            )
        }
        Ok(types) => format!(
            "schemas trimmed to the types in use ({} named, and the state's)",
            types.len()
        ),
    }
}
