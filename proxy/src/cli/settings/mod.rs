//! The one rule for options: the command line beats a variable, which beats `.tfrelay.toml`.

mod file;
mod setting;

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, Command};

pub use self::setting::{SHORTCUTS, TEAM, file_keys, is_shortcut, key_of, variable_of};
use self::setting::{Setting, SettingSource, SettingValue};
use tfrelay_platform::Environment;
use tfrelay_profile::Selection;

/// All that the user has set, from every source.
#[derive(Clone, Default)]
pub struct SettingList(Vec<Setting>);

impl SettingList {
    /// What the variables and the command line say of the options of `definition`.
    pub fn given(definition: &Command, matches: &ArgMatches, environment: &Environment) -> Self {
        let mut settings = Vec::new();
        for option in definition.get_arguments() {
            let (key, id) = (key_of(option), option.get_id().as_str());
            if let Some(text) = environment.get_os(&variable_of(key)) {
                settings.push(Setting::of_words(option, SettingSource::Variable, [text]));
            }
            if matches.value_source(id) == Some(ValueSource::CommandLine) {
                let words = matches.get_raw(id).unwrap_or_default();
                settings.push(Setting::of_words(option, SettingSource::CommandLine, words));
            }
        }
        Self(settings)
    }

    pub fn with_file(&self, definition: Command, directory: &Path) -> anyhow::Result<Self> {
        let in_file = file::read_nearest(definition, directory)?;
        Ok(Self([in_file, self.0.clone()].concat()))
    }

    fn all<'a>(&'a self, key: &str) -> impl Iterator<Item = &'a Setting> {
        self.0.iter().filter(move |setting| setting.key == key)
    }

    /// The one that counts.
    pub fn get(&self, key: &str) -> Option<&Setting> {
        self.all(key).max_by_key(|setting| setting.strength())
    }

    /// The command line that says the same.
    pub fn arguments(&self, definition: &Command) -> Vec<OsString> {
        let options = definition.get_arguments();
        let arguments = options.filter_map(|it| Some(self.get(key_of(it))?.arguments(it)));
        arguments.flatten().collect()
    }

    /// The variables that say what the command line does, from any directory.
    pub fn variables(&self, definition: &Command) -> std::io::Result<Vec<(String, OsString)>> {
        let mut variables = Vec::new();
        for option in definition.get_arguments() {
            let mut value = match self.get(key_of(option)).map(|setting| &setting.value) {
                None => continue,
                Some(SettingValue::Switch(truth)) => truth.to_string().into(),
                Some(SettingValue::Words(words)) => words.join(",".as_ref()),
            };
            let names = option.get_value_names().unwrap_or_default();
            if names == ["PATH"] || names == ["DIR"] {
                value = std::path::absolute(value)?.into();
            }
            variables.push((variable_of(key_of(option)), value));
        }
        Ok(variables)
    }

    /// What `key` and its `no-` twin select together. Where they contradict each other the
    /// stronger source wins, and within one source the twin does. `true` stands for `preset`,
    /// and so does `fast` unless some source has turned the shortcut off.
    pub fn shortcut(&self, key: &str, preset: &[&str], fast: bool) -> Selection {
        let beats = |one: &Setting, other: Option<&Setting>| {
            one.is_on() && other.is_none_or(|other| one.strength() > other.strength())
        };
        let (on, off) = (self.get(key), self.get(&format!("no-{key}")));
        let on = on.filter(|_| !self.get("no-fast").is_some_and(|it| beats(it, on)));
        let is = |setting: &Setting, truth| setting.value == SettingValue::Switch(truth);
        let wins = on.is_some_and(|on| beats(on, off));

        let named = on.map(Setting::globs).unwrap_or_default();
        let mut excluded = off.map(Setting::globs).unwrap_or_default();
        if off.is_some_and(|it| is(it, true)) || on.is_some_and(|it| is(it, false)) {
            excluded.push("*".into());
        }
        let declined =
            excluded.iter().any(|glob| glob == "*") || self.all(key).any(|it| is(it, false));
        let whole = (fast && !declined) || on.is_some_and(|it| is(it, true));
        let preset = preset.iter().filter(|_| whole).map(ToString::to_string);
        let included = preset.chain(named.clone()).collect();
        if !wins {
            return Selection::new(included, excluded);
        }
        excluded.retain(|glob| glob != "*" && !named.contains(glob));
        Selection::new(included, excluded).overruled_by(named)
    }
}
