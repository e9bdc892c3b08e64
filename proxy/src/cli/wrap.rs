//! `tfrelay terraform ...`: finds core, hands it to the wrapper, and ends as core ended.

use std::ffi::OsString;
use std::io::{IsTerminal, stderr};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::bail;
use tfrelay_cache::housekeeping;
use tfrelay_platform::{Environment, Exit, signals};
use tfrelay_report::Report;
use tfrelay_run::CannotRelay;
use tfrelay_run::progress::ProgressTimes;
use tfrelay_workspace::{CommandLine, Invocation};

use super::cores::names_a_core;
use super::options::{GlobalOptions, SummaryWhen};
use super::{links, output};
use crate::wrapper::{CoreProgram, Outcome, Wrapper, locate};

/// Counts passes through a link, which a shim that leads back to one would repeat forever.
const DEPTH: &str = "TFRELAY_LINK_DEPTH";
const DEPTH_LIMIT: u32 = 8;
/// As in a shell.
pub const NOT_FOUND: u8 = 127;

pub fn run(
    mut options: GlobalOptions,
    mut words: Vec<OsString>,
    mut environment: Environment,
    through_link: bool,
) -> anyhow::Result<ExitCode> {
    let (name, directory) = (words.remove(0), std::env::current_dir()?);
    let Some(program) = locate(&name, &environment, &directory, through_link) else {
        output::warn(format_args!(
            "error: can't find an executable {name:?} other than tfrelay itself"
        ));
        return Ok(NOT_FOUND.into());
    };
    if through_link {
        let depth = environment.get(DEPTH).unwrap_or_default();
        let depth = depth.parse().unwrap_or(0);
        if depth >= DEPTH_LIMIT {
            bail!(
                "{} leads back to tfrelay\nhint: put the real {name:?} on PATH right after the link",
                program.display()
            );
        }
        environment.set(DEPTH, (depth + 1).to_string());
    }
    let mut invocation = Invocation {
        program,
        arguments: words,
        directory,
        environment,
    };
    let kind = CoreProgram::of(&invocation);
    if kind.may_search_path() && invocation.program.file_name().is_some_and(names_a_core) {
        links::take_off_path(&mut invocation.environment, &invocation.directory);
    }
    let command_line = CommandLine::parse(&invocation);
    let is_relayed = command_line.is_relayed();
    let may_skip_hashing = command_line.only_checks_packages() || command_line.is_init();
    if (is_relayed || may_skip_hashing) && !options.disable {
        match options.with_file(&command_line.directory) {
            Ok(with_file) => options = with_file,
            Err(error) if is_relayed => return Err(error),
            // A mistake in the file mustn't break `init` or `output`. Without a cache they run direct.
            Err(_) => options.no_cache = true,
        }
    }
    // Atlantis reads both streams of `show -json` as one document.
    if command_line.writes_json() {
        options.summary = SummaryWhen::Never;
    }
    let quiet = options.summary == SummaryWhen::Never;
    if options.disable {
        if let Some(path) = &options.profile
            && let Err(error) = Wrapper::record_disabled(path, &invocation, quiet)
            && !quiet
        {
            output::warn(error);
        }
        return Err(Wrapper::exec(invocation).into());
    }

    let on_terminal = stderr().is_terminal() && !quiet;
    let summarise = on_terminal || options.summary == SummaryWhen::Always;
    let mut wrapper = Wrapper {
        options: options.for_run(),
        inits_fast: options.inits_fast(),
        store: options.store(&invocation.environment)?,
        server: options.server.clone(),
        profile: options.profile.clone(),
        progress: progress_times(options.summary, on_terminal, &invocation.environment),
    };
    if !is_relayed {
        wrapper = wrapper.made_idle();
    }
    match wrapper.run(invocation.clone(), &kind)? {
        Outcome::Again(reason) => {
            if !quiet {
                output::warn(format_args!("running init again, direct: {reason}"));
            }
            Err(Wrapper::exec(invocation).into())
        }
        Outcome::Direct(reason) => {
            let was_wanted = is_relayed || command_line.is_init();
            let wants_fast_apply = !wrapper.options.fast.fast_apply.is_empty();
            let is_missed = wants_fast_apply && command_line.command.applies_a_plan() && !quiet;
            if (summarise || is_missed) && was_wanted && !matches!(reason, CannotRelay::Command) {
                let without = if is_missed {
                    ", without --fast-apply"
                } else {
                    ""
                };
                output::warn(format_args!("running direct{without}: {reason}"));
            }
            // What it reads or changes goes unseen, so any stored read may be out of date afterwards.
            if command_line.command.configures_providers() {
                let _ = housekeeping::prune_reads(&wrapper.store.directory, true);
            }
            Err(Wrapper::exec(invocation).into())
        }
        Outcome::Exited { exit, profile } => {
            if summarise
                && is_relayed
                && let Some(Ok(report)) = profile.as_deref().map(Report::open)
            {
                output::summary(|colour| report.summary(colour));
            }
            Ok(end_as(exit))
        }
    }
}

/// Doesn't return if a signal ended the child.
pub fn end_as(exit: Exit) -> ExitCode {
    if let Some(signal) = exit.status.signal() {
        signals::die_of(signal);
    }
    ExitCode::from(exit.code() as u8)
}

fn progress_times(
    summary: SummaryWhen,
    on_terminal: bool,
    environment: &Environment,
) -> Option<ProgressTimes> {
    let in_ci = !matches!(environment.get("CI"), None | Some("0" | "false"));
    let (after, every) = match summary {
        SummaryWhen::Never => return None,
        _ if on_terminal && !in_ci => (3, 10),
        SummaryWhen::Always => (10, 10),
        SummaryWhen::Auto if in_ci => (60, 60),
        SummaryWhen::Auto => return None,
    };
    Some(ProgressTimes {
        after: Duration::from_secs(after),
        every: Duration::from_secs(every),
    })
}

#[cfg(test)]
mod tests {
    use super::SummaryWhen::*;
    use super::*;

    #[test]
    fn progress_comes_soonest_on_a_terminal_and_latest_in_ci() {
        for (summary, on_terminal, ci, expected) in [
            (Auto, true, "", Some(3)),
            (Auto, false, "false", None),
            (Auto, true, "true", Some(60)),
            (Always, false, "true", Some(10)),
            (Never, true, "true", None),
        ] {
            let environment = [("CI", ci)].into_iter().collect();
            assert_eq!(
                progress_times(summary, on_terminal, &environment).map(|it| it.after.as_secs()),
                expected
            );
        }
    }
}
