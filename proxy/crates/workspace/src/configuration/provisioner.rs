//! Which local programs a block's provisioners can start. Those inherit `TF_REATTACH_PROVIDERS`,
//! with which another core would install no provider, and nothing can take it from them.

use tfrelay_hcl::{HclBlock, HclBody};

use crate::shell::{self, SimpleCommand};

/// These take no command to run on this machine, from an argument or from a file.
const PROGRAMS: &str = ": [ aws az base64 basename cat cd chmod cp curl cut date dirname docker echo exit \
    export false gcloud grep gsutil gzip head helm hostname id jq kubectl ln ls mkdir mv openssl printf pwd \
    readlink realpath rm rmdir set sha256sum sleep sort tail tee test touch tr true umask uname unset unzip \
    vault wc wget zip";
/// Variables that choose what a name runs, or that hold a command or a file of them.
const STEERING_NAMES: [&str; 4] = ["PATH", "ENV", "SHELLOPTS", "PS4"];
const STEERING_STARTS: [&str; 3] = ["BASH", "LD_", "DYLD_"];
const STEERING_ENDS: [&str; 3] = ["PAGER", "EDITOR", "BROWSER"];
const SHELLS: [&str; 5] = ["sh", "bash", "/bin/sh", "/bin/bash", "/usr/bin/bash"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LocalPrograms {
    None,
    /// Only ones that are known to start no core.
    Known,
    Any,
}

impl LocalPrograms {
    /// None for a block without provisioners. A provisioner plugin is a local program too.
    pub fn of(block: HclBody) -> Option<Self> {
        let started = |HclBlock { labels, body, .. }| match labels {
            ["file" | "remote-exec"] => Self::None,
            ["local-exec"] if starts_known_programs(body) == Some(true) => Self::Known,
            _ => Self::Any,
        };
        block.blocks("provisioner").into_iter().map(started).max()
    }
}

pub fn provisions_on_destroy(block: HclBody) -> bool {
    let provisioners = block.blocks::<1>("provisioner").into_iter();
    let mut moments = provisioners.filter_map(|it| it.body.attribute("when"));
    moments.any(|when| when.path().is_none_or(|names| names != ["create"]))
}

fn starts_known_programs(provisioner: HclBody) -> Option<bool> {
    if let Some(interpreter) = provisioner.attribute("interpreter") {
        let [shell, option] = interpreter.items()?.try_into().ok()?;
        (SHELLS.contains(&&*shell.text()?) && option.text()? == "-c").then_some(())?;
    }
    if let Some(environment) = provisioner.attribute("environment") {
        let mut names = environment
            .entries()?
            .into_iter()
            .map(|(name, _)| name.key());
        names
            .all(|name| name.is_some_and(|name| is_only_data(&name)))
            .then_some(())?;
    }
    // Core pastes a value into the command before the shell reads it, so it may be any code.
    let code = provisioner.attribute("command")?.text()?;
    Some(shell::commands(&code)?.iter().all(is_known))
}

fn is_known(command: &SimpleCommand) -> bool {
    let exported = command
        .words
        .iter()
        .skip(1)
        .filter(|_| command.is_one_of("export"));
    let mut assigned = command.assignments.iter().chain(exported);
    (command.words.is_empty() || command.is_one_of(PROGRAMS))
        && assigned.all(|it| is_only_data(it.split_once('=').map_or(it, |(name, _)| name)))
}

fn is_only_data(variable: &str) -> bool {
    variable
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !STEERING_NAMES.contains(&variable)
        && !STEERING_STARTS.iter().any(|it| variable.starts_with(it))
        && !STEERING_ENDS.iter().any(|it| variable.ends_with(it))
}
