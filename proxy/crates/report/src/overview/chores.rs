//! `slow-init` and `dependency-outputs`: the commands around the plans, which only many runs show.

use std::collections::BTreeSet;

use super::{SharedFinding, Unit};
use crate::analysis::Analysis;
use crate::findings::{Finding, Kind, is_worth_telling};
use crate::selection::Rank;
use crate::sums::grouped;
use crate::units::{Time, counted, percent};

/// A command, and its unit's name.
type Chore<'a> = (&'a String, &'a Analysis);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum InitCause {
    NoLockFile,
    NoPluginCache,
    NotInPluginCache,
    CheckedAgain,
    Unknown,
}

pub fn find(units: &[Unit]) -> Vec<SharedFinding> {
    let whole = Time(units.iter().map(|unit| unit.wall_ms.0).sum());
    let named = |command| {
        let runs = units
            .iter()
            .flat_map(|unit| unit.runs.iter().map(move |run| (unit, run)));
        let chores = runs.map(|(unit, run)| (&unit.name, &run.analysis));
        Vec::from_iter(chores.filter(|(_, run)| run.command == command))
    };
    let inits = named("init");
    let by_cause = grouped(&inits, |(_, run)| Some(cause(run)));
    let mut findings = Vec::from_iter(by_cause.into_iter().map(|(cause, inits)| {
        let (why, advice) = explained(cause);
        shared(Kind::SlowInit, "init", &inits, whole, why, advice)
    }));
    // Without other work, the outputs were what the user asked for.
    let mut runs = units.iter().flat_map(|unit| &unit.runs);
    if runs.any(|run| run.rank() == Rank::Main) {
        let outputs = named("output");
        let outputs = Vec::from_iter(outputs.iter().filter(|(_, run)| run.under_terragrunt));
        let why = " Terragrunt runs it to read the outputs of each dependency.";
        let advice = "There is often little to gain here. If the \
                      states are in S3, Terragrunt's --dependency-fetch-output-from-state skips \
                      them. On a fresh checkout, look at init first, which --fast shortens.";
        let kind = Kind::DependencyOutputs;
        findings.push(shared(kind, "output", &outputs, whole, why, advice));
    }
    findings.retain(|it| is_worth_telling(it.finding.cost_ms.0, whole.0));
    findings
}

fn cause(init: &Analysis) -> InitCause {
    match init.init {
        Some(it) if it.locked == 0 => InitCause::NoLockFile,
        Some(it) if it.on_machine < it.locked && it.plugin_cache => InitCause::NotInPluginCache,
        Some(it) if it.on_machine < it.locked => InitCause::NoPluginCache,
        Some(it) if it.taken_over < it.on_machine => InitCause::CheckedAgain,
        _ => InitCause::Unknown,
    }
}

fn explained(cause: InitCause) -> (&'static str, &'static str) {
    match cause {
        InitCause::NoLockFile => (
            " It had no lock file, so it chose and installed its providers anew.",
            "Commit each unit's .terraform.lock.hcl, set TF_PLUGIN_CACHE_DIR or use a filesystem \
             mirror, and pass --fast. init then only links the providers that the machine has.",
        ),
        InitCause::NoPluginCache => (
            " It had to download or unpack providers, and there is no plugin cache.",
            "Set TF_PLUGIN_CACHE_DIR or use a filesystem mirror, and pass --fast. init then only \
             links the providers that the machine has.",
        ),
        InitCause::NotInPluginCache => (
            " It had to download or unpack providers that the plugin cache didn't have.",
            "That is normal once for each provider version. If every job starts so, keep \
             TF_PLUGIN_CACHE_DIR between jobs. With --fast, init then only links them.",
        ),
        InitCause::CheckedAgain => (
            " Its providers were locked and already on the machine, but core checked them again.",
            "Pass --fast, with which init only links such providers. It can't with -upgrade, \
             -plugin-dir or --no-fast-init.",
        ),
        InitCause::Unknown => (
            " The profile doesn't show what for.",
            "Besides providers, init fetches modules and sets up the backend. Its output shows \
             which step is slow.",
        ),
    }
}

fn shared(
    id: Kind,
    command: &str,
    chores: &[&Chore],
    whole: Time,
    why: &str,
    advice: &str,
) -> SharedFinding {
    let units = BTreeSet::from_iter(chores.iter().map(|(unit, _)| (*unit).clone()));
    let cost_ms = Time(chores.iter().map(|(_, run)| run.wall_ms.0).sum());
    let finding = Finding {
        id,
        subject: command.into(),
        evidence: format!(
            "{command} ran {} in {} and took {cost_ms}, which is {} of all the units' time.{why}",
            counted(chores.len() as u64, "time"),
            counted(units.len() as u64, "unit"),
            percent(cost_ms, whole),
        ),
        advice: advice.into(),
        cost_ms,
    };
    SharedFinding {
        finding,
        units: units.into_iter().collect(),
        quoted_unit: None,
    }
}
