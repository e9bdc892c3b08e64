//! `tfrelay doctor`: what would be relayed, trimmed and cached here, and why not. It runs neither
//! core nor a provider.

mod diagnosis;
mod refresh;
mod terragrunt;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use tfrelay_cache::{self as cache, CacheOptions, Ledger, Store, StoreSettings, housekeeping};
use tfrelay_platform::Environment;
use tfrelay_profile::RemoteState;
use tfrelay_run::reattach::ReattachProviders;
use tfrelay_run::{RunOptions, check_package};
use tfrelay_workspace::{self as workspace, CommandLine, DirectReason, Invocation, Workspace};

use self::diagnosis::Diagnosis;
use self::terragrunt::TerragruntUnit;
use super::cores::CORES;
use super::options::GlobalOptions;
use super::output::{mebibytes, print};
use super::server::{block_on, connect};
use super::settings::{file_keys, key_of};
use crate::wrapper::{CoreProgram, core_will_be_seen, locate};

#[derive(clap::Args)]
pub struct DoctorArguments {
    /// The core to look for [default: terraform, else tofu]
    core: Option<OsString>,
    /// List the environment variables that are part of cache keys
    #[arg(long)]
    variables: bool,
}

pub fn run(
    mut options: GlobalOptions,
    arguments: DoctorArguments,
    mut environment: Environment,
) -> anyhow::Result<ExitCode> {
    let (mut diagnosis, directory) = (Diagnosis::default(), std::env::current_dir()?);
    let unit = TerragruntUnit::at(&directory, &environment);
    let names = match (arguments.core, &unit) {
        (Some(core), _) => vec![core],
        (None, Some(_)) => TerragruntUnit::cores(&environment),
        (None, None) => CORES.map(OsString::from).into(),
    };
    let find = |name: &OsString| locate(name, &environment, &directory, false);
    let program = names.iter().find_map(find);
    match &program {
        Some(path) => diagnosis.add("core", path.to_string_lossy()),
        None => diagnosis.problem(
            format!("{} is not on PATH", names.join(" or ".as_ref()).display()),
            "Install it, or give its path: tfrelay doctor PATH.",
        ),
    }
    match options.with_file(&directory) {
        Ok(with_file) => options = with_file,
        Err(error) => diagnosis.problem(
            format!("{error:#}"),
            "Mend the file. Until then, each command that would be relayed fails.",
        ),
    }
    describe_links(&mut diagnosis, &environment, &directory);
    describe_settings(&mut diagnosis, &options);
    if options.server.is_some() {
        let healthy = "healthy; its own cache settings apply, not those below";
        match block_on(connect(&options))? {
            Ok(_) => diagnosis.add("server", healthy),
            Err(error) => diagnosis.problem(
                format!("{error}; commands would run without it"),
                "Start `tfrelay serve --socket` at that path, or leave --server out.",
            ),
        }
    }
    let (cache, settings) = (options.for_run().cache, options.store(&environment)?);
    let store = if options.no_cache {
        let text = "--no-cache is set, so nothing is cached or trimmed";
        diagnosis.add("cache", text);
        None
    } else {
        let store = Store::open(settings.clone(), 0)?;
        describe_store(&mut diagnosis, &store, &settings)?;
        if !options.for_run().fast.shared_limits.is_empty() {
            describe_sharing(&mut diagnosis, &store)?;
        }
        describe_caching(&mut diagnosis, &cache, &environment, arguments.variables);
        Some(store)
    };
    let entries = ReattachProviders::take_users(&mut environment).unwrap_or_default();
    for debugged in entries.debugged() {
        let address = debugged.address;
        let text = format!("{address} is under your debugger: traced, never cached");
        diagnosis.add("provider", text);
    }

    let summary = match unit.map_or(Some(directory.clone()), |unit| unit.working_directory) {
        _ if options.disable => "--disable is set, so every command runs direct".into(),
        None => {
            let warning = "no provider can be checked before `terragrunt init`";
            diagnosis.warnings.push(warning.into());
            "Terragrunt hasn't initialised this unit".into()
        }
        Some(directory) if !holds_configuration(&directory) => {
            diagnosis.problem(
                format!("{} holds no configuration", directory.display()),
                "Run doctor in a root module's directory, or in a Terragrunt unit's.",
            );
            "there is nothing to relay here".into()
        }
        Some(working_directory) => {
            if working_directory != directory {
                let place = working_directory.display();
                diagnosis.add("unit", format!("Terragrunt runs core in {place}"));
            }
            let invocation = Invocation {
                program: program.unwrap_or("core".into()),
                arguments: Vec::new(),
                directory: working_directory,
                environment,
            };
            describe_commands(&mut diagnosis, invocation, &options, store.as_deref())
        }
    };
    print(diagnosis.text(&summary))?;
    Ok(ExitCode::from(u8::from(diagnosis.has_problems())))
}

