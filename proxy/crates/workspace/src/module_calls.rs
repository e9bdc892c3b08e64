//! The tree of module calls, as the profile lists it.

use tfrelay_profile::ModuleCall;

use super::configuration::{ModuleBlock, Term, Tree};

pub fn list(root: &Tree) -> Vec<ModuleCall> {
    let mut calls = Vec::new();
    add(root, "", &mut calls);
    calls
}

fn add(tree: &Tree, prefix: &str, calls: &mut Vec<ModuleCall>) {
    for (name, call, child) in tree.calls() {
        let address = format!("{prefix}module.{name}");
        let has = |argument| call.arguments.contains_key(argument);
        let named = call.references.0.iter();
        let named = named.filter(|it| tree.module.declares(it));
        let used = named.filter(|it| !awaits(call.arguments.get("depends_on"), it));
        calls.push(ModuleCall {
            refers_to: used.map(|address| format!("{prefix}{address}")).collect(),
            address: address.clone(),
            file: call.file.clone(),
            line: call.line,
            source: source(call).unwrap_or(address.clone()),
            repeated: has("count") || has("for_each"),
            variables: child.module.variables.len() as u32,
            depends_on: (awaited(call).map(|name| format!("{prefix}module.{name}"))).collect(),
        });
        add(child, &format!("{address}."), calls);
    }
}

/// Whether the value of a `depends_on` names this address.
pub fn awaits(depends_on: Option<&Term>, address: &str) -> bool {
    let is_it = |entry: &Term| matches!(entry, Term::Reference(it) if it.join(".") == address);
    matches!(depends_on, Some(Term::List(entries)) if entries.iter().any(is_it))
}

fn awaited(call: &ModuleBlock) -> impl Iterator<Item = &String> {
    let entries = match call.arguments.get("depends_on") {
        Some(Term::List(entries)) => &**entries,
        _ => &[],
    };
    entries.iter().filter_map(|entry| match entry {
        Term::Reference(names) if names.len() == 2 && names[0] == "module" => names.last(),
        _ => None,
    })
}

/// Of a URL, which may hold a token, only the last name.
fn source(call: &ModuleBlock) -> Option<String> {
    let source = call.arguments.get("source")?.text()?;
    if !source.contains([':', '@', '?']) {
        return Some(source.into());
    }
    let last = source.split(['?', '#']).next()?.rsplit('/').next()?;
    (!last.is_empty() && !last.contains([':', '@'])).then(|| last.into())
}
