//! Providers that the user supplies by other means: `dev_overrides` and `TF_REATTACH_PROVIDERS`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::de::IgnoredAny;

use super::address::Source;
use super::files;
use super::invocation::Invocation;
use super::reasons::DirectReason;

const NAME: &str = "the CLI configuration";

pub fn reattached(invocation: &Invocation) -> Result<Vec<Source>, DirectReason> {
    let Some(text) = invocation.environment.get_os("TF_REATTACH_PROVIDERS") else {
        return Ok(Vec::new());
    };
    let entries: BTreeMap<String, IgnoredAny> = serde_json::from_slice(text.as_encoded_bytes())
        .map_err(|_| DirectReason::ReattachVariable)?;
    let source = |key: &String| Source::parse(key).ok_or(DirectReason::ReattachVariable);
    entries.keys().map(source).collect()
}

/// From every file that either core may read: leaving a provider to core is never wrong.
pub fn in_development(invocation: &Invocation) -> Result<Vec<Source>, DirectReason> {
    let mut sources = Vec::new();
    for path in configuration_files(invocation)? {
        if path != Path::new("/dev/null")
            && let Some(text) = files::read_if_present(&path, NAME)?
        {
            sources.extend(overridden(&text).into_iter().filter_map(Source::parse));
        }
    }
    Ok(sources)
}

fn configuration_files(invocation: &Invocation) -> Result<Vec<PathBuf>, DirectReason> {
    // Core loads these before it applies -chdir.
    let (start, environment) = (&invocation.directory, &invocation.environment);
    let path = |name| Some(start.join(environment.get_os(name)?));
    if let Some(file) = path("TF_CLI_CONFIG_FILE").or_else(|| path("TERRAFORM_CONFIG")) {
        return Ok(vec![file]);
    }
    let mut paths = Vec::new();
    let mut directories = Vec::new();
    if let Some(home) = path("HOME").or_else(dirs::home_dir) {
        paths.extend([home.join(".terraformrc"), home.join(".tofurc")]);
        directories.push(home.join(".terraform.d"));
    }
    if let Some(base) = path("XDG_CONFIG_HOME") {
        paths.push(base.join("opentofu/tofurc"));
        directories.push(base.join("opentofu"));
    }
    for directory in directories {
        let mut names = files::list(&directory, NAME)?;
        names.retain(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json"));
        paths.extend(names.iter().map(|name| directory.join(name)));
    }
    Ok(paths)
}

/// The keys of `dev_overrides`. These files are HCL 1 or JSON, and an HCL 2 parser rejects the
/// quoted keys of the former; as tokens the two are alike.
fn overridden(text: &str) -> Vec<&str> {
    let mut keys = Vec::new();
    let mut depth: Option<usize> = None;
    let mut previous = "";
    for token in tokens(text) {
        match (token, depth) {
            ("dev_overrides", None) => depth = Some(0),
            ("{" | "[", Some(open)) => depth = Some(open + 1),
            ("}" | "]", Some(open)) => depth = (open > 1).then(|| open - 1),
            ("=" | ":", Some(1..)) => keys.push(previous),
            _ => {}
        }
        previous = token;
    }
    keys
}

/// Words, punctuation and the insides of strings, without comments.
fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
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
