//! Finds and reads `.tfrelay.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use toml::{Spanned, Value};

use crate::profile::unit_of;
use crate::report::printable;

const NAME: &str = ".tfrelay.toml";
const MOST_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("can't read {}: {}", .0.display(), .1)]
    Unreadable(PathBuf, std::io::Error),
    #[error("{} must be a regular file of 1 MiB at most", .0.display())]
    Unfit(PathBuf),
    #[error("{}:{line}: {}", path.display(), printable(text))]
    Mistake {
        path: PathBuf,
        line: usize,
        text: String,
    },
}

pub struct SettingsFile {
    pub path: PathBuf,
    text: String,
    entries: BTreeMap<Spanned<String>, Value>,
}

impl SettingsFile {
    /// The nearest one, from the root module up to the top of its repository.
    pub fn find(directory: &Path, keys: &[&str]) -> Result<Option<Self>, SettingsError> {
        // Core has the better message for a directory that isn't there.
        let Ok(directory) = directory.canonicalize() else {
            return Ok(None);
        };
        // Terragrunt's copy may hold the file of a stranger's module.
        let places = unit_of(&directory).ancestors();
        let top = places.clone().position(|place| place.join(".git").exists());
        let mut paths = places
            .take(top.unwrap_or(0) + 1)
            .map(|place| place.join(NAME));
        paths
            .find(|path| path.symlink_metadata().is_ok())
            .map(|path| Self::read(path, keys))
            .transpose()
    }

    fn read(path: PathBuf, keys: &[&str]) -> Result<Self, SettingsError> {
        let unreadable = |error| SettingsError::Unreadable(path.clone(), error);
        let facts = path.metadata().map_err(unreadable)?;
        if !facts.is_file() || facts.len() > MOST_BYTES {
            return Err(SettingsError::Unfit(path));
        }
        let text = std::fs::read_to_string(&path).map_err(unreadable)?;
        let mut file = Self {
            path,
            text,
            entries: BTreeMap::new(),
        };
        // The parser's own text would quote the line, and the file may be a link to a secret.
        file.entries = toml::from_str(&file.text).map_err(|error| {
            let line = file.line(error.span().map_or(0, |span| span.start));
            let message = error.message().trim();
            file.error(
                line,
                format!("{message}; write a line such as fast = true or limit = [\"aws=20/s\"]"),
            )
        })?;
        match file
            .entries
            .keys()
            .find(|key| !keys.contains(&key.as_ref().as_str()))
        {
            Some(key) => Err(file.error(file.line(key.span().start), unknown(key.as_ref(), keys))),
            None => Ok(file),
        }
    }

    /// With its line.
    pub fn get(&self, key: &str) -> Option<(usize, &Value)> {
        let (key, value) = self.entries.get_key_value(key)?;
        Some((self.line(key.span().start), value))
    }

    fn line(&self, offset: usize) -> usize {
        1 + self
            .text
            .bytes()
            .take(offset)
            .filter(|byte| *byte == b'\n')
            .count()
    }

    pub fn error(&self, line: usize, text: String) -> SettingsError {
        SettingsError::Mistake {
            path: self.path.clone(),
            line,
            text,
        }
    }
}

fn unknown(key: &str, keys: &[&str]) -> String {
    let key: String = key.chars().take(60).collect();
    let spelled = key.to_lowercase().replace('_', "-");
    let distances = keys
        .iter()
        .map(|known| (strsim::damerau_levenshtein(&spelled, known), known));
    match distances.min() {
        Some((..=2, known)) => format!("`{key}` is not a setting; did you mean `{known}`?"),
        _ => format!(
            "`{key}` can't be set here. A pull request can edit this file, so it takes only {}, \
             outside any [table]. Give anything else as an option or a variable",
            keys.join(", ")
        ),
    }
}
