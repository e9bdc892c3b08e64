//! Which local programs a block's provisioners can start. Those inherit `TF_REATTACH_PROVIDERS`,
//! with which another core would install no provider, and nothing can take it from them.

use tfrelay_hcl::{HclBlock, HclBody, HclValue};

use crate::shell::{self, COMPUTED, SimpleCommand};

/// Beside the shell's utilities, these take no command to run on this machine.
const TOOLS: &str = "aws az base64 cd chmod cp curl docker gcloud gsutil gzip helm jq kubectl ln ls \
    mkdir mv mysql openssl psql rm rmdir sha256sum sort touch unzip vault wc wget zip";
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

fn starts_known_programs(provisioner: HclBody) -> Option<bool> {
    if let Some(interpreter) = provisioner.attribute("interpreter") {
        let [shell, option] = interpreter.items()?.try_into().ok()?;
        (SHELLS.contains(&&*shell.text()?) && option.text()? == "-c").then_some(())?;
    }
    let command = provisioner.attribute("command")?;
    let part = |part: HclValue| part.text().map_or(COMPUTED.into(), String::from);
    let code = match command.joined() {
        Some(parts) => parts.map(part).collect(),
        None => part(command),
    };
    let is_known = |command: &SimpleCommand| command.is_utility() || command.is_one_of(TOOLS);
    Some(shell::commands(&code)?.iter().all(is_known))
}
