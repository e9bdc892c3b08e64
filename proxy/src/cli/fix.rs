//! `tfrelay fix`: finds the instance counts, and prints, writes or proves the patch.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{BufReader, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use tfrelay_fix::{
    FixError, InstanceCounts, Patch, PlanCommand, Scope, SourceTree, UNSAFE_DIFFERENCES,
};
use tfrelay_platform::{Environment, signals};
use tfrelay_profile::{Command, Header};
use tfrelay_report::{Catalogue, Pick, printable};
use tfrelay_run::profiles::{Profiles, await_end};
use tfrelay_workspace::{self as workspace, CommandLine, Invocation};

use super::cores::CORES;
use super::options::GlobalOptions;
use super::output::{self, warn};
use super::server::block_on;
use crate::wrapper::locate;

/// As for a regression: 1 is an error, and 2 is `-detailed-exitcode`'s "changes".
const FIXABLE: u8 = 3;
const PULL_DEADLINE: Duration = Duration::from_secs(60);
const MOST_DIFFERENCES: usize = 20;

#[derive(clap::Args)]
pub struct FixArguments {
    /// The root module [default: .]
    #[arg(conflicts_with = "prove")]
    directory: Option<PathBuf>,
    /// Edit the files instead of printing a diff
    #[arg(long, conflicts_with = "check")]
    write: bool,
    /// Plan, edit and plan again, and keep the edits only if the plans are the same
    #[arg(long, conflicts_with = "check")]
    prove: bool,
    /// Exit with 3 if there is something to fix
    #[arg(long)]
    check: bool,
    /// Take every match, however few instances it has
    #[arg(long)]
    all: bool,
    /// Also check the conditions of many instances in one terraform_data
    #[arg(long = "unsafe")]
    with_unsafe: bool,
    /// For --prove, such as: terraform plan -var-file=prod.tfvars
    #[arg(last = true, requires = "prove", value_name = "PLAN COMMAND")]
    plan: Vec<OsString>,
}

pub fn run(
    options: &GlobalOptions,
    arguments: FixArguments,
    environment: Environment,
) -> anyhow::Result<ExitCode> {
    if arguments.prove {
        return prove(&arguments, environment);
    }
    let directory = arguments.directory.as_deref().unwrap_or(Path::new("."));
    let tree = read_tree(directory, &environment)?;
    let with_unsafe = arguments.with_unsafe;
    let mut patch = Patch::of(
        &tree,
        Scope {
            counts: None,
            with_unsafe,
        },
    )?;
    if !arguments.all && !patch.remarks.is_empty() {
        let counts = counts(options, &directory.canonicalize()?, environment)?;
        patch = Patch::of(
            &tree,
            Scope {
                counts: Some(&counts),
                with_unsafe,
            },
        )?;
    }
    if arguments.write {
        // No signal may come between one file and the next.
        block_on(async { signals::Signals::catch().map(|_held| patch.write()) })???;
    } else {
        print_diff(&patch)?;
    }
    explain(&patch);
    match (patch.files(), arguments.write) {
        (0, _) => warn("nothing to fix"),
        (count, true) => warn(format_args!("changed {}", files(count))),
        (count, false) => {
            warn(format_args!(
                "would change {}; pass --write, or --prove -- terraform plan",
                files(count)
            ));
            // Git silently skips a file outside the directory that it runs in.
            let here = std::env::current_dir()?;
            let is_in_checkout =
                patch.base().join(".git").exists() && here.starts_with(patch.base());
            if !patch.is_within(&here) || !(is_in_checkout || patch.base() == here) {
                warn(format_args!(
                    "to use the diff, run `git apply` in {}",
                    patch.base().display()
                ));
            }
        }
    }
    Ok(if arguments.check && patch.files() > 0 {
        FIXABLE.into()
    } else {
        ExitCode::SUCCESS
    })
}

