//! Finds and reads `.tfrelay.toml`.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};
use clap::{Arg, Command};
use tfrelay_profile::unit_of;
use tfrelay_workspace::terragrunt::unit_of_download;
use toml::{Spanned, Value};

use super::setting::{Setting, SettingSource, SettingValue, file_keys, is_shortcut, key_of};

const MOST_BYTES: u64 = 1 << 20;
/// Far more globs than this would not compile into one matcher.
const MOST_LIST_BYTES: usize = 32 << 10;

/// The nearest one, from the root module up to the top of its repository.
fn find(directory: &Path) -> Option<PathBuf> {
    // Core has the better message for a directory that isn't there.
    let directory = directory.canonicalize().ok()?;
    // Terragrunt's copy may hold the file of a stranger's module.
    let directory = unit_of_download(&directory).unwrap_or(directory);
    let places = unit_of(&directory).ancestors();
    let top = places.clone().position(|place| place.join(".git").exists());
    places
        .take(top.unwrap_or(0) + 1)
        .map(|place| place.join(".tfrelay.toml"))
        .find(|path| path.symlink_metadata().is_ok())
}

/// A mistake is an error even where it would be overridden, or only some of a team would meet it.
pub fn read_nearest(definition: Command, directory: &Path) -> anyhow::Result<Vec<Setting>> {
    let Some(path) = find(directory) else {
        return Ok(Vec::new());
    };
    let name = path.display();
    let unreadable = || format!("can't read {name}");
    let facts = path.metadata().with_context(unreadable)?;
    ensure!(
        facts.is_file() && facts.len() <= MOST_BYTES,
        "{name} must be a regular file of 1 MiB at most"
    );
    let text = std::fs::read_to_string(&path).with_context(unreadable)?;
    let line_at = |offset| 1 + text.bytes().take(offset).filter(|it| *it == b'\n').count();
    // The parser's own text would quote the line, and the file may be a link to a secret.
    let entries: BTreeMap<Spanned<String>, Value> = toml::from_str(&text).map_err(|error| {
        let line = line_at(error.span().map_or(0, |span| span.start));
        let message = error.message().trim();
        anyhow!(
            "{name}:{line}: {message}; write a line such as fast = true or limit = [\"aws=20/s\"]"
        )
    })?;

    let keys = Vec::from_iter(file_keys(&definition));
    let mut parser = definition.clone().no_binary_name(true);
    let mut settings = Vec::new();
    for (key, value) in &entries {
        let (line, key) = (line_at(key.span().start), key.as_ref().as_str());
        let mut options = definition.get_arguments();
        let Some(option) = options.find(|it| key_of(it) == key && keys.contains(&key)) else {
            bail!("{name}:{line}: {}", unknown(key, &keys));
        };
        let mistake = |cure| anyhow!("{name}:{line}: `{key}` {cure}");
        let value = setting_value(option, value).map_err(mistake)?;
        let setting = Setting::new(option, SettingSource::File(path.clone(), line), value);
        if let Err(error) = parser.try_get_matches_from_mut(setting.arguments(option)) {
            let cause = error.source().map(ToString::to_string);
            let cause = cause.unwrap_or(error.kind().to_string());
            return Err(mistake(format!("has a bad entry: {cause}")));
        }
        settings.push(setting);
    }
    Ok(settings)
}

/// The error's text follows the key's name.
fn setting_value(option: &Arg, value: &Value) -> Result<SettingValue, String> {
    let is_switch = !option.get_action().takes_values();
    let is_number = option.get_value_names().is_some_and(|names| names == ["N"]);
    let items = match value {
        Value::Boolean(truth) if is_switch || is_shortcut(option) => {
            return Ok(SettingValue::Switch(*truth));
        }
        _ if is_switch => return Err("must be true or false, without quotes".into()),
        Value::Integer(number) if is_number => {
            return Ok(SettingValue::Words(vec![number.to_string().into()]));
        }
        _ if is_number => return Err("must be a whole number, without quotes".into()),
        Value::Array(items) => items,
        _ => std::slice::from_ref(value),
    };
    let is_text = |text: &&str| !matches!(*text, "true" | "false");
    let texts = items.iter().map(|item| item.as_str().filter(is_text));
    let texts: Vec<&str> = texts.collect::<Option<_>>().ok_or_else(|| {
        let example = option.get_value_names().unwrap_or_default().join(",");
        format!("must be a list of quoted texts, as in [\"{example}\"]")
    })?;
    if texts.join(",").len() > MOST_LIST_BYTES {
        return Err("is longer than 32 KiB".into());
    }
    Ok(SettingValue::Words(texts.iter().map(Into::into).collect()))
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
