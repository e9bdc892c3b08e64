//! What one source says of one option.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::{Arg, Command};

/// The help headings of the options that `.tfrelay.toml` can hold. A pull request can edit it, so
/// no path, URL, server or secret goes under them, and nothing that widens what the cache ignores.
pub const SHORTCUTS: &str = "Shortcuts, which .tfrelay.toml can set too";
pub const TEAM: &str = "More options that .tfrelay.toml can set";

pub fn is_shortcut(option: &Arg) -> bool {
    option.get_help_heading() == Some(SHORTCUTS)
}

pub fn file_keys(definition: &Command) -> impl Iterator<Item = &str> {
    let options = definition.get_arguments();
    let allowed = options.filter(|it| matches!(it.get_help_heading(), Some(SHORTCUTS | TEAM)));
    allowed.map(key_of)
}

pub fn key_of(option: &Arg) -> &str {
    option.get_long().unwrap_or_default()
}

pub fn variable_of(key: &str) -> String {
    format!("TFRELAY_{}", key.replace('-', "_").to_uppercase())
}

#[derive(Clone)]
pub enum SettingSource {
    /// With the line.
    File(PathBuf, usize),
    Variable,
    CommandLine,
}

#[derive(Clone, PartialEq)]
pub enum SettingValue {
    /// Also all or none of a shortcut that takes globs.
    Switch(bool),
    Words(Vec<OsString>),
}

#[derive(Clone)]
pub struct Setting {
    pub key: String,
    pub value: SettingValue,
    source: SettingSource,
}

impl Setting {
    pub fn new(option: &Arg, source: SettingSource, value: SettingValue) -> Self {
        let key = key_of(option).into();
        Self { key, value, source }
    }

    pub fn of_words<'a>(
        option: &Arg,
        source: SettingSource,
        words: impl IntoIterator<Item = &'a OsStr>,
    ) -> Self {
        let words = Vec::from_iter(words.into_iter().map(OsString::from));
        let text = words.join(",".as_ref()).to_string_lossy().to_lowercase();
        let is_switch = !option.get_action().takes_values();
        let value = match &*text {
            "0" | "false" | "no" | "off" if is_shortcut(option) => SettingValue::Switch(false),
            "1" | "true" | "yes" | "on" if is_shortcut(option) => SettingValue::Switch(true),
            "0" | "false" | "no" | "off" | "n" | "f" if is_switch => SettingValue::Switch(false),
            _ if is_switch => SettingValue::Switch(true),
            _ => SettingValue::Words(words),
        };
        Self::new(option, source, value)
    }

    pub fn strength(&self) -> u8 {
        match self.source {
            SettingSource::File(..) => 0,
            SettingSource::Variable => 1,
            SettingSource::CommandLine => 2,
        }
    }

    pub fn is_on(&self) -> bool {
        self.value == SettingValue::Switch(true) || !self.globs().is_empty()
    }

    /// One word can hold several, divided by commas.
    pub fn globs(&self) -> Vec<String> {
        let SettingValue::Words(words) = &self.value else {
            return Vec::new();
        };
        let text = words.join(",".as_ref()).to_string_lossy().into_owned();
        let globs = text.split(',').map(str::trim).filter(|it| !it.is_empty());
        globs.map(Into::into).collect()
    }

    /// As a command line would say it.
    pub fn arguments(&self, option: &Arg) -> Vec<OsString> {
        let flag = OsString::from(format!("--{}", self.key));
        match &self.value {
            SettingValue::Switch(true) if !option.get_action().takes_values() => vec![flag],
            SettingValue::Switch(_) => Vec::new(),
            SettingValue::Words(words) => {
                let argument = |word: &OsString| [&*flag, word].join("=".as_ref());
                words.iter().map(argument).collect()
            }
        }
    }

    /// With its source, for `doctor`.
    pub fn describe(&self, option: &Arg) -> String {
        let key = &self.key;
        let value = match &self.value {
            // It may hold a password.
            _ if option.get_value_names().is_some_and(|it| it == ["URL"]) => "a URL".into(),
            SettingValue::Switch(truth) => truth.to_string(),
            _ if option.get_value_delimiter().is_some() => format!("{:?}", self.globs()),
            SettingValue::Words(words) => format!("{:?}", words.join(",".as_ref())),
        };
        let source = match &self.source {
            SettingSource::File(path, line) => format!("{}:{line}", path.display()),
            SettingSource::Variable => variable_of(key),
            SettingSource::CommandLine => format!("--{key}"),
        };
        format!("{key} = {value}, from {source}")
    }
}