/// The safe rewrites that pay by these profiles, for the root modules that are still where they ran.
pub fn diff_for(profiles: &[PathBuf]) -> String {
    let mut roots = BTreeMap::<_, InstanceCounts>::new();
    for path in profiles {
        let header = File::open(path).ok().and_then(Header::read);
        if let Some(header) = header.filter(|it| Path::new(&it.directory).is_absolute()) {
            add_profile(roots.entry(header.directory).or_default(), path);
        }
    }
    // Units may share a module, whose files are shown once.
    let mut diffs = BTreeMap::new();
    for (root, counts) in roots.iter().filter(|(_, counts)| !counts.is_empty()) {
        let scope = Scope {
            counts: Some(counts),
            with_unsafe: false,
        };
        if let Ok(tree) = read_tree(root.as_ref(), &Environment::current())
            && let Ok(patch) = Patch::of(&tree, scope)
        {
            diffs.extend(patch.diffs().map(|(path, diff)| (path.to_owned(), diff)));
        }
    }
    diffs.into_values().collect()
}

fn read_tree(directory: &Path, environment: &Environment) -> Result<SourceTree, FixError> {
    let data_directory = environment
        .get_os("TF_DATA_DIR")
        .unwrap_or(".terraform".as_ref());
    SourceTree::read(directory, data_directory.as_ref())
}

fn add_profile(counts: &mut InstanceCounts, path: &Path) {
    await_end(path);
    if let Ok(file) = File::open(path) {
        counts.add_profile(BufReader::new(file));
    }
}

/// The larger of what the state and the last plan or apply have.
fn counts(
    options: &GlobalOptions,
    directory: &Path,
    environment: Environment,
) -> anyhow::Result<InstanceCounts> {
    let mut counts = InstanceCounts::default();
    let kept = Profiles::inside(&options.cache_directory()).newest_first();
    let catalogue = Catalogue::below(directory, kept);
    let runs = catalogue
        .matching(&Pick::default())
        .into_iter()
        .map(|(_, run)| run);
    let runs = Vec::from_iter(runs.filter(|run| run.header.unit() == directory));
    // The apply of a saved plan shows only the instances that it changes.
    for command in [Command::Plan, Command::Apply] {
        if let Some(run) = runs.iter().find(|run| run.header.command() == command) {
            add_profile(&mut counts, &run.name.path);
        }
    }
    let last_core = runs.first().map(|run| &*run.header.core);
    let state = read_state(directory, last_core, environment, &mut counts);
    match state {
        Err(error) if counts.is_empty() => warn(format_args!("the state can't be read: {error}")),
        Err(error) => warn(format_args!(
            "going by the last run alone, as the state can't be read: {error}"
        )),
        Ok(()) => {}
    }
    if counts.is_empty() {
        bail!(
            "neither a state nor a recorded run says how many instances there are\nhint: run `tfrelay terraform plan` first, or pass --all to take every match"
        );
    }
    Ok(counts)
}

fn read_state(
    directory: &Path,
    last_core: Option<&str>,
    environment: Environment,
    counts: &mut InstanceCounts,
) -> anyhow::Result<()> {
    let lock = std::fs::read_to_string(directory.join(".terraform.lock.hcl")).unwrap_or_default();
    let initialiser = lock.contains("tofu init").then_some("tofu");
    let mut names = last_core.into_iter().chain(initialiser).chain(CORES);
    // Only a remote state needs the program.
    let program = names.find_map(|name| locate(name.as_ref(), &environment, directory, false));
    let invocation = Invocation {
        program: program.unwrap_or(CORES[0].into()),
        arguments: vec!["plan".into()],
        directory: directory.into(),
        environment,
    };
    let inspected = workspace::inspect(
        &invocation,
        CommandLine::parse(&invocation),
        Default::default(),
    )?;
    let summary = block_on(inspected.state.read(&invocation, PULL_DEADLINE, true))??;
    match summary.text {
        Some(text) => counts.add_state(&String::from(text)),
        None if summary.objects > 0 => bail!("it is too large"),
        None => {}
    }
    Ok(())
}