fn describe_links(diagnosis: &mut Diagnosis, environment: &Environment, directory: &Path) {
    let is_linked = |name: &OsStr| super::links::is_linked(name, environment, directory);
    let mut answers = Vec::from(CORES.map(|name| (name, is_linked(name.as_ref()))));
    if is_linked("terragrunt".as_ref()).is_some() {
        let named = environment.get_os("TG_TF_PATH").map(is_linked);
        // A unit may name either core.
        let all = answers.iter().flat_map(|(_, it)| *it).reduce(|a, b| a && b);
        answers.push(("terragrunt", named.unwrap_or(all)));
    }
    for (name, answer) in answers {
        let shadow = |name: &str| super::links::shadowed_by(name.as_ref(), environment, directory);
        let shadow = match name {
            "terragrunt" => CORES.into_iter().find_map(shadow),
            _ => shadow(name),
        };
        let text = match (answer, shadow) {
            (Some(true), _) => "goes through tfrelay".into(),
            (Some(false), Some(first)) => format!(
                "runs without tfrelay, since {} is put first on PATH, as by `mise exec`; run \
                 `tfrelay {name}` instead",
                first.display()
            ),
            (Some(false), None) => "runs without tfrelay; `tfrelay setup` changes that".into(),
            (None, _) => continue,
        };
        diagnosis.add("plain", format!("`{name}` {text}"));
    }
}

fn holds_configuration(directory: &Path) -> bool {
    let mut entries = directory.read_dir().into_iter().flatten().flatten();
    entries.any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        let name = name.strip_suffix(".json").unwrap_or(&name);
        name.ends_with(".tf") || name.ends_with(".tofu")
    })
}

fn describe_settings(diagnosis: &mut Diagnosis, options: &GlobalOptions) {
    let (definition, settings) = (GlobalOptions::definition(), &options.settings);
    for option in definition.get_arguments() {
        if let Some(setting) = settings.get(key_of(option)) {
            diagnosis.add("setting", setting.describe(option));
        }
    }
    let is_unset = |key: &&str| settings.get(key).is_none() && !key.starts_with("no-");
    let unset = Vec::from_iter(file_keys(&definition).filter(is_unset));
    if !unset.is_empty() {
        diagnosis.add("not set", unset.join(", "));
    }
}

