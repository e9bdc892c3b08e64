//! `tfrelay terragrunt ...`: puts links first on Terragrunt's `PATH`, so that each unit still picks
//! its own core, and sums up all the units.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::time::UNIX_EPOCH;

use anyhow::Context;
use tfrelay_platform::{Environment, create_private_directory};
use tfrelay_provider::Host;
use tfrelay_report::summary_of_many;
use tfrelay_run::profiles::{Profiles, await_end};
use tfrelay_workspace::Invocation;

use super::options::{GlobalOptions, SummaryWhen};
use super::{links, output, wrap};
use crate::wrapper::{Wrapper, locate, run_to_end};

pub const NAME: &str = "terragrunt";

pub fn run(
    options: &GlobalOptions,
    mut words: Vec<OsString>,
    mut environment: Environment,
) -> anyhow::Result<ExitCode> {
    let (name, directory) = (words.remove(0), std::env::current_dir()?);
    let Some(program) = locate(&name, &environment, &directory, false) else {
        output::warn("error: can't find terragrunt on PATH");
        return Ok(wrap::NOT_FOUND.into());
    };
    for (name, value) in options.settings.variables(&GlobalOptions::definition())? {
        environment.set(&name, value);
    }
    let mut invocation = Invocation {
        program,
        arguments: words,
        directory,
        environment,
    };
    if options.disable {
        return Err(Wrapper::exec(invocation).into());
    }
    let host = Host::new(&invocation.words())?;
    // The guard removes this directory even if tfrelay is killed.
    let own = host.sockets.path();
    let profiles = options.profile.clone().unwrap_or(own.join("profiles/"));
    let began_ms = UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
    let exit = put_links_first(&own.join("bin"), &mut invocation).and_then(|()| {
        if options.profile.is_none() {
            invocation.environment.set("TFRELAY_PROFILE", &profiles);
        }
        run_to_end(&invocation, &host).context("can't run terragrunt")
    });
    let is_json = |word: &OsString| word == "-json" || word == "--json";
    if options.summary != SummaryWhen::Never && !invocation.arguments.iter().any(is_json) {
        let files = Profiles::at(&profiles).newest_first().into_iter();
        let recent = files.filter(|it| it.started_unix_ms >= began_ms);
        let paths = Vec::from_iter(recent.map(|it| it.path));
        paths.iter().for_each(|path| await_end(path));
        output::summary(|colour| summary_of_many(&paths, colour));
    }
    host.close();
    exit.map(wrap::end_as)
}

fn put_links_first(place: &Path, invocation: &mut Invocation) -> anyhow::Result<()> {
    create_private_directory(place)?;
    let (own, environment) = (links::own_path()?, &mut invocation.environment);
    for name in links::cores_on_path(environment, &invocation.directory) {
        fs_err::os::unix::fs::symlink(&own, place.join(name))?;
    }
    let rest = std::env::split_paths(environment.get_os("PATH").unwrap_or_default());
    let path = std::env::join_paths([place.into()].into_iter().chain(rest))?;
    environment.set("PATH", path);
    Ok(())
}
