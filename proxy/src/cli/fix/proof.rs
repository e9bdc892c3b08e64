//! `tfrelay fix --prove`: finds core, and says how the proof went.

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, anyhow, bail};
use tfrelay_fix::{FixError, PlanCommand};
use tfrelay_platform::{Environment, signals};
use tfrelay_workspace::{CommandLine, Invocation};

use super::{FixArguments, explain, files, plain, print_diff, read_tree};
use crate::cli::output::{self, warn};
use crate::cli::server::block_on;
use crate::cli::terragrunt;
use crate::wrapper::locate;

const MOST_DIFFERENCES: usize = 20;

pub fn run(arguments: &FixArguments, environment: Environment) -> anyhow::Result<ExitCode> {
    let (name, words) = arguments.plan.split_first().ok_or(FixError::NotAPlan)?;
    if Path::new(name).ends_with(terragrunt::NAME) {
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
    warn("the first plan may have met cold caches, which overstates the gain");
    Ok(ExitCode::SUCCESS)
}

/// Prints what stands behind a failed proof.
fn detail(error: FixError) -> anyhow::Error {
    let (cause, end) = match &error {
        FixError::NotRestored { cause, .. } => (&**cause, ""),
        FixError::Differs(_) => (
            &error,
            ", so the files are as they were\nhint: a value that changes on every plan, such as plantimestamp() or a data source's, also does this; if that is all, pass --write",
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