/// Returns which commands would be relayed, for the verdict.
fn describe_commands(
    diagnosis: &mut Diagnosis,
    mut invocation: Invocation,
    given: &GlobalOptions,
    store: Option<&Store>,
) -> String {
    let options = &given.for_run();
    let read_ahead = given.shortcut("read-ahead", &["*"], true);
    let (mut packages_pass, mut relayed, mut direct) = (None, Vec::new(), Vec::new());
    // A core that is missing has been named as a problem.
    let program = &invocation.program;
    let seen = program
        .is_absolute()
        .then(|| core_will_be_seen(program, &CoreProgram::of(&invocation)));
    for command in ["validate", "plan", "apply"] {
        if let Some(Err(reason)) = &seen {
            diagnosis.add(command, format!("runs direct: {reason}"));
            direct.push(command);
            continue;
        }
        invocation.arguments = vec![command.into()];
        let command_line = CommandLine::parse(&invocation);
        match workspace::inspect(&invocation, command_line, options.choices()) {
            Err(reason) if reason.is_fault() => diagnosis.problem(&reason, next_step(&reason)),
            Err(reason) => diagnosis.add(command, format!("runs direct: {reason}")),
            Ok(workspace) => {
                let describe = || describe_providers(diagnosis, &workspace, store, options);
                if *packages_pass.get_or_insert_with(describe) {
                    let trimming = describe_trimming(&workspace, options);
                    diagnosis.add(command, format!("relayed, {trimming}"));
                    if command == "plan" {
                        let text = refresh::describe(&workspace, &invocation, &read_ahead)
                            .unwrap_or_else(|reason| format!("can't be read ahead: {reason}"));
                        diagnosis.add("refresh", text);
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

fn describe_store(
    diagnosis: &mut Diagnosis,
    store: &Store,
    settings: &StoreSettings,
) -> anyhow::Result<()> {
    let directory = settings.directory.display();
    let used = housekeeping::usage(&settings.directory).unwrap_or_default();
    let (used, limit) = (mebibytes(used.bytes), mebibytes(settings.size_limit));
    match store.local_problem() {
        None => diagnosis.add("cache", format!("{directory}, {used} of {limit}")),
        Some(problem) => diagnosis.problem(
            format!("{directory}: {problem}"),
            "Free some space, or point --cache-dir at a directory of your own. Set \
             TFRELAY_CACHE_SECRET if your home is read-only.",
        ),
    }
    match (&settings.secret, &settings.key_file) {
        (None, Some(file)) => diagnosis.add("key", file.to_string_lossy()),
        (None, None) => {}
        (Some(_), _) => diagnosis.add("key", "from TFRELAY_CACHE_SECRET"),
    }
    let Some(remote) = block_on(store.try_remote())? else {
        return Ok(());
    };
    match remote.state {
        RemoteState::Fine if remote.read_only => diagnosis.add("remote", "answers; used read-only"),
        RemoteState::Fine => diagnosis.add("remote", "answers"),
        // So does a store that two teams share, each with its own secret.
        state @ RemoteState::OtherSecret => {
            diagnosis.add("remote", format!("answers, and {state}"))
        }
        state => diagnosis.problem(
            format!("the remote cache {state}"),
            "Mend that, or leave --remote-cache out. Runs still work without it.",
        ),
    }
    Ok(())
}

fn describe_sharing(diagnosis: &mut Diagnosis, store: &Arc<Store>) -> anyhow::Result<()> {
    if let Some(problem) = block_on(async { Ledger::new(Some(store.clone())).problem().await })? {
        diagnosis.problem(
            format!("--shared-limit {problem}"),
            "Mend that, or give each run its part with --limit.",
        );
    }
    Ok(())
}

fn describe_caching(
    diagnosis: &mut Diagnosis,
    options: &CacheOptions,
    environment: &Environment,
    lists_variables: bool,
) {
    let mut kept = String::from("the schemas of known providers");
    if !options.trusted.is_empty() {
        let [trusted, _] = options.trusted.patterns();
        kept += &format!("; validations and schemas of {}", trusted.join(", "));
    }
    if !options.plan_types.is_empty() {
        kept += &format!("; plans of {}", options.plan_types.join(", "));
    }
    diagnosis.add("cached", kept);
    let names = cache::input_variables(environment, options);
    let inputs = match lists_variables {
        true => "these variables (see --cache-ignore-env): ".to_owned() + &names.join(", "),
        false => format!("{} variables, which --variables lists", names.len()),
    };
    diagnosis.add("keyed by", format!("with --trust-cache, {inputs}"));
}

/// Whether every package passes.
fn describe_providers(
    diagnosis: &mut Diagnosis,
    workspace: &Workspace,
    store: Option<&Store>,
    options: &RunOptions,
) -> bool {
    diagnosis.warnings.extend(options.unmatched(workspace));
    for (address, reason) in &workspace.left_to_core {
        diagnosis.add("provider", format!("{address} is left to core: {reason}"));
    }
    if workspace.providers.is_empty() && workspace.left_to_core.is_empty() {
        let mut blocks = workspace.blocks.iter();
        if blocks.any(|block| !block.provider.starts_with("terraform.io/builtin/")) {
            diagnosis.problem("no provider is locked here", "Run `init` here.");
            return false;
        }
        diagnosis.add("provider", "none is locked here");
    }
    let mut pass = true;
    for provider in &workspace.providers {
        if let Err(error) = check_package(provider, store) {
            let next_step = "Delete .terraform/providers and run `init` again. If the lock \
                             file is from another platform, run `providers lock`.";
            diagnosis.problem(error, next_step);
            pass = false;
        } else {
            let (address, version) = (&provider.address, &provider.version);
            let text = format!("{address} {version} passes the lock file's checks");
            diagnosis.add("provider", text);
        }
    }
    pass
}

fn describe_trimming(workspace: &Workspace, options: &RunOptions) -> String {
    match workspace.types.as_ref().map(|types| types.len()) {
        _ if options.no_trim || options.no_cache => "with whole schemas, as you asked".into(),
        Err(reason) => format!("with whole schemas: {reason}"),
        Ok(count) if workspace.state.is_remote() => format!(
            "large schemas trimmed to the types in use ({count} named, and those that `state pull` shows)"
        ),
        Ok(count) => {
            format!("schemas trimmed to the types in use ({count} named, and the state's)")
        }
    }
}
