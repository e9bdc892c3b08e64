//! An option that the file may set, and the values that it takes there.

use toml::Value;

use crate::cli::values::glob;
use crate::relay::{Limit, LimitError};

pub enum Slot<'a> {
    Switch(&'a mut bool),
    /// Globs, or `true` for these.
    Part(&'a mut Vec<String>, &'static [&'static str]),
    Globs(&'a mut Vec<String>),
    Providers(&'a mut Vec<String>),
    Limits(&'a mut Vec<Limit>),
}

/// The texts follow the key's name.
#[derive(Debug, thiserror::Error)]
pub enum BadValue {
    #[error("must be true or false, without quotes")]
    Switch,
    #[error("must be a list of quoted texts, such as [\"{0}\"]")]
    List(&'static str),
    #[error("has a bad glob: {0}")]
    Glob(#[from] globset::Error),
    #[error("has a bad entry: {0}")]
    Limit(#[from] LimitError),
}

impl Slot<'_> {
    /// A variable can't be a bare switch, so `1` or `0` stands for all or none of a part.
    pub(super) fn read_switch(&mut self) {
        if let Self::Part(globs, all) = self
            && let [word] = &globs[..]
        {
            match word.to_lowercase().as_str() {
                "1" | "true" | "yes" | "on" => {
                    **globs = all.iter().map(ToString::to_string).collect()
                }
                "0" | "false" | "no" | "off" => globs.clear(),
                _ => {}
            }
        }
    }

    /// Checks the value, and keeps it if it is `wanted`.
    pub(super) fn take(&mut self, value: &Value, wanted: bool) -> Result<(), BadValue> {
        fn put<T>(slot: &mut T, value: T, wanted: bool) {
            if wanted {
                *slot = value;
            }
        }
        match (self, value.as_bool()) {
            (Self::Switch(slot), truth) => put(*slot, truth.ok_or(BadValue::Switch)?, wanted),
            (Self::Part(slot, all), Some(truth)) => {
                let globs = all.iter().filter(|_| truth).map(ToString::to_string);
                put(*slot, globs.collect(), wanted);
            }
            (Self::Part(slot, _) | Self::Globs(slot), _) => {
                let globs = texts(value, "aws_route53_*")?.into_iter().map(glob);
                put(*slot, globs.collect::<Result<_, _>>()?, wanted);
            }
            (Self::Providers(slot), _) => {
                put(
                    *slot,
                    texts(value, "hashicorp/vault")?
                        .into_iter()
                        .map(Into::into)
                        .collect(),
                    wanted,
                );
            }
            (Self::Limits(slot), _) => {
                let limits = texts(value, "aws_route53_*=5/s")?
                    .into_iter()
                    .map(str::parse);
                put(*slot, limits.collect::<Result<_, _>>()?, wanted);
            }
        }
        Ok(())
    }

    pub(super) fn shown(&self) -> Option<String> {
        let words = match self {
            Self::Switch(on) => return on.then(|| "true".into()),
            Self::Part(words, _) | Self::Globs(words) | Self::Providers(words) => words.to_vec(),
            Self::Limits(limits) => limits.iter().map(ToString::to_string).collect(),
        };
        (!words.is_empty()).then(|| format!("{words:?}"))
    }
}

/// As in a variable, one text can hold several values, divided by commas.
fn texts<'a>(value: &'a Value, example: &'static str) -> Result<Vec<&'a str>, BadValue> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let is_switch = |text: &&str| matches!(*text, "true" | "false");
    let texts: Option<Vec<_>> = items
        .iter()
        .map(|item| item.as_str().filter(|text| !is_switch(text)))
        .collect();
    let texts = texts.ok_or(BadValue::List(example))?.into_iter();
    Ok(texts
        .flat_map(|text| text.split(','))
        .map(str::trim)
        .collect())
}
