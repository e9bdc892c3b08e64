//! `tfrelay fix`: prints, writes or proves the patch.

mod counts;
mod proof;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use tfrelay_fix::{FixError, InstanceCounts, Patch, Scope, SourceTree, UNSAFE_DIFFERENCES};
use tfrelay_platform::{Environment, signals};
use tfrelay_profile::Header;
use tfrelay_report::printable;

use super::options::GlobalOptions;
use super::output::{self, warn};
use super::server::block_on;

/// As for a regression: 1 is an error, and 2 is `-detailed-exitcode`'s "changes".
const FIXABLE: u8 = 3;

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
        return proof::run(&arguments, environment);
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
        let counts = counts::known(options, &directory.canonicalize()?, environment)?;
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
            counts::add_profile(roots.entry(header.directory).or_default(), path);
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
