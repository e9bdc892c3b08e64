//! Core's own settings files, such as `.terraformrc`.
//!
//! They are HCL 1 or JSON, and an HCL 2 parser rejects the quoted keys of the former. As tokens the
//! two are alike.

use std::path::{Path, PathBuf};

use super::address::Dialect;
use super::files;
use super::invocation::Invocation;
use super::reasons::DirectReason;

const NAME: &str = "the CLI configuration";

/// The text of each file that one of these cores reads.
pub fn read(invocation: &Invocation, dialects: &[Dialect]) -> Result<Vec<String>, DirectReason> {
    let mut paths = Vec::new();
    for dialect in dialects {
        for path in paths_for(invocation, *dialect)? {
            if path != Path::new("/dev/null") && !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    let texts = paths.iter().map(|path| files::read_if_present(path, NAME));
    texts.filter_map(Result::transpose).collect()
}

pub fn home(invocation: &Invocation) -> Option<PathBuf> {
    path_in(invocation, "HOME").or_else(dirs::home_dir)
}

/// Core loads these files before it applies `-chdir`.
fn path_in(invocation: &Invocation, variable: &str) -> Option<PathBuf> {
    let path = invocation.environment.get_os(variable)?;
    Some(invocation.directory.join(path))
}

fn paths_for(invocation: &Invocation, dialect: Dialect) -> Result<Vec<PathBuf>, DirectReason> {
    let path = |name| path_in(invocation, name);
    if let Some(file) = path("TF_CLI_CONFIG_FILE").or_else(|| path("TERRAFORM_CONFIG")) {
        return Ok(vec![file]);
    }
    let is_tofu = dialect == Dialect::OpenTofu;
    let (mut candidates, mut directories) = (Vec::new(), Vec::new());
    if let Some(home) = home(invocation) {
        candidates.extend(is_tofu.then(|| home.join(".tofurc")));
        candidates.push(home.join(".terraformrc"));
        directories.push(home.join(".terraform.d"));
    }
    if let Some(base) = path("XDG_CONFIG_HOME").filter(|_| is_tofu) {
        candidates.push(base.join("opentofu/tofurc"));
        directories.push(base.join("opentofu"));
    }
    // Of each kind, core takes the first that exists.
    let mut paths = Vec::from_iter(candidates.into_iter().find(|it| it.exists()));
    if let Some(directory) = directories.iter().find(|it| it.exists()) {
        let mut names = files::list(directory, NAME)?;
        names.retain(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json"));
        paths.extend(names.iter().map(|name| directory.join(name)));
    }
    Ok(paths)
}

/// Words, punctuation and the insides of strings, without comments.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        loop {
            text = text.trim_start();
            let after = |end| text.split_once(end).map_or("", |(_, rest)| rest);
            if text.starts_with('#') || text.starts_with("//") {
                text = after("\n");
            } else if text.starts_with("/*") {
                text = after("*/");
            } else if let Some(inside) = text.strip_prefix('"') {
                let mut escaped = false;
                let (token, rest) = inside.split_once(|character| {
                    let ends = character == '"' && !escaped;
                    escaped = character == '\\' && !escaped;
                    ends
                })?;
                text = rest;
                return Some(token);
            } else {
                let first = text.chars().next()?;
                let word = text.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c));
                let length = word.unwrap_or(text.len()).max(first.len_utf8());
                let (token, rest) = text.split_at(length);
                text = rest;
                return Some(token);
            }
        }
    })
}
