//! Finds the state and the profiles that say how many instances there are.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;
use std::time::Duration;

use anyhow::bail;
use tfrelay_fix::InstanceCounts;
use tfrelay_platform::Environment;
use tfrelay_profile::Command;
use tfrelay_report::{Catalogue, Pick};
use tfrelay_run::profiles::{Profiles, await_end};
use tfrelay_workspace::{self as workspace, CommandLine, Invocation};

use crate::cli::cores::CORES;
use crate::cli::options::GlobalOptions;
use crate::cli::output::warn;
use crate::cli::server::block_on;
use crate::wrapper::locate;

const PULL_DEADLINE: Duration = Duration::from_secs(60);

pub fn add_profile(counts: &mut InstanceCounts, path: &Path) {
    await_end(path);
    if let Ok(file) = File::open(path) {
        counts.add_profile(BufReader::new(file));
    }
}

/// The larger of what the state and the last plan or apply have.
pub fn known(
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
