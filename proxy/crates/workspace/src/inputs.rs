//! The values of the root module's variables, from all of core's sources, in core's order.

use std::collections::HashMap;

use tfrelay_hcl::HclFile;

use super::arguments::{CommandLine, variable_arguments};
use super::configuration::{Module, Term, term};
use super::files;
use super::invocation::Invocation;

/// None if a source can't be read, such as a pipe.
pub fn read<'a>(
    root: &'a Module,
    invocation: &Invocation,
    line: &CommandLine,
) -> Option<HashMap<&'a str, Term>> {
    let from_text = |name: &str, text: &str| match root.variables.get(name) {
        Some(variable) if variable.takes_plain_text() && text.is_ascii() => {
            (name.to_owned(), Term::Plain(text.into()))
        }
        Some(variable) if variable.takes_plain_text() => (name.to_owned(), Term::Unknown),
        _ => {
            let parsed = assignments("value", &format!("value = {text}\n"));
            (
                name.to_owned(),
                parsed
                    .and_then(|mut it| Some(it.pop()?.1))
                    .unwrap_or_default(),
            )
        }
    };
    let from_file =
        |name: &str| assignments(name, &files::read(&line.directory.join(name), name).ok()?);

    let mut given = HashMap::new();
    for (name, value) in invocation.environment.iter() {
        if let Some(name) = name.to_string_lossy().strip_prefix("TF_VAR_") {
            given.extend([from_text(name, &value.to_string_lossy())]);
        }
    }
    let names = files::list(&line.directory, "the root module").ok()?;
    let is_standard = |it: &&String| *it == "terraform.tfvars" || *it == "terraform.tfvars.json";
    let is_auto = |it: &&String| it.ends_with(".auto.tfvars") || it.ends_with(".auto.tfvars.json");
    for name in (names.iter().filter(is_standard)).chain(names.iter().filter(is_auto)) {
        given.extend(from_file(name)?);
    }
    for argument in variable_arguments(invocation) {
        match argument.split_once('=')? {
            ("-var", assignment) => {
                let (name, text) = assignment.split_once('=')?;
                given.extend([from_text(name, text)]);
            }
            (_, file) => given.extend(from_file(file)?),
        }
    }
    let values = root.variables.iter().map(|(name, variable)| {
        let value = given.remove(name).unwrap_or(variable.default.clone());
        (name.as_str(), variable.receive(value))
    });
    Some(values.collect())
}

fn assignments(name: &str, text: &str) -> Option<Vec<(String, Term)>> {
    let file = HclFile::parse(name, text).ok()?;
    let attributes = file.body().attributes().into_iter();
    Some(
        attributes
            .map(|(name, value)| (name.into(), term(value, 0)))
            .collect(),
    )
}
