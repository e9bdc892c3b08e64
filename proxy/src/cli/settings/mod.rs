//! The settings that a team commits. An option beats its variable, which beats `.tfrelay.toml`.

mod file;
mod slot;

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};

use clap::ArgMatches;
use clap::parser::ValueSource;

pub use self::file::SettingsError;
use self::file::SettingsFile;
pub use self::slot::Slot;

/// Where each option that the user gave came from, by its name.
#[derive(Default)]
pub struct Given(HashMap<String, Source>);

impl Given {
    pub fn of(matches: &ArgMatches) -> Self {
        let sources = matches.ids().filter_map(|id| {
            let source = match matches.value_source(id.as_str())? {
                ValueSource::CommandLine => Source::Option,
                ValueSource::EnvVariable => Source::Variable,
                _ => return None,
            };
            Some((id.as_str().replace('_', "-"), source))
        });
        Self(sources.collect())
    }
}

#[derive(Clone)]
pub enum Source {
    Default,
    File(PathBuf, usize),
    Variable,
    Option,
}

impl Source {
    pub fn rank(&self) -> u8 {
        match self {
            Self::Default => 0,
            Self::File(..) => 1,
            Self::Variable => 2,
            Self::Option => 3,
        }
    }
}

pub struct Setting {
    pub key: &'static str,
    /// None when it is off or empty.
    value: Option<String>,
    pub source: Source,
    /// By its source, or by a file that the source overrides.
    pub is_set_to_false: bool,
}

impl Setting {
    pub fn is_on(&self) -> bool {
        self.value.is_some()
    }
}

impl fmt::Display for Setting {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let key = self.key;
        write!(
            out,
            "{key} = {}, ",
            self.value.as_deref().unwrap_or("false")
        )?;
        match &self.source {
            Source::Default => out.write_str("by default"),
            Source::File(path, line) => write!(out, "from {}:{line}", path.display()),
            Source::Variable => {
                write!(out, "from TFRELAY_{}", key.replace('-', "_").to_uppercase())
            }
            Source::Option => write!(out, "from --{key}"),
        }
    }
}

/// Gives each slot that the user left alone the value in the file for this root module.
pub fn fill(
    slots: Vec<(&'static str, Slot)>,
    given: &Given,
    directory: &Path,
) -> Result<Vec<Setting>, SettingsError> {
    let keys = Vec::from_iter(slots.iter().map(|(key, _)| *key));
    let file = SettingsFile::find(directory, &keys)?;
    let settle = |(key, mut slot): (&'static str, Slot)| {
        let mut source = given.0.get(key).cloned();
        slot.read_switch();
        let mut is_set_to_false = source.is_some() && slot.shown().is_none();
        if let Some(file) = &file
            && let Some((line, value)) = file.get(key)
        {
            is_set_to_false |= value.as_bool() == Some(false);
            // A mistake is an error even where it is overridden, or only some would meet it.
            let taken = slot.take(value, source.is_none());
            taken.map_err(|cure| file.error(line, format!("`{key}` {cure}")))?;
            source.get_or_insert(Source::File(file.path.clone(), line));
        }
        Ok(Setting {
            is_set_to_false,
            key,
            value: slot.shown(),
            source: source.unwrap_or(Source::Default),
        })
    };
    slots.into_iter().map(settle).collect()
}