fn prove(arguments: &FixArguments, environment: Environment) -> anyhow::Result<ExitCode> {
    let (name, words) = arguments.plan.split_first().ok_or(FixError::NotAPlan)?;
    if Path::new(name).ends_with(super::terragrunt::NAME) {
        bail!(
            "--prove can't run Terragrunt, which plans a copy of the files\nhint: run it in the module, with terraform or tofu"
        );
    }
    let directory = std::env::current_dir()?;
    let program = locate(name, &environment, &directory, false);
    let program = program.with_context(|| {
        format!("{name:?} is not on PATH\nhint: write `tfrelay fix --prove -- terraform plan`")
    })?;
    let command = PlanCommand::new(program.clone(), words, environment.clone())?;
    let invocation = Invocation {
        program,
        arguments: words.into(),
        directory,
        environment,
    };
    let tree = read_tree(
        &CommandLine::parse(&invocation).directory,
        &invocation.environment,
    )?;
    signals::keep_exit_statuses();
    let choices = (arguments.all, arguments.with_unsafe);
    let proof = match block_on(tfrelay_fix::prove(&tree, &command, choices, |step| {
        warn(step)
    }))? {
        Ok(proof) => proof,
        Err(error) => return Err(detail(error)),
    };
    print_diff(&proof.patch)?;
    explain(&proof.patch);
    let Some([before, after]) = proof.times.map(|times| times.map(|it| it.as_secs_f64())) else {
        warn("nothing to fix");
        return Ok(ExitCode::SUCCESS);
    };
    let but = if proof.patch.is_unsafe() {
        ", but for the conditions that moved"
    } else {
        ""
    };
    warn(format_args!(
        "the changes, outputs, checks and dependencies are the same{but}"
    ));
    let changed = files(proof.patch.files());
    warn(format_args!(
        "changed {changed}; the plan took {before:.1} s before and {after:.1} s after"
    ));
    Ok(ExitCode::SUCCESS)
}

/// Prints what stands behind a failed proof.
fn detail(error: FixError) -> anyhow::Error {
    let (cause, end) = match &error {
        FixError::NotRestored { cause, .. } => (&**cause, ""),
        FixError::Differs(_) => (
            &error,
            ", so the files are as they were\nhint: a value that changes on every plan, such as a data source's, also does this",
        ),
        FixError::CoreFailed { .. } | FixError::Interrupted(_) => {
            (&error, ", so the files are as they were")
        }
        _ => (&error, ""),
    };
    match cause {
        FixError::CoreFailed { diagnostics, .. } => output::summary(|_| plain(diagnostics)),
        FixError::Differs(differences) => {
            for difference in differences.iter().take(MOST_DIFFERENCES) {
                warn(format_args!("differs: {difference}"));
            }
            if differences.len() > MOST_DIFFERENCES {
                warn(format_args!(
                    "and {} more",
                    differences.len() - MOST_DIFFERENCES
                ));
            }
        }
        FixError::Interrupted(signal) => {
            warn(format_args!("{error}{end}"));
            signals::die_of(*signal);
        }
        _ => {}
    }
    anyhow!("{error}{end}")
}

fn print_diff(patch: &Patch) -> anyhow::Result<()> {
    match std::io::stdout().is_terminal() {
        true => output::print(plain(&patch.diff())),
        false => output::print(patch.diff()),
    }
}

/// Keeps lines and tabs, and no other control character.
fn plain(text: &str) -> String {
    let line = |line: &str| Vec::from_iter(line.split('\t').map(printable)).join("\t") + "\n";
    text.lines().map(line).collect()
}

fn explain(patch: &Patch) {
    patch.remarks.iter().for_each(warn);
    match patch.small {
        0 => {}
        1 => warn("1 match has too few instances to pay; --all takes it too"),
        small => warn(format_args!(
            "{small} matches have too few instances to pay; --all takes them too"
        )),
    }
    if patch.is_unsafe() {
        warn(UNSAFE_DIFFERENCES);
    }
}

fn files(count: usize) -> String {
    format!("{count} file{}", if count == 1 { "" } else { "s" })
}
