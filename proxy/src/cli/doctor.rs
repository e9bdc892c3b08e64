//! `tfrelay doctor`: what would be relayed, trimmed and cached here, and why not. It runs neither
//! core nor a provider.

use std::ffi::OsString;
use std::process::ExitCode;

use super::arguments::Options;
use super::output::{mebibytes, print};
use super::{CORES, block_on, connect};
use crate::cache::{self, Store, StoreSettings, housekeeping};
use crate::environment::Environment;
use crate::profile::RemoteState;
use crate::run::reattach::Entries;
use crate::run::{RunOptions, check_package};
use crate::workspace::{self, CommandLine, Invocation, Workspace};
use crate::wrapper::locate;

#[derive(Default)]
struct Notes {
    text: String,
    /// Something is broken, as opposed to left to core by design.
    faulty: bool,
}

impl Notes {
    fn add(&mut self, subject: &str, text: impl AsRef<str>) {
        let first = format!("{subject:<10}");
        let layout = textwrap::Options::new(80)
            .initial_indent(&first)
            .subsequent_indent("          ")
            .break_words(false);
        let text: String = text
            .as_ref()
            .chars()
            .map(|c| if c.is_control() { ' ' } else { c })
            .collect();
        self.text += &textwrap::fill(
            &text,
            layout.word_splitter(textwrap::WordSplitter::NoHyphenation),
        );
        self.text.push('\n');
    }

    fn fault(&mut self, subject: &str, text: impl AsRef<str>) {
        self.faulty = true;
        self.add(subject, format!("PROBLEM: {}", text.as_ref()));
    }
}

pub fn run(
    options: &Options,
    core: Option<OsString>,
    mut environment: Environment,
) -> anyhow::Result<ExitCode> {
    let (mut notes, directory) = (Notes::default(), std::env::current_dir()?);
    let names = core.map_or(CORES.map(OsString::from).into(), |core| vec![core]);
    let program = names
        .iter()
        .find_map(|name| locate(name, &environment, &directory, false));
    match &program {
        Some(path) => notes.add("core", path.to_string_lossy()),
        None => notes.fault(
            "core",
            format!("{} is not on PATH", names.join(" or ".as_ref()).display()),
        ),
    }
    if options.disable {
        notes.add("relay", "--disable is set, so every command runs direct");
    }
    if options.server.is_some() {
        match block_on(connect(options))? {
            Ok(_) => notes.add(
                "server",
                "healthy; its own cache settings apply, not those below",
            ),
            Err(error) => notes.fault("server", format!("{error}; commands would run without it")),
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

    for debugged in Entries::take_users(&mut environment)
        .unwrap_or_default()
        .debugged()
    {
        notes.add(
            "provider",
            format!(
                "{} is under your debugger: traced, never cached",
                debugged.address
            ),
        );
    }
    let mut invocation = Invocation {
        program: program.unwrap_or("core".into()),
        arguments: Vec::new(),
        directory,
        environment,
    };
    let mut packages_pass = None;
    for command in ["validate", "plan", "apply"] {
        invocation.arguments = vec![command.into()];
        match workspace::inspect(
            &invocation,
            CommandLine::parse(&invocation),
            &run_options.bypass,
        ) {
            Err(reason) if reason.is_fault() => {
                notes.fault(command, format!("runs direct: {reason}"))
            }
            Err(reason) => notes.add(command, format!("runs direct: {reason}")),
            Ok(workspace)
                if *packages_pass.get_or_insert_with(|| {
                    let (store, options) = (store.as_deref(), &run_options);
                    describe_providers(
                        &mut notes,
                        &workspace,
                        store,
                        options,
                        &invocation.environment,
                    )
                }) =>
            {
                notes.add(
                    command,
                    format!("relayed, {}", describe_trimming(&workspace, &run_options)),
                );
            }
            Ok(_) => notes.add(command, "runs direct, since a package fails its check"),
        }
    }
    print(&notes.text)?;
    Ok(ExitCode::from(u8::from(notes.faulty)))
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
        Some(problem) => notes.fault("cache", format!("{directory}: {problem}")),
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
            state => notes.fault("remote", format!("the remote cache {state}")),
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
    let inputs = list(&cache::input_variables(environment, &options.cache), "none");
    notes.add(
        "keyed by",
        format!("these variables, whose change costs a miss until a provider is known to ignore them (see --cache-ignore-env): {inputs}"),
    );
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
            Ok(package) => {
                let (address, version) = (&provider.address, &provider.version);
                notes.add(
                    "provider",
                    format!("{address} {version} passes the lock file's checks"),
                );
                let idle = store.map(|store| {
                    cache::idle_variables(store, &package.hash.0, environment, &options.cache)
                });
                if let Some(idle) = idle.filter(|idle| !idle.is_empty()) {
                    let idle = idle.join(", ");
                    notes.add(
                        "learned",
                        format!("until it is configured, {address} ignores the values of {idle}"),
                    );
                }
            }
            Err(error) => {
                notes.fault("provider", error.to_string());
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
